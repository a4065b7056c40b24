"""Overlap between two sets of boxes."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from kgstore.comparing import codes
from kgstore.graph import Floats, Mask, Rows
from kgstore.scenes import BOX_COLUMNS

SAME_THING = 0.5  # the overlap from which two boxes of one class count as one object
SAME_BOX = 0.8  # and of any classes: a vest often overlaps its wearer by a half, but not by this much
PAIRS_PER_BLOCK = 1 << 16
_CROWDED = 256  # in an image with more boxes, a tree finds the near ones


def boxes_of(objects: pa.Table) -> Floats:
    """(objects, 4): x, y, w, h, with NaN where there is no box."""
    return np.column_stack([objects[name].to_numpy() for name in BOX_COLUMNS])


def iou(one: Floats, other: Floats) -> Floats:
    """Intersection over union of boxes shaped (..., 4), which broadcast. It is 0 for a missing box."""
    (x, y, w, h), (left, top, width, height) = np.moveaxis(one, -1, 0), np.moveaxis(other, -1, 0)
    across = np.maximum(np.minimum(x + w, left + width) - np.maximum(x, left), 0)
    down = np.maximum(np.minimum(y + h, top + height) - np.maximum(y, top), 0)
    shared = across * down
    union = w * h + width * height - shared
    return np.asarray(np.divide(shared, union, out=np.zeros_like(shared), where=union > 0))


def duplicates(objects: pa.Table, others: pa.Table, least: float = SAME_BOX) -> Mask:
    """Which objects have about the box of one of `others` in their image."""
    found = np.zeros(len(objects), dtype=bool)
    found[overlapping(objects, others, least)[0]] = True
    return found


def overlapping(objects: pa.Table, others: pa.Table, least: float) -> tuple[Rows, Rows, Floats]:
    """The pairs of one image whose IoU is at least `least`: their rows in each table, and that IoU."""
    found: list[tuple[Rows, Rows, Floats]] = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
    if len(objects) and len(others):
        boxes, other_boxes = boxes_of(objects), boxes_of(others)
        images, other_images = codes(objects["image_id"], others["image_id"])
        for rows, other_rows in _candidates(boxes, other_boxes, images, other_images, least):
            overlap = iou(boxes.take(rows, axis=0), other_boxes.take(other_rows, axis=0))
            is_close = overlap >= least
            found.append((rows[is_close], other_rows[is_close], overlap[is_close]))
    rows, other_rows, overlap = map(np.concatenate, zip(*found, strict=True))
    return rows, other_rows, overlap


def _candidates(
    boxes: Floats, other_boxes: Floats, images: Rows, other_images: Rows, least: float
) -> Iterator[tuple[Rows, Rows]]:
    order = np.argsort(other_images, kind="stable")
    starts, stops = (np.searchsorted(other_images[order], images, side) for side in ("left", "right"))
    is_crowded = stops - starts > _CROWDED
    counts = np.where(is_crowded, 0, stops - starts)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // PAIRS_PER_BLOCK)) + 1
    for block in np.split(np.arange(len(images)), cuts):
        rows = np.repeat(block, counts[block])
        offsets = np.arange(len(rows)) - np.repeat(np.cumsum(counts[block]) - counts[block], counts[block])
        yield rows, order[starts[rows] + offsets]
    crowded = np.flatnonzero(is_crowded & np.isfinite(boxes).all(axis=1))
    crowded = crowded[np.argsort(starts[crowded], kind="stable")]
    for rows in filter(len, np.split(crowded, np.flatnonzero(np.diff(starts[crowded])) + 1)):
        other_rows = order[starts[rows[0]] : stops[rows[0]]]
        other_rows = other_rows[np.isfinite(other_boxes[other_rows]).all(axis=1)]
        for near, other_near in _near(boxes[rows], other_boxes[other_rows], least):
            yield rows[near], other_rows[other_near]


def _near(boxes: Floats, others: Floats, least: float) -> Iterator[tuple[Rows, Rows]]:
    """At an IoU of t or more, none of x, y, w and h differs by more than (1 - t) / t of the box's longer side."""
    from scipy.spatial import KDTree

    tree, reach = KDTree(others), np.abs(boxes[:, 2:]).max(axis=1) * ((1 - least) / least + 1e-9)
    for start in range(0, len(boxes), _CROWDED):
        block = slice(start, start + _CROWDED)
        found = tree.query_ball_point(boxes[block], reach[block], p=np.inf, return_sorted=False)
        yield start + np.repeat(np.arange(len(found)), list(map(len, found))), np.fromiter(chain(*found), np.intp)
