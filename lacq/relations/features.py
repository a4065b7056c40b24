"""The feature vector of a pair. It is computed on demand, so a table of all pairs is never held."""

from functools import cached_property

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.core.items import Items
from lacq.core.maths import exclusive_probabilities, one_hot, single, unit
from lacq.relations.encoder import NAMED, PairEncoder, classes_of, projected
from lacq.relations.layout import LAYOUT_PRIOR, PartnerRanks, measures, shapes
from lacq.relations.settings import FeatureDeviations
from rulelearn.pairs import pair_rows

_CLASS_PAIR_PRIOR = single([0.4, 0.15, -0.4, 0.9, 0])  # of the columns of `_class_pair`
_SHARPNESS, _ALIKE = 12.0, 0.35  # an unnamed object is as likely as not of a class whose mean has this cosine to it
_CHUNK = 1 << 15


class PairFeatures:
    """A vector is the pair's own blocks, then the subject's, then the object's. `FeatureDeviations` names them."""

    def __init__(self, encoder: PairEncoder, items: Items, ranks: PartnerRanks | None = None) -> None:
        """`ranks` that were made for the same items and classes save making them again."""
        self.encoder, self._graph, self._pairs = encoder, items.graph, items.objects
        self._appearance = items.appearance
        self.class_of = classes_of(items.graph, encoder.classes)
        self.ranks = ranks or PartnerRanks.of(items.graph, items.objects, self.class_of)

    def at(self, rows: Rows) -> Floats:
        """Shaped (rows, features)."""
        return np.hstack([block for _, block in self._blocks(rows)])

    def scores(self, rows: Rows, weights: Floats) -> Floats:
        """`at(rows) @ weights`, a chunk at a time, and with each object's part computed once in a chunk."""
        table = np.empty((len(rows), weights.shape[1]), np.float32)
        for start in range(0, len(rows), _CHUNK):
            some = rows[start : start + _CHUNK]
            objects, positions = np.unique(self._pairs[some], return_inverse=True)
            own, sides = (np.hstack([*part.values()]) for part in (self._of_pairs(some), self._of_objects(objects)))
            of_pairs, *of_sides = np.split(weights, [own.shape[1], own.shape[1] + sides.shape[1]])
            scores = own @ of_pairs
            for of_side, side in zip(of_sides, positions.reshape(-1, 2).T, strict=True):
                scores += (sides @ of_side)[side]
            table[start : start + _CHUNK] = scores
        return table

    def prior(self, deviations: FeatureDeviations) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each feature's weight."""
        blocks, means = self._blocks(np.zeros(0, np.int64)), {"layout": LAYOUT_PRIOR, "class_pair": _CLASS_PAIR_PRIOR}
        mean = np.concatenate([means.get(name, np.zeros(block.shape[1])) for name, block in blocks])
        spread = np.concatenate([np.full(block.shape[1], getattr(deviations, name)) for name, block in blocks])
        return single(mean), single(spread)

    def _blocks(self, rows: Rows) -> list[tuple[str, Floats]]:
        parts = self._of_pairs(rows), *map(self._of_objects, self._pairs[rows].T)
        return [block for part in parts for block in part.items()]

    def _of_pairs(self, rows: Rows) -> dict[str, Floats]:
        pairs, back = self._pairs[rows], self.ranks.reversed(rows)
        layout = measures(self._graph, pairs)
        angles, edges = layout @ self.encoder.frequencies, (self._edges(rows), self._edges(back))
        return {
            "layout": np.hstack([layout, self.ranks.features(rows, back)]),
            "fourier": np.hstack([np.cos(angles), np.sin(angles)]) / np.float32(angles.shape[1] ** 0.5),
            "edges": np.hstack(edges),
            "class_pair": self._class_pair(pairs, edges),
        }

    def _class_pair(self, pairs: Rows, edges: tuple[Floats, Floats]) -> Floats:
        """Each way round, how often edges link the two classes, and whether one links the pair. Is the class one?"""
        (x, y), encoder = self.class_of[pairs].T, self.encoder
        linked = [np.minimum(each @ encoder.relation_weights, 1) for each in edges]
        return np.column_stack([encoder.class_pairs[x, y], encoder.class_pairs[y, x], *linked, (x == y) & (x >= 0)])

    def _of_objects(self, objects: Rows) -> dict[str, Floats]:
        """An unnamed object takes after the known classes that it looks like, so that a boy counts as a man would."""
        encoder, class_of = self.encoder, self.class_of[objects]
        looks, named = projected(encoder.appearance, self._appearance, objects), min(NAMED, len(encoder.classes))
        guesses = np.zeros((len(objects), named), np.float32)
        if len(unnamed := np.flatnonzero((class_of < 0) & looks.any(axis=1))):
            cosines = looks[unnamed] @ encoder.looks[:named].T
            guesses[unnamed] = exclusive_probabilities(_SHARPNESS * (cosines - _ALIKE))
        tables = {"concept": encoder.concepts, "surroundings": encoder.surroundings, "roles": encoder.roles}
        return {
            "name": one_hot(np.where(class_of < named, class_of, -1), named).toarray() + guesses,
            **{name: table[class_of] + guesses @ table[:named] for name, table in tables.items()},
            "appearance": unit(looks + encoder.looks[class_of]),
            "shape": shapes(self._graph, objects),
        }

    def _edges(self, rows: Rows) -> Floats:
        """Shaped (rows, relations): 1 where the relation links the pair."""
        packed = self._edge_bits[rows].view(np.uint8).reshape(-1, 4)
        return single(np.unpackbits(packed, axis=1, bitorder="little")[:, : len(self.encoder.relations)])

    @cached_property
    def _edge_bits(self) -> Rows:
        bits = np.zeros(len(self._pairs), "<u4")
        for index, name in enumerate(self.encoder.relations):
            rows = pair_rows(self._graph, *self._graph.pairs(name))
            bits[rows[rows >= 0]] |= 1 << index
        return bits
