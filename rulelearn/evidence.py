"""Exact counts of what a body covers, in the pool and among one target's examples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kgstore.graph import Floats, Graph, Mask, Rows
from kgstore.rules import join
from kgstore.rules.rule import Body, Kind, Rule
from rulelearn.patterns import Patterns
from rulelearn.scoring import ease, merit
from rulelearn.task import Target

Bits = NDArray[np.uint64]  # (..., words): a bit for each row of the pool


def count(bits: Bits) -> Rows:
    return np.asarray(np.bitwise_count(bits).sum(axis=-1, dtype=np.int32))


@dataclass(frozen=True, eq=False)
class Pool:
    """The items that rules will label. It is the same for every target."""

    graph: Graph
    patterns: Patterns
    objects: Rows  # (items, arity)
    mask: Mask  # (items,)

    @classmethod
    def of(cls, graph: Graph, patterns: Patterns, objects: Rows | None = None, mask: Mask | None = None) -> "Pool":
        """By default the items are the graph's objects, and all of them are in the pool."""
        objects = np.arange(len(graph))[:, None] if objects is None else objects
        return cls(graph, patterns, objects, np.ones(len(objects), dtype=bool) if mask is None else mask)

    @property
    def arity(self) -> int:
        return int(self.objects.shape[1])

    @cached_property
    def rows(self) -> Rows:
        return np.flatnonzero(self.mask)

    @cached_property
    def first_objects(self) -> Rows:
        return self.objects[:, 0].take(self.rows)

    @cached_property
    def sizes(self) -> Rows:
        """How many of the pool each pattern covers."""
        return np.diff(self._by_column.indptr)

    @cached_property
    def classes_meet(self) -> frozenset[tuple[str, str]]:
        """The pairs of known classes that share an object."""
        classes, members = self.graph.classes, self.graph.members
        return frozenset((classes[a], classes[b]) for a, b in zip(*(members.T @ members).nonzero(), strict=True))

    def column(self, column: int) -> Bits:
        if column not in self._columns:
            start, stop = self._by_column.indptr[column : column + 2]
            self._columns[column] = self._packed(self._by_column.indices[start:stop])
        return self._columns[column]

    def among(self, objects: Rows) -> Bits:
        """The pool's items among these objects of the graph."""
        places = self._place_of[objects]
        return self._packed(places[places >= 0])

    def _packed(self, places: Rows) -> Bits:
        holds = np.zeros(-(-len(self.rows) // 64) * 64, dtype=bool)
        holds[places] = True
        return np.packbits(holds).view(np.uint64)

    @cached_property
    def _place_of(self) -> Rows:
        place_of = np.full(len(self.graph), -1, dtype=np.int32)
        place_of[self.first_objects] = np.arange(len(self.rows))
        return place_of

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return self.patterns.matrix[self.rows].tocsc()

    @cached_property
    def _columns(self) -> dict[int, Bits]:
        return {}


@dataclass(frozen=True, eq=False)
class Finding:
    """A body, which need not be canonical, with its exact counts."""

    body: Body
    bits: Bits
    support: int
    coverage: int
    score: float


class Evidence:
    """One target's examples, against the pool. `hits` arrays are shaped (..., examples)."""

    def __init__(self, pool: Pool, target: Target) -> None:
        examples = np.unique(target.examples)
        image_of = pool.graph.image_of[pool.objects[examples, 0]]
        order = np.argsort(image_of, kind="stable")
        self.pool, self.name, self.examples = pool, target.name, examples[order]
        self.objects = pool.objects[self.examples, 0]
        self.images, self._image_starts = np.unique(image_of[order], return_index=True)
        self._in_pool = pool.mask[self.examples]

    def allows(self, body: Body) -> bool:
        """A rule may not mention its own head."""
        kind = Kind.CLASS if self.pool.arity == 1 else Kind.RELATION
        return not any(atom.kind is kind and atom.name == self.name for atom in body)

    def support(self, hits: Mask) -> Rows:
        return np.asarray(np.logical_or.reduceat(hits, self._image_starts, axis=-1).sum(axis=-1))

    def merit(self, hits: Mask, in_pool: Rows, eases: Floats | float = 1.0) -> Floats:
        """Zero for a body that holds no more often in the examples' images than in the rest of the pool."""
        others = in_pool - (hits & self._in_pool).sum(axis=-1)
        share = (others + 0.5) / (len(self.pool.rows) - self._in_pool.sum() + 1)
        support = self.support(hits)
        return np.where(support > share * len(self.images), merit(support, len(self.images), share, eases), 0)

    def findings(self, bodies: list[Body], bits: Bits, hits: Mask) -> list[Finding]:
        """The bodies that have any merit, with their counts."""
        in_pool = count(bits)
        coverage = in_pool + (hits & ~self._in_pool).sum(axis=-1)
        merits = self.merit(hits, in_pool, np.array([ease(body, self.pool.arity) for body in bodies]))
        rows = zip(bodies, bits, self.support(hits), coverage, merits, strict=True)
        return [
            Finding(body, cover, int(support), int(covered), float(worth))
            for body, cover, support, covered, worth in rows
            if worth > 0
        ]

    def joined(self, bodies: list[Body]) -> list[Finding]:
        """Count bodies about one object by joining them on the graph."""
        if not bodies:
            return []
        covers = [join.covered(self.pool.graph, Rule(self.name, body)) for body in bodies]
        hits = [rows.searchsorted(self.objects) < rows.searchsorted(self.objects, side="right") for rows in covers]
        return self.findings(bodies, np.array([self.pool.among(rows) for rows in covers]), np.array(hits))
