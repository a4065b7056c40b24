"""Helpers for Arrow tables: masks, integer codes, look-ups and differences between rows."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.graph import Mask, Rows, positions

Column: TypeAlias = pa.Array | pa.ChunkedArray

_BLOCK = 1 << 13
_MARGIN = 256  # more than the objects of most images


def mask(condition: Column) -> Mask:
    """A boolean column as a NumPy array, with null as false."""
    return np.asarray(condition.fill_null(False), dtype=bool)


def among(values: Column, others: Column) -> Mask:
    if not len(values) or not len(others):  # Arrow would hash one side all the same
        return np.zeros(len(values), dtype=bool)
    return mask(pc.is_in(values, value_set=others))


def codes(*columns: Column) -> list[Rows]:
    """The values of text columns as integers, numbered in order of first appearance. Null is -1."""
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    encoded = pa.chunked_array(chunks, pa.string()).dictionary_encode()
    numbers = pa.chunked_array([chunk.indices for chunk in encoded.chunks], pa.int32()).fill_null(-1)
    return np.split(np.asarray(numbers), np.cumsum([len(column) for column in columns[:-1]], dtype=np.intp))


def nearby_positions(ids: Column, distinct: Column) -> Rows:
    """As `positions`, and about twice as fast where the ids come in about the order of `distinct`.

    Each block is first sought between its own start and the next block's, in a hash table that fits the cache.
    """
    found = np.full(len(ids), -1, np.int32)
    starts = range(0, len(ids), _BLOCK)
    firsts = positions(pa.array([ids[start].as_py() for start in starts], pa.string()), distinct).tolist()
    for start, first, last in zip(starts, firsts, [*firsts[1:], len(distinct)], strict=False):
        if 0 <= first <= last + _MARGIN and last - first < 16 * _BLOCK:
            low = max(first - _MARGIN, 0)
            near = np.asarray(pc.index_in(ids[start : start + _BLOCK], distinct[low : last + _MARGIN]).fill_null(-1))
            found[start : start + _BLOCK] = np.where(near < 0, near, near + low)
    if (is_far := found < 0).any():
        found[is_far] = positions(ids.filter(is_far), distinct)
    return found


def is_first(keys: Rows) -> Mask:
    """Which keys have not appeared before."""
    ordered = np.sort(keys)
    if not np.any(ordered[1:] == ordered[:-1]):  # the usual case, and far quicker to establish
        return np.ones(len(keys), dtype=bool)
    first = np.zeros(len(keys), dtype=bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def edge_keys(subjects: Rows, relations: Rows, targets: Rows) -> Rows:
    """One integer for each distinct triple of codes."""
    ends = subjects.astype(np.int64) * (int(targets.max(initial=0)) + 1) + targets
    return np.asarray(ends * (int(relations.max(initial=0)) + 1) + relations)


def differences(left: pa.Table, right: pa.Table) -> Iterator[tuple[str, Mask]]:
    """For each column of two aligned tables, the rows in which they differ."""
    for name in left.column_names:
        one, other = left[name], right[name]
        if pa.types.is_list(one.type):
            one, other = pc.binary_join(one, "\x1f"), pc.binary_join(other, "\x1f")
        yield name, mask(pc.not_equal(one, other)) | (mask(one.is_null()) != mask(other.is_null()))


def differs(left: pa.Table, right: pa.Table) -> Mask:
    return np.asarray(np.any([rows for _, rows in differences(left, right)], axis=0))


def describe_difference(left: pa.Table, right: pa.Table, row: int) -> str:
    """The first column in which a row differs, such as "name 'car' and 'bus'"."""
    name = next(name for name, rows in differences(left.slice(row, 1), right.slice(row, 1)) if rows[0])
    return f"{name} {left[name][row].as_py()!r:.80} and {right[name][row].as_py()!r:.80}"


def with_columns(table: pa.Table, **columns: Column) -> pa.Table:
    for name, column in columns.items():
        table = table.set_column(table.schema.get_field_index(name), name, column)
    return table


def kept(table: pa.Table, keep: Mask) -> pa.Table:
    """A filter that copies nothing when every row stays."""
    return table if keep.all() else table.filter(keep)
