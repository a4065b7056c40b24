"""Building text and JSON a column at a time. Null stands for a value that is to be left out."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column
from kgstore.graph import Rows


def joined(*parts: Column | str) -> Column:
    return pc.binary_join_element_wise(*parts, "")


def as_text(column: Column) -> Column:
    """A number becomes the shortest text that reads back as it."""
    return column.cast(pa.string())


def as_bytes(texts: Column, separator: str = "") -> bytes:
    if pa.types.is_large_binary(texts.type):
        return separator.encode().join(texts.to_pylist())
    return bytes(grouped(texts, np.zeros(len(texts), np.int32), 1, separator)[0].as_buffer())


def grouped(texts: Column, owners: Rows, count: int, separator: str = ",") -> pa.Array:
    """The texts of each of `count` owners, joined. `owners` is sorted."""
    starts = np.searchsorted(owners, np.arange(count + 1)).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(starts, _combined(texts)), separator)


def json_values(column: Column) -> Column:
    """The JSON of each number, text or list of texts."""
    if pa.types.is_list(column.type):
        owners = np.asarray(pc.list_parent_indices(column))
        return json_arrays(json_values(pc.list_flatten(column)), owners, len(column))
    if column.type != pa.string():
        return as_text(column)
    plain = joined('"', column, '"')
    is_special = _combined(pc.match_substring_regex(column, r'["\\\x00-\x1f]').fill_null(False))
    if not is_special.true_count:
        return plain
    escaped = [msgspec.json.encode(text) for text in column.filter(is_special).to_pylist()]
    return pc.replace_with_mask(_combined(plain), is_special, pa.array(escaped, pa.string()))


def json_arrays(values: Column, owners: Rows, count: int) -> Column:
    return joined("[", grouped(values, owners, count), "]")


def json_objects(members: Mapping[str, Column]) -> Column:
    """A JSON object for each row, from a column of JSON values for each key."""
    texts = [joined(f',"{key}":', values).fill_null("") for key, values in members.items()]
    return joined(pc.binary_replace_slice(joined(*texts), 0, 1, "{"), "}")  # in place of the first comma


def json_rows(table: pa.Table | pa.RecordBatch) -> Column:
    return json_objects({name: json_values(table[name]) for name in table.column_names})


def enclosed(opening: bytes, blocks: Iterable[Column], closing: bytes) -> Iterator[bytes]:
    """The members of one long array or object, a line each."""
    yield opening
    for number, block in enumerate(filter(len, blocks)):
        yield b",\n" if number else b"\n"
        yield as_bytes(block, ",\n")
    yield b"\n" + closing


def unless(texts: Column, empty: str) -> Column:
    return pc.if_else(pc.equal(texts, empty), None, texts)


def _combined(column: Column) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
