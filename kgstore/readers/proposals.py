"""A detector's boxes, which become unnamed objects."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.boxes import boxes_of, duplicates
from kgstore.comparing import Column, codes, is_first, kept, with_columns
from kgstore.readers.columns import joined
from kgstore.readers.draft import Reading

STEPS_PER_PIXEL = 10


def as_proposals(boxes: pa.Table, others: pa.Table, reading: Reading) -> pa.Table:
    """Objects for the boxes that no named object in `others` already covers.

    An id spells the image and the box, so that it is the same in any file and in any order.
    """
    steps = np.rint(np.nan_to_num(boxes_of(boxes), posinf=0, neginf=0).clip(-1e15, 1e15) * STEPS_PER_PIXEL)
    ids = joined(boxes["image_id"], joined(*map(pa.array, steps.astype(np.int64).T), separator="_"))
    first = is_first(*codes(ids))
    objects = kept(with_columns(boxes, id=ids, name=pa.nulls(len(boxes), pa.string())), first)
    is_duplicate = duplicates(objects, others.filter(others["name"].is_valid()))
    reading.left_out["proposals that repeat another's box"] += int((~first).sum())
    reading.left_out["proposals that duplicate a named box"] += int(is_duplicate.sum())
    return kept(objects, ~is_duplicate)


def matching_images(references: Column, images: pa.Table) -> Column:
    """Detectors refer to an image by its id, by its file's name, or by that name without the extension."""
    names = pc.replace_substring_regex(images["file"], r"^.*[/\\]", "")
    stems = pc.replace_substring_regex(names, r"\.\w+$", "")
    found = (pc.index_in(references, value_set=keys, skip_nulls=True) for keys in (images["id"], names, stems))
    return pc.coalesce(images["id"].take(pc.coalesce(*found)), references)
