"""What the paper's two learners read about an item."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
from scipy import sparse

from kgstore.graph import Floats, Graph, Rows, incidence, positions
from kgstore.rules.rule import Body, Rule
from lacq.core.items import Items
from lacq.core.maths import unit
from rulelearn.task import Target

Learner = Literal["MLP", "GCN"]

MOST_PATTERNS = 512
NEIGHBOUR_WEIGHT, CONTEXT_WEIGHT = 0.15, 3.0  # against the object's own features
_SAMPLE = 4096  # rows that fix the centre and scale of the features


@dataclass(frozen=True, eq=False)
class Inputs:
    """An item's features or, where there are none, its patterns.

    A GCN also reads the means over the item's neighbours, and which relations touch it. A dense layer on that is a
    graph convolution with a weight of its own for the self-loop, and the propagation stays out of the training loop.
    """

    learner: Learner
    centre: Floats  # (dimensions,); empty without features
    scale: float
    patterns: tuple[Rule, ...]  # only their bodies matter
    known: tuple[str, ...]
    relations: tuple[str, ...]

    @classmethod
    def of(cls, items: Items, targets: Sequence[Target], learner: Learner) -> "Inputs":
        known, relations = (items.graph.classes, items.graph.relations) if learner == "GCN" else ((), ())
        if items.appearance is None or not items.appearance.present.any():
            return cls(learner, np.empty(0, np.float32), 1.0, _commonest_patterns(items, targets), known, relations)
        present = np.flatnonzero(items.appearance.present)
        sample = unit(items.appearance.at(present[:: 1 + len(present) // _SAMPLE]))
        centre = sample.mean(axis=0)
        return cls(learner, centre, float((sample - centre).std()) or 1.0, (), known, relations)

    @property
    def width(self) -> int:
        own = len(self.centre) + len(self.patterns)
        return own if self.learner == "MLP" else 2 * own + len(self.known) + 2 * len(self.relations)

    def of_items(self, items: Items, rows: Rows) -> Floats:
        """Shaped (rows, width)."""
        own = self._own(items, rows)
        if self.learner == "MLP":
            return own
        mean_over_neighbours, context = _neighbourhoods(items.graph, self.known, self.relations)
        weights = mean_over_neighbours[rows]
        neighbours = np.unique(weights.indices)
        around = weights[:, neighbours] @ self._own(items, neighbours)
        return np.hstack([own, NEIGHBOUR_WEIGHT * around, CONTEXT_WEIGHT * context[rows].toarray()])

    def of_vectors(self, vectors: Floats) -> Floats:
        """As for objects with these features and no edges."""
        inputs = np.zeros((len(vectors), self.width), dtype=np.float32)
        if len(self.centre):
            inputs[:, : len(self.centre)] = self._standard(vectors.astype(np.float32))
        return inputs

    def _own(self, items: Items, rows: Rows) -> Floats:
        if not len(self.centre):
            table = items.patterns.matrix[rows] @ items.patterns.selector(self._bodies)
            return np.asarray(table.toarray(), dtype=np.float32)
        if items.appearance is None:
            return np.zeros((len(rows), len(self.centre)), dtype=np.float32)
        return np.asarray(self._standard(items.appearance.at(rows)) * items.appearance.present[rows, None])

    def _standard(self, vectors: Floats) -> Floats:
        return (unit(vectors) - self.centre) / np.float32(self.scale)

    @cached_property
    def _bodies(self) -> list[Body]:
        return [rule.body for rule in self.patterns]


def _commonest_patterns(items: Items, targets: Sequence[Target]) -> tuple[Rule, ...]:
    """Among the examples, and then among all items."""
    matrix = items.patterns.matrix
    examples = np.concatenate([target.examples for target in targets])
    columns = np.lexsort((-matrix.sum(axis=0), -matrix[examples].sum(axis=0)))[:MOST_PATTERNS]
    return tuple(Rule("pattern", items.patterns.bodies[column], items.arity) for column in columns)


@lru_cache(maxsize=2)  # the pool's graph and the test set's
def _neighbourhoods(
    graph: Graph, known: tuple[str, ...], relations: tuple[str, ...]
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The row-normalised adjacency, and each object's neighbouring classes and its relations in each direction."""
    subjects, relation_of, objects = graph.edges.T
    here, there = np.concatenate([subjects, objects]), np.concatenate([objects, subjects])
    adjacency = incidence(here, there, (len(graph), len(graph))).astype(np.float32)
    mean = sparse.csr_array(sparse.diags_array(1 / adjacency.sum(axis=1).clip(min=1)) @ adjacency)
    touching = [incidence(end, relation_of, (len(graph), len(graph.relations))) for end in (subjects, objects)]
    context = [
        mean @ graph.members @ _renaming(graph.classes, known),
        *(matrix @ _renaming(graph.relations, relations) for matrix in touching),
    ]
    return mean, sparse.csr_array(sparse.hstack(context), dtype=np.float32)


def _renaming(words: tuple[str, ...], wanted: tuple[str, ...]) -> sparse.csr_array:
    """Multiplying by it turns a column per word into a column per wanted word."""
    column = positions(words, pa.array(wanted, pa.string()))
    return incidence(np.flatnonzero(column >= 0), column[column >= 0], (len(words), len(wanted)))
