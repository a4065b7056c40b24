"""From decoded values to Arrow columns and tables."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.graph import Rows
from kgstore.scenes import BOX_COLUMNS, IMAGES, Scenes

ROWS_PER_CHUNK = 1 << 17


def as_id(value: object) -> str | None:
    """7, 7.0 and "7" are one id."""
    if value is None:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def id_column(values: Sequence[object]) -> pa.Array:
    try:
        if values and type(values[0]) is int:
            return pa.array(values).cast(pa.int64()).cast(pa.string())
        return pa.array(values, pa.string())
    except (pa.ArrowException, OverflowError):  # mixed kinds
        return pa.array(map(as_id, values), pa.string())


def repeated(column: pa.Array, counts: Iterable[int]) -> pa.Array:
    """Each value as many times as its count says."""
    return column.take(np.repeat(np.arange(len(column)), np.fromiter(counts, np.intp, len(column))))


def joined(*parts: pa.Array | pa.ChunkedArray | str, separator: str = ":") -> pa.Array:
    """Columns of any type, written side by side as one text."""
    texts = (part if isinstance(part, str) else part.cast(pa.string()) for part in parts)
    return pc.binary_join_element_wise(*texts, separator)


def box_columns(boxes: Any) -> dict[str, pa.Array]:
    """The columns of an (objects, 4) array of x, y, w, h."""
    values = np.asarray(boxes, dtype=np.float64).reshape(-1, 4)
    return {name: pa.array(values[:, index]) for index, name in enumerate(BOX_COLUMNS)}


def table(schema: pa.Schema, **columns: Any) -> pa.Table:
    """A table of lists or arrays, in which the columns that are not given are null."""
    rows = len(next(iter(columns.values())))
    given = (columns.get(field.name) for field in schema)
    return pa.Table.from_arrays(
        [pa.nulls(rows, field.type) if column is None else column for field, column in zip(schema, given, strict=True)],
        schema=schema,
    )


def image_table(ids: pa.Array, records: Sequence[Any], files: Any) -> pa.Table:
    """The images of records that have a `width` and a `height`."""
    return table(IMAGES, id=ids, width=[r.width for r in records], height=[r.height for r in records], file=files)


def stacked(parts: Iterable[Scenes]) -> Scenes:
    """Concatenate batches. Small ones are combined as they come, since Arrow has a cost for each chunk."""
    done: list[Scenes] = []
    waiting: list[Scenes] = []
    rows = 0
    for part in parts:
        waiting.append(part)
        rows += len(part.objects) + len(part.edges)
        if rows > ROWS_PER_CHUNK:
            done.append(Scenes(*(whole.combine_chunks() for whole in _concatenated(waiting))))
            waiting, rows = [], 0
    return Scenes(*_concatenated(done + waiting)) if done or waiting else Scenes.empty()


def _concatenated(parts: list[Scenes]) -> list[pa.Table]:
    kinds = zip(*((part.images, part.objects, part.edges) for part in parts), strict=True)
    return [pa.concat_tables(tables, promote_options="default") for tables in kinds]


def numbers_within(counts: Sequence[int] | Rows) -> pa.Array:
    """0, 1, 2 and so on within each group, for groups of these sizes."""
    sizes = np.asarray(counts, np.intp)
    return pa.array(np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes))


def first_failure(column: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> int:
    """The row at which a cast fails, which Arrow does not tell."""

    def fails_by(row: int) -> bool:
        try:
            column[: row + 1].cast(kind)
        except pa.ArrowInvalid:
            return True
        return False

    return bisect_left(range(len(column)), True, key=fails_by)
