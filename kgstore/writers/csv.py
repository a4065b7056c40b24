"""CSV: a row per label."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column
from kgstore.writers.labelling import Labelling
from kgstore.writers.text import as_bytes, as_text, joined

_FORMULA = r"^[\t\r\n]|^[\s\pZ]*[-=+@\x{ff0d}\x{ff1d}\x{ff0b}\x{ff20}]"  # with the full-width forms
_NEGATIVE_NUMBER = r"^-\d+(\.\d+)?$"
_SEPARATOR = r'[",;\t\r\n]'


def write(labelling: Labelling) -> Iterator[bytes]:
    names, schema = labelling.one_kind()
    yield ",".join(schema.names).encode() + b"\n"
    for block in labelling.rows(names):
        yield lines_of(block)


def lines_of(table: pa.Table | pa.RecordBatch) -> bytes:
    """A table's rows, in which no text can run as a spreadsheet formula."""
    return as_bytes(joined(pc.binary_join_element_wise(*map(_cells, table.columns), ","), "\n"))


def _cells(column: Column) -> Column:
    if column.type != pa.string():
        return as_text(column)
    if not pc.any(pc.match_substring_regex(column, f"{_FORMULA}|{_SEPARATOR}")).as_py():
        return column
    would_run = pc.and_not(*(pc.match_substring_regex(column, pattern) for pattern in (_FORMULA, _NEGATIVE_NUMBER)))
    column = pc.if_else(would_run, joined("'", column), column)
    quoted = joined('"', pc.replace_substring(column, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(column, _SEPARATOR), quoted, column)
