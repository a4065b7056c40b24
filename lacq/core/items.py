"""The table that a model is given: features, patterns and known names of the objects, or pairs, that it labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgstore.features import Features
from kgstore.graph import Floats, Graph, Mask, Rows, positions
from kgstore.rules import join
from kgstore.rules.rule import Rule, alternatives
from rulelearn.pairs import pair_rows
from rulelearn.patterns import Patterns

NO_CLASS = -1


@dataclass(frozen=True, eq=False)
class Appearance:
    """Item `i` looks like `vectors[row_of[i]]`; -1 marks an item without features."""

    vectors: Floats  # (rows, dimensions), possibly half precision and mapped from disk
    row_of: Rows  # (items,)

    @classmethod
    def of(cls, graph: Graph, features: Features) -> "Appearance":
        return cls(features.vectors, positions(graph.object_ids, features.ids))

    @cached_property
    def present(self) -> Mask:
        return self.row_of >= 0

    def at(self, rows: Rows) -> Floats:
        """Single-precision vectors for some items, zero where they have none."""
        vectors = self.vectors[self.row_of[rows]].astype(np.float32)
        vectors[~self.present[rows]] = 0
        return vectors


@dataclass(frozen=True, eq=False)
class Items:
    """A table with a row per object, or per pair of objects. It holds no withheld name.

    The model reads only this table, and not `graph`, so it serves classes and relations alike.
    """

    graph: Graph
    objects: Rows  # (items, arity): each item's rows in the graph, sorted
    patterns: Patterns
    appearance: Appearance | None
    known: tuple[str, ...]
    known_of: Rows  # (items,): an index into `known`, or NO_CLASS
    pool: Mask  # (items,): what is to be labelled
    may_hide_known: bool = False  # whether the pool may hold members of known classes that nobody named
    extended: frozenset[str] = frozenset()  # names with more members in `graph` than `patterns` knows of

    def __len__(self) -> int:
        return len(self.objects)

    @property
    def arity(self) -> int:
        return int(self.objects.shape[1])

    @cached_property
    def image_of(self) -> Rows:
        return self.graph.image_of[self.objects[:, 0]]

    def ids(self, row: int) -> tuple[str, ...]:
        """The id of an item's object, or the ids of its pair."""
        return tuple(self.graph.object_ids.take(self.objects[row]).to_pylist())

    def rows_of(self, ids: list[tuple[str, ...]]) -> Rows:
        """Each item's row, or -1 for one that is not here."""
        found = self.graph.rows_of([object_id for item in ids for object_id in item]).astype(int)
        return item_rows(self.graph, found.reshape(-1, self.arity))

    def covered(self, rule: Rule) -> Rows:
        """The sorted rows of the items that satisfy a rule's body."""
        is_tabled = self.arity == 1 or rule.body in self.patterns.column_of
        columns = self.patterns.columns_of(rule.body) if is_tabled else None
        if columns is None or any(way.name in self.extended for atom in rule.body for way in alternatives(atom)):
            return covered_items(self.graph, rule)
        return self.patterns.covered_by_any(columns)


def item_rows(graph: Graph, objects: Rows) -> Rows:
    """The rows of the items that these objects make up, shaped (items, arity)."""
    return objects[:, 0] if objects.shape[1] == 1 else pair_rows(graph, *objects.T)


def covered_items(graph: Graph, rule: Rule) -> Rows:
    """The sorted rows that a rule covers, among the graph's objects or among its pairs."""
    return join.covered(graph, rule) if rule.arity == 1 else item_rows(graph, join.covered_pairs(graph, rule))


def object_items(
    graph: Graph,
    patterns: Patterns,
    appearance: Appearance | None,
    pool: Mask | None = None,
    *,
    may_hide_known: bool = False,
) -> Items:
    """A row per object. By default the pool is the objects of no known class, or all of them if there are none."""
    known_of = np.full(len(graph), NO_CLASS, dtype=np.int32)
    rows, classes = graph.members.nonzero()
    known_of[rows] = classes
    if pool is None:
        pool = known_of == NO_CLASS
        pool |= not pool.any()
    return Items(
        graph, np.arange(len(graph))[:, None], patterns, appearance, graph.classes, known_of, pool, may_hide_known
    )
