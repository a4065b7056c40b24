"""A trained network of the paper's, as a `Classifier`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import safetensors.torch
import torch

from kgstore.files import atomic_write
from kgstore.graph import Floats, Rows
from kgstore.rules.parser import parse_rule
from lacq.bench.papers.commonsense.inputs import Inputs, Learner
from lacq.bench.papers.commonsense.network import Weights, logits
from lacq.core.items import Items

_CHUNK = 4096  # rows held at once


class _Description(msgspec.Struct):
    kind: Literal["paper"]
    classes: tuple[str, ...]
    learner: Learner
    scale: float
    patterns: list[str]
    known: tuple[str, ...]
    relations: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PaperClassifier:
    """The network's outputs are the classes and then the background."""

    classes: tuple[str, ...]
    inputs: Inputs
    weights: Weights

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        chunks = np.array_split(rows, 1 + len(rows) // _CHUNK)
        return np.concatenate([self._probabilities(self.inputs.of_items(items, chunk)) for chunk in chunks])

    def appearance_scores(self, vectors: Floats) -> Floats:
        return self._probabilities(self.inputs.of_vectors(vectors))

    def save(self, folder: Path) -> None:
        inputs = self.inputs
        patterns = [str(rule) for rule in inputs.patterns]
        description = _Description(
            "paper", self.classes, inputs.learner, inputs.scale, patterns, inputs.known, inputs.relations
        )
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / "model.safetensors") as stream:
            stream.write(safetensors.torch.save({**self.weights, "centre": torch.from_numpy(inputs.centre)}))
        with atomic_write(folder / "model.json") as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(description)))

    @classmethod
    def load(cls, folder: Path) -> "PaperClassifier":
        saved = msgspec.json.decode((folder / "model.json").read_bytes(), type=_Description)
        weights = safetensors.torch.load_file(folder / "model.safetensors")
        centre, patterns = weights.pop("centre").numpy(), tuple(map(parse_rule, saved.patterns))
        return cls(
            saved.classes, Inputs(saved.learner, centre, saved.scale, patterns, saved.known, saved.relations), weights
        )

    def _probabilities(self, inputs: Floats) -> Floats:
        return logits(self.weights, torch.from_numpy(inputs)).softmax(dim=1)[:, :-1].numpy()
