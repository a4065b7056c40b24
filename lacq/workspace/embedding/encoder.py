"""The pretrained model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from safetensors import SafetensorError

from kgstore.errors import InputError, LacqError
from kgstore.graph import Floats
from lacq.workspace.embedding.recipe import Recipe, first_line

Pixels = NDArray[np.uint8]  # (crops, side, side, 3)


class _Preprocessing(msgspec.Struct):
    do_rescale: bool = True
    rescale_factor: float = 1 / 255
    do_normalize: bool = True
    image_mean: tuple[float, float, float] | float = (0.485, 0.456, 0.406)
    image_std: tuple[float, float, float] | float = (0.229, 0.224, 0.225)


class Encoder:
    """Runs on CUDA where there is one."""

    def __init__(self, recipe: Recipe) -> None:
        self._name = recipe.model
        self._reads_text = recipe.reads_text
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        folder = recipe.folder()
        try:
            model, self._has_pooler = _load(folder)
            self.model = model.to(self.device).eval()
            self._scale, self._shift = (part.to(self.device) for part in _normalisation(folder))
            probe = np.random.default_rng(0).integers(0, 256, (1, recipe.side, recipe.side, 3), np.uint8)
            first, second = self(probe), self(probe)
        except (OSError, ValueError, TypeError, AttributeError, ImportError, RuntimeError, SafetensorError) as error:
            raise InputError(f"{recipe.model} cannot embed images: {first_line(error)}") from error
        if not np.allclose(first, second, rtol=0.01, atol=0.01):
            raise InputError(f"{recipe.model} cannot embed images: it gives one image a different vector each time")

    @torch.inference_mode()
    def __call__(self, pixels: Pixels) -> Floats:
        """Half-precision vectors, shaped (crops, dimensions)."""
        try:
            batch = torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2).contiguous()
            with _bfloat16(self.device, self._reads_text):
                vectors = self._pooled(torch.addcmul(self._shift, batch.float(), self._scale)).half().cpu().numpy()
        except torch.OutOfMemoryError as error:
            raise LacqError(f"the GPU has no room for {len(pixels)} crops at once; lower --batch-size") from error
        if not np.isfinite(vectors).all():
            raise InputError(f"{self._name} cannot embed images: some of its vectors are not finite")
        return vectors

    def _pooled(self, batch: torch.Tensor) -> torch.Tensor:
        """Models of image and text, such as CLIP, have a method of their own for images."""
        options = {"interpolate_pos_encoding": True} if self._reads_text else {}  # so that any size will do
        output = getattr(self.model, "get_image_features", self.model)(pixel_values=batch, **options)
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        if pooled is None:
            hidden = output.last_hidden_state
            pooled = hidden[:, 0] if hidden.dim() == 3 else hidden.mean(dim=(2, 3))
        return torch.flatten(pooled, 1)


class TextEncoder:
    """The text side of an image-text model. A few short texts need no GPU."""

    def __init__(self, recipe: Recipe) -> None:
        try:
            folder = recipe.folder()
        except InputError as error:
            option = "lacq ingest --features-model" if recipe.is_given else "lacq embed --model"
            raise InputError(f"{error}; a new name needs that model, and `{option}` says where it is now") from error
        try:
            self._model = _load(folder)[0].eval()
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._length = self._model.config.text_config.max_position_embeddings
            self(["a"])
        except (OSError, ValueError, TypeError, AttributeError, ImportError, RuntimeError, SafetensorError) as error:
            raise InputError(f"{recipe.model} cannot embed names: {first_line(error)}") from error

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Floats:
        """Shaped (texts, dimensions). Their length is the model's factor from a cosine to a logit."""
        # SigLIP was trained on text that is padded to its full length, with no mask.
        options = {"padding": "max_length", "truncation": True, "max_length": self._length, "return_tensors": "pt"}
        with _bfloat16(torch.device("cpu"), len(texts) > 1):
            batches = self._tokenizer(list(texts), **options)["input_ids"].split(32)
            vectors = torch.cat([self._model.get_text_features(input_ids=ids).pooler_output for ids in batches])
        return np.asarray(torch.nn.functional.normalize(vectors.float()) * self._model.logit_scale.exp())


# A process keeps its last models, so that it loads each once however many jobs it runs.
encoder_for, text_encoder_for = lru_cache(maxsize=2)(Encoder), lru_cache(maxsize=1)(TextEncoder)


def _bfloat16(device: torch.device, is_wanted: bool) -> torch.autocast:
    """Twice as quick where the hardware has it, and far slower where it would be emulated."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=is_wanted and is_native)


def _load(folder: Path) -> tuple[Any, bool]:
    """The model, and whether its pooler is trained: a classifier's checkpoint leaves it random."""
    with _quiet():
        model, loading = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
    missing = sorted(loading["missing_keys"])
    if untrained := [key for key in missing if not key.startswith("pooler.") and "num_batches_tracked" not in key]:
        raise ValueError(f"its weights lack {untrained[0]}")
    return model, not any(key.startswith("pooler.") for key in missing)


def _normalisation(folder: Path) -> tuple[torch.Tensor, torch.Tensor]:
    """What to multiply bytes by, and what to add."""
    path = folder / "preprocessor_config.json"
    steps = msgspec.json.decode(path.read_bytes(), type=_Preprocessing) if path.exists() else _Preprocessing()
    pair = (steps.image_mean, steps.image_std) if steps.do_normalize else (0.0, 1.0)
    mean, spread = (torch.tensor(values).reshape(-1, 1, 1) for values in pair)
    return (steps.rescale_factor if steps.do_rescale else 1) / spread, -mean / spread


@contextmanager
def _quiet() -> Iterator[None]:
    logging: Any = transformers.logging
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()
