"""A saved classifier of the kind "similarity" and format 1: a linear log-odds for each class, in a whitened space."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from safetensors.numpy import load_file

from kgstore.errors import InputError
from kgstore.graph import Floats, Rows
from lacq.core.items import Items
from lacq.core.maths import exclusive_probabilities, single, unit


class _About(msgspec.Struct):
    classes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Format1Similarity:
    """An item without features belongs to no class."""

    classes: tuple[str, ...]
    mean: Floats
    whitening: Floats
    origin: Floats
    scale: Floats
    weights: Floats
    biases: Floats

    @classmethod
    def load(cls, folder: Path) -> "Format1Similarity":
        about = msgspec.json.decode((folder / "model.json").read_bytes(), type=_About)
        return cls(about.classes, **load_file(folder / "model.safetensors"))

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        if items.appearance is None:
            raise InputError("this model judges by appearance, and these objects have no features")
        chances = exclusive_probabilities(self.appearance_scores(items.appearance.at(rows)))
        return single(chances * items.appearance.present[rows, None])

    def appearance_scores(self, vectors: Floats) -> Floats:
        points = (unit((vectors.astype(np.float32) - self.mean) @ self.whitening) - self.origin) * self.scale
        return single(points @ self.weights.T + self.biases)
