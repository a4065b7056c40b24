"""Which model turns a box into a vector, and how the box is shown to it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from kgstore.errors import InputError
from kgstore.graph import Floats
from lacq.core.maths import single, unit

TEXT_MODEL, DINOV2 = "google/siglip2-base-patch16-224", "facebook/dinov2-small"
DEFAULT_MODEL = f"{TEXT_MODEL}+{DINOV2}"
PADDING = 0.1
MAX_SIDE = 2048

_FILES = ("config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json")
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
_DINOV2_SIDE = 112  # it takes any size, few boxes are larger, and 224 costs four times as much
_SIGLIP_SIDE = 144  # for a model of 224 pixels, which names boxes as well at this size and far worse at 112
_USUAL_SIDE = 224
_SQUARE_PADDING = 0.15
_JOINED_LENGTH = 0.6


class Recipe(msgspec.Struct, frozen=True):
    """Two vectors may be compared only if their recipes have the same `identity`."""

    model: str  # a name on the Hugging Face Hub, or a folder
    revision: str | None  # the Hub's commit
    checksum: str  # of the weights and the settings
    side: int  # pixels of the square that each crop is resized to; 0 where the features were made elsewhere
    padding: float = PADDING
    reads_text: bool = False  # such a model is shown a square around the box, and any other the box itself
    joined: "Recipe | None" = None  # a second model, whose vector follows. See `joined_vectors`

    @property
    def identity(self) -> tuple[object, ...]:
        return self.checksum, self.side, self.padding, self.reads_text, self.joined and self.joined.identity

    @property
    def parts(self) -> tuple["Recipe", ...]:
        """A recipe for each model."""
        return (msgspec.structs.replace(self, joined=None), *(self.joined.parts if self.joined else ()))

    @property
    def name(self) -> str:
        return "+".join(part.model for part in self.parts)

    @property
    def is_given(self) -> bool:
        return not self.side

    def as_given(self) -> "Recipe":
        return msgspec.structs.replace(self, side=0, joined=None)

    def folder(self) -> Path:
        """The first model's files, fetched if need be."""
        folder = _fetch(self.model, self.revision)
        if _checksum(folder) != self.checksum:
            raise InputError(f"{self.model} is not the model that made the earlier features: its files differ")
        return folder

    def located_at(self, model: str) -> "Recipe":
        """For models that have moved."""
        found = recipe_for(model)
        joined = self.joined.located_at(found.joined.name) if self.joined and found.joined else self.joined
        return msgspec.structs.replace(self, model=found.model, revision=found.revision, joined=joined)


class _Vision(msgspec.Struct):
    image_size: int | tuple[int, int] = _USUAL_SIDE


class _Config(_Vision):
    model_type: str = ""
    vision_config: _Vision | None = None
    text_config: dict[str, object] | None = None


def recipe_for(model: str, side: int | None = None) -> Recipe:
    """`model` is a name or a folder, or several with "+" between them. `side` is for the first."""
    if side is not None and not 0 < side <= MAX_SIDE:
        raise InputError(f"a crop is 1 to {MAX_SIDE} pixels wide, not {side}")
    model, _, others = (model, "", "") if Path(model).is_dir() else model.partition("+")
    folder = _fetch(model, None)
    if not any(folder.glob("model*.safetensors")):
        raise InputError(f"{model} has no model.safetensors, and lacq loads no other kind of weights")
    try:
        config = msgspec.json.decode((folder / "config.json").read_bytes(), type=_Config)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{model} has no usable config.json: {error}") from error
    name, revision = (str(folder.resolve()), None) if Path(model).is_dir() else (model, folder.name)
    reads_text = config.text_config is not None and (folder / _TOKENIZER_FILES[0]).exists()
    padding, joined = _SQUARE_PADDING if reads_text else PADDING, recipe_for(others) if others else None
    return Recipe(name, revision, _checksum(folder), side or _default_side(config), padding, reads_text, joined)


def _default_side(config: _Config) -> int:
    native = (config.vision_config or config).image_size
    if config.model_type.startswith("dinov2"):
        return _DINOV2_SIDE
    if config.model_type == "siglip" and native == _USUAL_SIDE:
        return _SIGLIP_SIDE
    return native if isinstance(native, int) else min(native)


def joined_vectors(parts: Sequence[Floats]) -> Floats:
    """Several models' vectors side by side. The first's have length 1, and the others' less, which labels better."""
    if len(parts) == 1:
        return parts[0]
    first, *others = (unit(single(part)) for part in parts)
    return np.hstack([first, *(_JOINED_LENGTH * part for part in others)]).astype(np.float16)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _fetch(model: str, revision: str | None) -> Path:
    if revision is None and Path(model).is_dir():
        return Path(model)
    if Path(model).is_absolute() or model.startswith("."):
        raise InputError(f"there is no model folder {model}")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with disable_progress_bars():
            return Path(snapshot_download(model, revision=revision, allow_patterns=[*_FILES, *_TOKENIZER_FILES]))
    except (OSError, ValueError) as error:
        raise InputError(f"the model {model!r} is no folder, and cannot be fetched: {first_line(error)}") from error


def _checksum(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in (path for pattern in _FILES for path in sorted(folder.glob(pattern))):
        with path.open("rb") as stream:
            whole.update(hashlib.file_digest(stream, "sha256").digest())
    return whole.hexdigest()
