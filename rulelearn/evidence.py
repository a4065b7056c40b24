"""Exact counts of what a body covers, in the pool and among one target's examples."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from kgstore.graph import Floats, Graph, Mask, Rows
from kgstore.rules import join
from kgstore.rules.rule import Body, Kind, canonical
from rulelearn.patterns import Patterns
from rulelearn.scoring import ease, merit
from rulelearn.task import Target
from rulelearn.walks import HopIndex, Hops, edge_hop_index

Bits = NDArray[np.uint64]  # (..., words): a bit for each row of the pool

_REMEMBERED = 512  # joins; the slowest are of broad chains, which most targets share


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
        return self.patterns.sizes(self.mask)

    @cached_property
    def hop_index(self) -> tuple[HopIndex, Hops]:
        return edge_hop_index(self.graph)

    @cached_property
    def classes_meet(self) -> frozenset[tuple[str, str]]:
        """The pairs of known classes that share an object."""
        classes, members = self.graph.classes, self.graph.members
        return frozenset((classes[a], classes[b]) for a, b in zip(*(members.T @ members).nonzero(), strict=True))

    def column(self, column: int) -> Bits:
        if column not in self._columns:
            self._columns[column] = self.packed(self._holds(column))
        return self._columns[column]

    def satisfying(self, body: Body) -> Mask:
        """Which items satisfy a body about one object. It is joined on the graph, unless the table has it."""
        column = self.patterns.column_of.get(canonical(body)) if len(body) <= 2 else None
        if column is not None:
            return self._holds(column)
        return np.unpackbits(self._join(body), count=len(self.graph)).view(bool)

    def packed(self, holds: Mask) -> Bits:
        """The pool's part of a mask over the items."""
        bits = np.packbits(holds.take(self.rows))
        return np.pad(bits, (0, -len(bits) % 8)).view(np.uint64)

    def _holds(self, column: int) -> Mask:
        holds = np.zeros(len(self.mask), dtype=bool)
        holds[self.patterns.covered(column)] = True
        return holds

    @cached_property
    def _join(self) -> Callable[[Body], NDArray[np.uint8]]:
        graph = self.graph
        return lru_cache(_REMEMBERED)(lambda body: np.packbits(join.satisfying(graph, body)))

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
        """Count bodies about one object on the whole graph."""
        if not bodies:
            return []
        covers = ((self.pool.packed(holds), holds[self.examples]) for holds in map(self.pool.satisfying, bodies))
        bits, hits = zip(*covers, strict=True)
        return self.findings(bodies, np.array(bits), np.array(hits))
