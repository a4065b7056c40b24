"""Linear maps from an item's features and patterns into spaces where a class is roughly a round cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.special import expit

from kgstore.graph import Floats, Rows
from kgstore.rules.join import equal_keys
from kgstore.rules.rule import TOGETHER, Body, Kind
from lacq.core.items import Items
from lacq.core.maths import single, unit
from lacq.model.box_features import box_features
from rulelearn.patterns import Patterns

_MAX_SIBLINGS = 64  # a larger image is cut into groups of this size
_FAMILIES = 3


@dataclass(frozen=True, eq=False)
class Projected:
    """A row per item. Rows of `appearance` and `context` have length 1, or 0 where the item lacks them."""

    appearance: Floats
    context: Floats
    siblings: Floats  # the appearance of the image's other items, each weighted by its chance of the same class
    patterns: sparse.csr_array  # those that `context` condenses

    def __getitem__(self, rows: Rows) -> "Projected":
        return Projected(self.appearance[rows], self.context[rows], self.siblings[rows], self.patterns[rows])

    def context_alone(self) -> "Projected":
        return replace(self, appearance=0 * self.appearance, siblings=0 * self.siblings)


@dataclass(frozen=True, eq=False)
class Projection:
    """Two affine maps, each with its origin in the last row."""

    bodies: tuple[Body, ...]
    appearance: Floats  # (features + 1, appearance dimensions)
    context: Floats  # (bodies + box features + 1, context dimensions)
    sibling_weights: Floats  # (3,): the log-odds of one class, from `sibling_likeness`

    def of_vectors(self, vectors: Floats) -> Floats:
        """The appearance of items with these features."""
        return unit(unit(single(vectors)) @ self.appearance[:-1] - self.appearance[-1])

    def of_items(self, items: Items, rows: Rows) -> Projected:
        """An item's row does not depend on which others are asked for."""
        family = with_siblings(items, rows)
        projected = self.without_siblings(items, family)
        for group in sibling_groups(items, family) if projected.appearance.size else ():
            chances = expit(sibling_likeness(projected, group) @ self.sibling_weights)
            chances *= 1 - np.eye(group.shape[1], dtype=np.float32)
            projected.siblings[group] = chances @ projected.appearance[group] / (1 + chances.sum(axis=2, keepdims=True))
        return projected if np.array_equal(family, rows) else projected[np.searchsorted(family, rows)]

    def without_siblings(self, items: Items, rows: Rows) -> Projected:
        appearance = np.zeros((len(rows), self.appearance.shape[1]), np.float32)
        if items.appearance and appearance.size:
            for part in np.array_split(np.flatnonzero(items.appearance.present[rows]), 1 + len(rows) // 4096):
                appearance[part] = self.of_vectors(items.appearance.at(rows[part]))
        patterns = self._scaled_patterns(items.patterns, rows)
        if count := len(self.context) - len(self.bodies) - 1:
            patterns = sparse.hstack([patterns, box_features(items, rows, count)], format="csr")
        context = unit(patterns @ self.context[:-1] - self.context[-1])
        return Projected(appearance, context, np.zeros_like(appearance), patterns)

    def _scaled_patterns(self, patterns: Patterns, rows: Rows) -> sparse.csr_array:
        """Patterns about known classes repeat each other, so each is scaled by how many of its family an item has."""
        if patterns not in self._selectors:
            self._selectors[patterns] = patterns.selector(self.bodies)
        table: sparse.csr_array = (patterns.matrix[rows] @ self._selectors[patterns]).astype(np.float32)
        keys = np.repeat(np.arange(len(rows)) * _FAMILIES, np.diff(table.indptr)) + self._families[table.indices]
        scales = 0.5 / np.sqrt(np.bincount(keys, minlength=len(rows) * _FAMILIES) + 1, dtype=np.float32)
        scales[::_FAMILIES] = 0.5
        table.data = scales[keys]
        return table

    @cached_property
    def _families(self) -> Rows:
        return np.array([_family(body) for body in self.bodies], dtype=int)

    @cached_property
    def _selectors(self) -> WeakKeyDictionary[Patterns, sparse.csr_array]:
        return WeakKeyDictionary()


def sibling_likeness(projected: Projected, group: Rows) -> Floats:
    """Shaped (groups, items, items, 3): the cosine in appearance, the cosine in context, and 1."""
    appearance, context = projected.appearance[group], projected.context[group]
    in_appearance = appearance @ appearance.transpose(0, 2, 1)
    return np.stack([in_appearance, context @ context.transpose(0, 2, 1), np.ones_like(in_appearance)], axis=-1)


def sibling_groups(items: Items, rows: Rows) -> Iterator[Rows]:
    """Positions in `rows`, in tables with a row per group, one table for each size of group."""
    keys = items.image_of[rows].astype(np.int64) * 2 + items.pool[rows]
    order = np.argsort(keys, kind="stable")
    rank = np.arange(len(rows)) - np.searchsorted(keys[order], keys[order])
    starts = np.flatnonzero(rank % _MAX_SIBLINGS == 0)
    sizes = np.diff(starts, append=len(rows))
    for size in np.unique(sizes[sizes > 1]):
        yield order[starts[sizes == size, None] + np.arange(size)]


def _family(body: Body) -> int:
    """0 for a pattern that names no class, 1 for a class in the scene, 2 for a closer link to one."""
    if not any(atom.kind is Kind.CLASS for atom in body):
        return 0
    return 1 if TOGETHER in body else 2


def with_siblings(items: Items, rows: Rows) -> Rows:
    """The sorted rows, and those that share both an image and a side of the pool's border with one."""
    wanted = np.zeros((items.image_of[-1] + 1, 2), dtype=bool)
    wanted[items.image_of[rows], items.pool[rows].astype(int)] = True
    images = np.flatnonzero(wanted.any(axis=1))
    near = np.concatenate([found for _, found in equal_keys(images.astype(items.image_of.dtype), items.image_of)])
    return np.asarray(near[wanted[items.image_of[near], items.pool[near].astype(int)]])
