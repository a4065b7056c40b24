"""Recognising an object by its box, since files number their objects afresh."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.boxes import SAME_BOX, SAME_THING, boxes_of, overlapping
from kgstore.comparing import Column, among, codes, mask
from kgstore.graph import Mask, Rows

ROUNDING = 0.51  # pixels by which another format may shift an edge
PROPOSAL_ID = r":-?\d+_-?\d+_-?\d+_-?\d+$"


def is_proposal(objects: pa.Table) -> Mask:
    """Which objects came from a detector."""
    return mask(objects["name"].is_null()) & mask(pc.match_substring_regex(objects["id"], PROPOSAL_ID))


def successors(old: pa.Table, new: pa.Table) -> Rows:
    """For each old object, the row of the new one that shows the same thing, or -1. None is used twice."""
    rows, new_rows, overlap = overlapping(old, new, SAME_THING)
    is_same_name, is_same_id = (_agree(old, new, rows, new_rows, key) for key in ("name", "id"))
    order = np.lexsort((~is_same_id, ~is_same_name, -overlap))
    order = order[(is_same_name | (overlap >= SAME_BOX))[order]]
    return _one_to_one(rows[order], new_rows[order], len(old))


def repeats(objects: pa.Table, others: pa.Table) -> Rows:
    """For each named object, the row of the one in `others` with the same name and box, or -1."""
    rows, other_rows, _ = overlapping(objects, others, SAME_THING)
    difference = boxes_of(objects)[rows] - boxes_of(others)[other_rows]
    difference[:, 2:] += difference[:, :2]
    is_repeat = np.all(np.abs(difference) <= ROUNDING, axis=1) & _agree(objects, others, rows, other_rows, "name")
    is_repeat &= mask(objects["name"].is_valid())[rows]
    return _one_to_one(rows[is_repeat], other_rows[is_repeat], len(objects))


def stored_ids(new: pa.Table, stored: pa.Table, converted: Column) -> dict[str, str]:
    """The stored id of each new object that is already stored, under an id which `new` does not use.

    An object that is `converted` from another format may also be stored under its own id, with a more exact box.
    """
    others = stored.filter(among(stored["image_id"], new["image_id"]))
    unlisted = others.filter(~among(others["id"], new["id"])), new.filter(~among(new["id"], others["id"]))
    found = _repeated_ids(unlisted[1], unlisted[0])
    same = _repeated_ids(*(rows.filter(among(rows["id"], converted)) for rows in (new, others)))
    return found | {own: other for own, other in same.items() if own == other}


def _repeated_ids(objects: pa.Table, others: pa.Table) -> dict[str, str]:
    rows = repeats(objects, others)
    ids = objects["id"].filter(rows >= 0), others["id"].take(rows[rows >= 0])
    return dict(zip(*(column.to_pylist() for column in ids), strict=True))


def _agree(one: pa.Table, other: pa.Table, rows: Rows, other_rows: Rows, key: str) -> Mask:
    if not len(rows):
        return np.zeros(0, dtype=bool)
    values, other_values = codes(one[key], other[key])
    return np.asarray(values[rows] == other_values[other_rows])


def _one_to_one(rows: Rows, other_rows: Rows, count: int) -> Rows:
    """Greedy matching of pairs in their order: for each of `count` rows, its partner or -1."""
    partner, taken = [-1] * count, set()
    for row, other in zip(rows.tolist(), other_rows.tolist(), strict=True):
        if partner[row] < 0 and other not in taken:
            partner[row] = other
            taken.add(other)
    return np.array(partner, np.intp)
