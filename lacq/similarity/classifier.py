"""The trained model: a line for each class in the whitened space."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from kgstore.errors import InputError
from kgstore.files import atomic_write
from kgstore.graph import Floats, Rows
from lacq.similarity.pool import LinearOdds
from lacq.similarity.space import WhitenedSpace
from lacq.tables.items import Items

_CHUNK = 16_384


class _About(msgspec.Struct):
    kind: Literal["similarity"]
    classes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class SimilarityClassifier:
    """Judges by appearance alone. An item without features belongs to no class."""

    classes: tuple[str, ...]
    space: WhitenedSpace
    lines: LinearOdds

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        if items.appearance is None:
            raise InputError("this model judges by appearance, and these objects have no features")
        table = np.zeros((len(rows), len(self.classes)), dtype=np.float32)
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            table[start : start + _CHUNK] = self.lines.probabilities(self._points(items.appearance.at(chunk)))
        table[~items.appearance.present[rows]] = 0
        return table

    def appearance_scores(self, vectors: Floats) -> Floats:
        return self.lines.logits(self._points(vectors))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        arrays = asdict(self.space) | asdict(self.lines)
        with atomic_write(folder / "model.safetensors") as stream:
            stream.write(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))
        with atomic_write(folder / "model.json") as stream:
            stream.write(msgspec.json.encode(_About("similarity", self.classes)))

    @classmethod
    def load(cls, folder: Path) -> "SimilarityClassifier":
        try:
            about = msgspec.json.decode((folder / "model.json").read_bytes(), type=_About)
            arrays = load((folder / "model.safetensors").read_bytes())
            lines = LinearOdds(arrays.pop("weights"), arrays.pop("biases"))
            return cls(about.classes, WhitenedSpace(**arrays), lines)
        except (msgspec.DecodeError, SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"the model in {folder} is damaged: {error}") from error

    def _points(self, vectors: Floats) -> Floats:
        if vectors.shape[1] != len(self.space.mean):
            raise InputError(f"this model needs features of {len(self.space.mean)} dimensions, not {vectors.shape[1]}")
        return self.space.points(vectors)
