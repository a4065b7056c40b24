"""Which model turns a box into a vector, and how the box is shown to it."""

import hashlib
from pathlib import Path

import msgspec

from kgstore.errors import InputError

DEFAULT_MODEL = "facebook/dinov2-small"
PADDING = 0.1
MAX_SIDE = 2048

_FILES = ("config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json")
_DINOV2_SIDE = 112  # it takes any size, few boxes are larger, and 224 costs four times as much
_USUAL_SIDE = 224


class Recipe(msgspec.Struct, frozen=True):
    """Two vectors may be compared only if their recipes have the same `identity`."""

    model: str  # a name on the Hugging Face Hub, or a folder
    revision: str | None  # the Hub's commit
    checksum: str  # of the weights and the settings
    side: int  # pixels of the square that each crop is resized to
    padding: float = PADDING

    @property
    def identity(self) -> tuple[str, int, float]:
        return self.checksum, self.side, self.padding

    def folder(self) -> Path:
        """The model's files, fetched if need be."""
        folder = _fetch(self.model, self.revision)
        if _checksum(folder) != self.checksum:
            raise InputError(f"{self.model} is not the model that made the earlier features: its files differ")
        return folder

    def located_at(self, model: str) -> "Recipe":
        """For a model that has moved."""
        found = recipe_for(model, self.side)
        return msgspec.structs.replace(self, model=found.model, revision=found.revision)


class _Vision(msgspec.Struct):
    image_size: int | tuple[int, int] = _USUAL_SIDE


class _Config(_Vision):
    model_type: str = ""
    vision_config: _Vision | None = None


def recipe_for(model: str, side: int | None = None) -> Recipe:
    if side is not None and not 0 < side <= MAX_SIDE:
        raise InputError(f"a crop is 1 to {MAX_SIDE} pixels wide, not {side}")
    is_local = Path(model).is_dir()
    folder = _fetch(model, None)
    if not any(folder.glob("model*.safetensors")):
        raise InputError(f"{model} has no model.safetensors, and lacq loads no other kind of weights")
    try:
        config = msgspec.json.decode((folder / "config.json").read_bytes(), type=_Config)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{model} has no usable config.json: {error}") from error
    native = _DINOV2_SIDE if config.model_type.startswith("dinov2") else (config.vision_config or config).image_size
    side = side or (native if isinstance(native, int) else min(native))
    name, revision = (str(folder.resolve()), None) if is_local else (model, folder.name)
    return Recipe(name, revision, _checksum(folder), side)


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
            return Path(snapshot_download(model, revision=revision, allow_patterns=list(_FILES)))
    except (OSError, ValueError) as error:
        raise InputError(f"the model {model!r} is no folder, and cannot be fetched: {first_line(error)}") from error


def _checksum(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in (path for pattern in _FILES for path in sorted(folder.glob(pattern))):
        with path.open("rb") as stream:
            whole.update(hashlib.file_digest(stream, "sha256").digest())
    return whole.hexdigest()
