"""A packed R-tree over the boxes of crowded images, so that a box is compared only with those near it."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from kgstore.graph import Floats, Graph, Rows
from kgstore.rules.geometry import Box, reach

CROWDED = 200  # objects in one image; with fewer, testing every pair is quicker
_FAN_OUT = 8
_CHUNK = 1 << 13  # nodes opened at once
_BITS = 16  # of each coordinate, in the order of the leaves


class BoxIndex:
    """Each level holds the bounds of groups of the level below. The image is a third axis, so one tree serves all."""

    def __init__(self, graph: Graph) -> None:
        self.is_crowded = np.diff(graph.image_starts) > CROWDED  # (images,)
        self._boxes, self._image_of = graph.boxes, graph.image_of
        rows = np.flatnonzero(self.is_crowded[graph.image_of]) if self.is_crowded.any() else np.empty(0, np.intp)
        rows = rows[~np.isnan(graph.boxes[rows]).any(axis=1)]
        self._rows = rows[np.lexsort((_z_order(graph.boxes[rows]), graph.image_of[rows]))]
        self._levels = [_grouped(self._bounds(self._rows))]
        while len(self._levels[-1]) > 1:
            self._levels.append(_grouped(self._levels[-1].min(axis=1)))

    def near(self, rows: Rows) -> Iterator[tuple[Rows, Rows]]:
        """In chunks: a position in `rows`, and an object whose `reach` overlaps its own. Only crowded images count."""
        asking = np.flatnonzero(self.is_crowded[self._image_of[rows]])
        if len(asking) and len(self._rows):
            upper = -np.roll(self._bounds(rows[asking]), 3, axis=1)
            everyone = np.arange(len(asking))
            for position, leaf in self._descend(upper, everyone, np.zeros_like(everyone), len(self._levels) - 1):
                yield asking[position], self._rows[leaf]

    def _descend(self, upper: Floats, queries: Rows, nodes: Rows, level: int) -> Iterator[tuple[Rows, Rows]]:
        for start in range(0, len(nodes), _CHUNK):
            query, node = queries[start : start + _CHUNK], nodes[start : start + _CHUNK]
            pair, child = np.nonzero((self._levels[level][node] <= upper[query, None]).all(axis=2))
            found = query[pair], node[pair] * _FAN_OUT + child
            yield from self._descend(upper, *found, level - 1) if level else [found]

    def _bounds(self, rows: Rows) -> Floats:
        """Shaped (rows, 6): the lower bounds, then the negated upper ones, so that a group's are the minimum."""
        with np.errstate(over="ignore", invalid="ignore"):
            left, top, right, bottom = reach(Box(*self._boxes[rows].T))
        images = self._image_of[rows]
        bounds = np.column_stack([images, left, top, -images, -right, -bottom])
        return np.asarray(np.clip(bounds, -np.finfo(float).max, np.finfo(float).max))


_INDEXES: WeakKeyDictionary[Graph, BoxIndex] = WeakKeyDictionary()


def box_index(graph: Graph) -> BoxIndex:
    """Built on first use, and kept for as long as the graph is."""
    if graph not in _INDEXES:
        _INDEXES[graph] = BoxIndex(graph)
    return _INDEXES[graph]


def _grouped(bounds: Floats) -> Floats:
    """Shaped (groups, fan-out, 6). The last group is filled with bounds that overlap nothing."""
    filler = np.full((-len(bounds) % _FAN_OUT, 6), np.inf)
    return np.vstack([np.where(np.isnan(bounds), np.inf, bounds), filler]).reshape(-1, _FAN_OUT, 6)


def _z_order(boxes: Floats) -> Rows:
    """Morton codes of the corners' ranks, so that boxes with close codes lie close together."""
    codes = np.zeros(len(boxes), np.int64)
    for axis in (0, 1):
        rank = (np.sort(boxes[:, axis]).searchsorted(boxes[:, axis]) << _BITS) // max(len(boxes), 1)
        for bit in range(_BITS):
            codes |= (rank >> bit & 1) << (2 * bit + axis)
    return codes
