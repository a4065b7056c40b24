"""The trained model of some relations."""

from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
from safetensors.numpy import load_file, save
from scipy.special import expit

from kgstore.errors import InputError
from kgstore.files import atomic_write
from kgstore.graph import Floats, Rows
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Rule
from lacq.core.items import Items
from lacq.core.strategies import RELATIONS
from lacq.model.pool_model import arrays_of, fields_of
from lacq.relations.encoder import PairEncoder
from lacq.relations.features import PairFeatures


class _About(msgspec.Struct):
    kind: str
    format: int
    classes: tuple[str, ...]
    known_classes: tuple[str, ...]
    known_relations: tuple[str, ...]
    rules: tuple[tuple[str, float], ...]


@dataclass(frozen=True, eq=False)
class RelationClassifier:
    """Relations do not compete, so a row's probabilities may add up to more than 1."""

    classes: tuple[str, ...]  # the relations
    encoder: PairEncoder
    weights: Floats  # (features + 1, relations), with the intercepts in the last row
    rules: tuple[tuple[Rule, float], ...]  # each adds to the log-odds of its head, for the pairs that it covers
    _prepared: WeakKeyDictionary[Items, tuple[PairFeatures, list[Rows]]] = field(default_factory=WeakKeyDictionary)

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        if items not in self._prepared:  # a caller may come with one chunk after another
            self._prepared[items] = PairFeatures(self.encoder, items), [items.covered(rule) for rule, _ in self.rules]
        return self.of_features(*self._prepared[items], rows)

    def of_features(self, features: PairFeatures, covered: list[Rows], rows: Rows) -> Floats:
        """`covered` has the sorted rows that each rule covers."""
        table = features.scores(rows, self.weights[:-1])
        table += self.weights[-1]
        for (rule, shift), some in zip(self.rules, covered, strict=True):
            near = some[slice(*some.searchsorted([rows.min(initial=0), rows.max(initial=0) + 1]))]
            table[np.isin(rows, near, kind="table"), self.classes.index(rule.head)] += shift
        return np.asarray(expit(table, out=table))

    def appearance_scores(self, vectors: Floats) -> Floats:
        raise InputError("a relation links two boxes, and cannot be told from the features of one")

    def save(self, folder: Path) -> None:
        rules = tuple((str(rule), shift) for rule, shift in self.rules)
        about = _About(RELATIONS, 1, self.classes, self.encoder.classes, self.encoder.relations, rules)
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / "model.safetensors") as stream:
            stream.write(save(arrays_of("encoder", self.encoder) | {"weights": np.ascontiguousarray(self.weights)}))
        with atomic_write(folder / "model.json") as stream:
            stream.write(msgspec.json.encode(about))

    @classmethod
    def load(cls, folder: Path) -> "RelationClassifier":
        about = msgspec.json.decode((folder / "model.json").read_bytes(), type=_About)
        arrays = load_file(folder / "model.safetensors")
        encoder = PairEncoder(about.known_classes, about.known_relations, **fields_of("encoder", arrays))
        rules = tuple((parse_rule(text), shift) for text, shift in about.rules)
        return cls(about.classes, encoder, arrays["weights"], rules)
