"""How the two boxes of a pair lie, to each other and among the other boxes of their image."""

from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats, Graph, Rows
from kgstore.rules.geometry import Box
from kgstore.rules.join import runs
from lacq.core.maths import single
from rulelearn.pairs import pair_rows

MEASURES, RANKS = 13, 5

LAYOUT_PRIOR = single([0, 0, 0.25, -0.6, 0, 0, -0.15, 0, -0.05, 0, 0, 0, 0, -0.35, -0.3, -0.25, -0.2, -0.45])
"""The prior weights of `measures` and `ranks`: whatever the relation, it tends to link boxes that are close."""

_PAIRS = 1 << 18  # ranked at once


def measures(graph: Graph, pairs: Rows) -> Floats:
    """Shaped (pairs, MEASURES), each with a spread of about 1. They are 0 where a box is missing."""
    a, b = _boxes(graph, pairs[:, 0]), _boxes(graph, pairs[:, 1])
    shared, iou, gap = _overlap(a, b)
    across, down = 2 * (a.centre - b.centre) / (a.w + b.w), 2 * (a.middle - b.middle) / (a.h + b.h)
    columns = [
        2.5 * shared / a.area,
        2.5 * shared / b.area,
        4 * np.sqrt(iou),
        1.5 * np.log1p(2 * gap),
        2 * np.tanh(np.log(a.area / b.area) / 4),
        np.tanh(across),
        3 * np.tanh(abs(across)),
        2 * np.tanh(down),
        2 * np.tanh(abs(down)),
        1.2 * np.tanh(3 * (a.bottom - b.bottom) / (a.h + b.h)),
        1.2 * np.tanh(3 * (a.y - b.y) / (a.h + b.h)),
        1.2 * np.tanh(np.log(a.w / b.w) / 2),
        1.2 * np.tanh(np.log(a.h / b.h) / 2),
    ]
    return single(np.nan_to_num(np.array(columns), copy=False).T)


def shapes(graph: Graph, objects: Rows) -> Floats:
    """Shaped (objects, 3): a box's aspect, and its size and height in the image. They are 0 where unknown."""
    box, (width, height) = _boxes(graph, objects), graph.image_sizes[graph.image_of[objects]].T
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = [np.log(box.w / box.h), np.log(box.area / (width * height)) / 2 + 2, 4 * box.middle / height - 2]
    return single(np.nan_to_num(np.column_stack(columns), posinf=0, neginf=0).clip(-5, 5))


@dataclass(frozen=True, eq=False)
class PartnerRanks:
    """How many boxes are nearer to a pair's subject than its object is. A shirt is worn by the nearest person."""

    graph: Graph
    pairs: Rows  # (pairs, 2): all of `pairs_of`
    counts: Rows  # (pairs, 2), a byte each: among all boxes, and among those of the object's class

    @classmethod
    def of(cls, graph: Graph, pairs: Rows, class_of: Rows) -> "PartnerRanks":
        """`class_of` is each object's class, or -1."""
        partners = np.diff(graph.image_starts)[graph.image_of] - 1
        starts, counts = np.append(0, np.cumsum(partners)), np.zeros((len(pairs), 2), np.uint8)
        for subjects in runs(partners, _PAIRS):
            rows = slice(starts[subjects.start], starts[subjects.stop])
            (x, y), distances = pairs[rows].T, _distances(graph, pairs[rows])
            in_class = x.astype(np.int64) * (class_of.max() + 2) + class_of[y] + 1
            counts[rows, 0] = _ranks(x, distances)
            counts[rows, 1] = _ranks(in_class, distances) * (class_of[y] >= 0)
        return cls(graph, pairs, counts)

    def reversed(self, rows: Rows) -> Rows:
        """The rows of the same pairs, the other way round."""
        return pair_rows(self.graph, self.pairs[rows, 1], self.pairs[rows, 0])

    def features(self, rows: Rows, back: Rows) -> Floats:
        """Shaped (rows, RANKS): the logarithms of both ranks from both sides, and of the image's number of boxes."""
        there, here = np.log1p(single(self.counts[rows])).T, np.log1p(single(self.counts[back])).T
        image_of, starts = self.graph.image_of[self.pairs[rows, 0]], self.graph.image_starts
        crowd = np.log(single(starts[image_of + 1] - starts[image_of]))
        return np.column_stack([there[0], here[0], 2 * there[1], 2 * here[1], crowd])

    def nearness(self, rows: Rows) -> Floats:
        """From 1, for boxes that are each other's nearest, toward 0."""
        return single((1 + single(self.counts[rows, 0])) * (1 + single(self.counts[self.reversed(rows), 0]))) ** -0.7


def _boxes(graph: Graph, objects: Rows) -> Box:
    x, y, w, h = np.ascontiguousarray(graph.boxes.take(objects, axis=0).T, np.float32)
    return Box(x, y, np.maximum(w, 1e-3), np.maximum(h, 1e-3))


def _overlap(a: Box, b: Box) -> tuple[Floats, Floats, Floats]:
    """The shared area, the IoU, and the gap in units of the boxes' mean side."""
    width = np.minimum(a.right, b.right) - np.maximum(a.x, b.x)
    height = np.minimum(a.bottom, b.bottom) - np.maximum(a.y, b.y)
    shared = np.minimum(np.maximum(width, 0) * np.maximum(height, 0), np.minimum(a.area, b.area))
    gap = np.hypot(np.minimum(width, 0), np.minimum(height, 0)) / np.sqrt(np.sqrt(a.area * b.area))
    return shared, shared / (a.area + b.area - shared), gap


def _distances(graph: Graph, pairs: Rows) -> Floats:
    """From 0 to 1. A missing box is the furthest."""
    a, b = _boxes(graph, pairs[:, 0]), _boxes(graph, pairs[:, 1])
    shared, iou, gap = _overlap(a, b)
    distances = 2 + np.log1p(gap) - np.sqrt(iou) - shared / np.minimum(a.area, b.area)
    return single(np.nan_to_num(distances / (4 + distances), nan=1).clip(0, 1))


def _ranks(groups: Rows, distances: Floats) -> Rows:
    """How many of its group have a lower distance, up to 255. Ties share a rank, so the order of ids plays no part."""
    keys = (groups.astype(np.int64) << 21) + (distances * (1 << 20)).astype(np.int64)
    order, ranks = np.argsort(keys), np.empty(len(keys), np.int64)
    ranks[order] = _run_starts(keys[order]) - _run_starts(keys[order] >> 21)
    return np.minimum(ranks, 255)


def _run_starts(values: Rows) -> Rows:
    return np.maximum.accumulate(np.arange(len(values)) * (np.diff(values, prepend=-1) != 0))
