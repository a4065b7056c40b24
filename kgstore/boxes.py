"""Overlap between two sets of boxes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from kgstore.comparing import codes
from kgstore.graph import Floats, Mask, Rows
from kgstore.scenes import BOX_COLUMNS

SAME_THING = 0.5  # the overlap from which two boxes count as one detection
PAIRS_PER_BLOCK = 1 << 16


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


def duplicates(objects: pa.Table, others: pa.Table) -> Mask:
    """Which objects show the same thing as one of `others` in their image."""
    found = np.zeros(len(objects), dtype=bool)
    boxes, other_boxes = boxes_of(objects), boxes_of(others)
    for rows, other_rows in _pairs_by_image(*codes(objects["image_id"], others["image_id"])):
        found[rows[iou(boxes.take(rows, axis=0), other_boxes.take(other_rows, axis=0)) >= SAME_THING]] = True
    return found


def _pairs_by_image(images: Rows, other_images: Rows) -> Iterator[tuple[Rows, Rows]]:
    order = np.argsort(other_images, kind="stable")
    starts, stops = (np.searchsorted(other_images[order], images, side) for side in ("left", "right"))
    counts = stops - starts
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // PAIRS_PER_BLOCK)) + 1
    for block in np.split(np.arange(len(images)), cuts):
        rows = np.repeat(block, counts[block])
        offsets = np.arange(len(rows)) - np.repeat(np.cumsum(counts[block]) - counts[block], counts[block])
        yield rows, order[starts[rows] + offsets]
