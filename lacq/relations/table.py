"""The table that a relation is learned from: a row for each ordered pair of objects in one image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kgstore.errors import InputError
from kgstore.graph import Floats, Graph, Rows
from kgstore.progress import Progress
from lacq.items import NO_CLASS, Appearance, Items
from rulelearn.learn import learn_rules
from rulelearn.pairs import count_pairs, pair_rows, pairs_of
from rulelearn.patterns import Patterns
from rulelearn.task import Candidate, Target

MAX_PAIRS = 10_000_000
_MEASURES = 12


def check_size(graph: Graph) -> None:
    if (count := count_pairs(graph)) > MAX_PAIRS:
        raise InputError(
            f"these images hold {count:,} pairs of objects, and a relation can be learned over at most "
            f"{MAX_PAIRS:,}; ingest some of the images into a workspace of their own"
        )


def pair_items(graph: Graph, patterns: Patterns) -> Items:
    """Every pair is in the pool, since one pair may stand in several relations."""
    pairs = pairs_of(graph)
    known_of = np.full(len(pairs), NO_CLASS, dtype=np.int32)
    rows = pair_rows(graph, graph.edges[:, 0], graph.edges[:, 2])
    known_of[rows[rows >= 0]] = graph.edges[rows >= 0, 1]
    return Items(
        graph, pairs, patterns, Layout.of_pairs(graph, pairs), graph.relations, known_of, np.ones(len(pairs), bool)
    )


def relation_rules(items: Items, targets: Sequence[Target], progress: Progress) -> dict[str, list[Candidate]]:
    """By the exact search alone, which is too quick to be worth a worker."""
    return learn_rules(items.graph, items.patterns, targets, objects=items.objects, progress=progress)


@dataclass(frozen=True, eq=False)
class Layout(Appearance):
    """What a pair looks like: how its two boxes lie. There are too many pairs to store, so `vectors` has no rows."""

    boxes: Floats
    pairs: Rows

    @classmethod
    def of_pairs(cls, graph: Graph, pairs: Rows) -> "Layout | None":
        is_boxed = (graph.boxes[:, 2:] > 0).all(axis=1)[pairs].all(axis=1)
        if not is_boxed.any():
            return None
        return cls(np.zeros((0, _MEASURES), np.float32), is_boxed.astype(np.int8) - 1, graph.boxes, pairs)

    def at(self, rows: Rows) -> Floats:
        vectors, present = np.zeros((len(rows), self.vectors.shape[1]), np.float32), self.present[rows]
        vectors[present] = _measures(*(self.boxes[side] for side in self.pairs[rows[present]].T))
        return vectors


def _measures(first: Floats, second: Floats) -> Floats:
    """None depends on the image's scale."""
    (corner, size), (other_corner, other_size) = np.hsplit(first, 2), np.hsplit(second, 2)
    shared = np.minimum(corner + size, other_corner + other_size) - np.maximum(corner, other_corner)
    offset = (other_corner - corner + (other_size - size) / 2) / (size + other_size) * 2
    return np.tanh(
        np.column_stack(
            [
                *(shared / size).T,
                *(shared / other_size).T,
                *np.log(size / other_size).T / 2,
                np.abs(offset[:, 0]),
                offset[:, 1],
                np.abs(offset[:, 1]),
                np.log(size[:, 0] / size[:, 1]),
                np.log(other_size[:, 0] / other_size[:, 1]),
                np.full(len(first), 3),
            ]
        )
    )
