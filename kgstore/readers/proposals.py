"""A detector's boxes, which become unnamed objects."""

import numpy as np
import pyarrow as pa

from kgstore.boxes import SAME_BOX, boxes_of, overlapping
from kgstore.comparing import among, codes, is_first, kept, mask, with_columns
from kgstore.readers.base import ReadContext
from kgstore.readers.columns import joined

STEPS_PER_PIXEL = 10
_ROUNDED = 0.99  # the IoU of a box with itself after it has passed through another format


def as_proposals(boxes: pa.Table, others: pa.Table, context: ReadContext) -> pa.Table:
    """Objects for the boxes that `others` does not already have, whatever class the detector gave them.

    An id spells the image and the box, so that it is the same in any file and in any order.
    """
    steps = np.rint(np.nan_to_num(boxes_of(boxes), posinf=0, neginf=0).clip(-1e15, 1e15) * STEPS_PER_PIXEL)
    ids = joined(boxes["image_id"], joined(*map(pa.array, steps.astype(np.int64).T), separator="_"))
    first = is_first(*codes(ids))
    objects = kept(with_columns(boxes, id=ids, name=pa.nulls(len(boxes), pa.string())), first)
    rows, other_rows, overlap = overlapping(objects, others, SAME_BOX)
    is_named = mask(others["name"].is_valid())[other_rows]
    is_duplicate, is_repeat = np.zeros((2, len(objects)), dtype=bool)
    is_duplicate[rows[is_named]] = True
    is_repeat[rows[~is_named & (overlap >= _ROUNDED)]] = True
    if is_repeat.any():
        is_repeat &= ~is_duplicate & ~among(objects["id"], others["id"])
    context.left_out["proposals that repeat another's box"] += int((~first).sum() + is_repeat.sum())
    context.left_out["proposals that duplicate a named box"] += int(is_duplicate.sum())
    return kept(objects, ~is_duplicate & ~is_repeat)
