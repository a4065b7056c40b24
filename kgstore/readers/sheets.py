"""CSV and Parquet files as tables with tidy column names."""

import csv
import re
from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.readers.source import ALWAYS_EXPANDED, HEAD, MAX_EXPANSION, File

SUFFIXES = (".csv", ".tsv", ".parquet")
DELIMITERS = ",;\t|"
MAX_ROW = 4 << 20


class Header(NamedTuple):
    names: list[str]
    delimiter: str = ""
    line: int = 0


def find_header(file: File, required: Collection[str]) -> Header | None:
    """The first row that names the required columns. Titles and blank rows may lie above it."""
    if file.name.endswith(".parquet"):
        import pyarrow.parquet as pq

        try:
            names = [_tidy(name) for name in pq.read_schema(file.path()).names]
        except (pa.ArrowException, OSError) as error:
            file.require_content()
            raise file.error(f"not a readable Parquet file ({error})") from error
        return Header(names) if set(required) <= set(names) else None
    with file.open() as stream:
        lines = stream.read(HEAD).splitlines()
    for number, line in enumerate(lines[:100], 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line.decode("utf-8-sig", "replace")], delimiter=delimiter, skipinitialspace=True))
            names = [_tidy(cell) for cell in cells]
            if set(required) <= set(names):
                return Header(names, delimiter, number)
    return None


def read_sheet(file: File, header: Header, wanted: Collection[str]) -> pa.Table:
    """The wanted columns that the file has. Text is trimmed, empty cells are null, and empty rows are dropped."""
    names = [name for name in header.names if name in wanted]
    if len(set(names)) < len(names):
        raise file.error(f"there are two columns named {max(names, key=names.count)!r}")
    places = [header.names.index(name) for name in names]
    try:
        sheet = _read_csv(file, header, places) if header.delimiter else _read_parquet(file, places)
    except (pa.ArrowException, OSError) as error:
        raise file.error("the text is not UTF-8; save it as UTF-8" if "UTF8" in str(error) else error) from error
    sheet = pa.table([_trimmed(column) if header.delimiter else column for column in sheet.columns], names)
    if all(column.null_count for column in sheet.columns):
        is_filled = pa.repeat(False, len(sheet))
        for column in sheet.columns:
            is_filled = pc.or_(is_filled, column.is_valid())
        sheet = sheet.filter(is_filled)
    return sheet


def _read_csv(file: File, header: Header, places: list[int]) -> pa.Table:
    import pyarrow.csv

    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f'{DELIMITERS} "'):
            return "skip"
        ragged.append(f"row {row.number} has {row.actual_columns} cells, and the header {row.expected_columns}")
        return "error"

    keys = [str(place) for place in range(len(header.names))]
    with file.open() as stream:
        start = stream.read(HEAD)
    if len(start) < HEAD and not b"".join(start.splitlines()[header.line :]).strip():
        return pa.table({keys[place]: pa.array([], pa.string()) for place in places})  # Arrow refuses a lone header
    try:
        return pyarrow.csv.read_csv(
            file.path(),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=MAX_ROW, skip_rows=header.line, column_names=keys),
            pyarrow.csv.ParseOptions(header.delimiter, newlines_in_values=True, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(
                include_columns=[keys[place] for place in places], column_types=dict.fromkeys(keys, pa.string())
            ),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            raise file.error(f"{ragged[0]}; is the file cut off, or a {header.delimiter!r} not quoted?") from error
        if "straddl" in str(error):
            raise file.error(f"a row is longer than the limit of {MAX_ROW >> 20} MB; is a quote not closed?") from error
        raise


def _read_parquet(file: File, places: list[int]) -> pa.Table:
    import pyarrow.parquet as pq

    limit = max(ALWAYS_EXPANDED, MAX_EXPANSION * file.path().stat().st_size)
    with pq.ParquetFile(file.path()) as content:
        names = [content.schema_arrow.names[place] for place in places]
        batches, size = [], 0
        for batch in content.iter_batches(batch_size=1 << 14, columns=names):
            batches.append(batch)
            if (size := size + batch.nbytes) > limit:
                raise file.error(f"the table expands past the limit of {MAX_EXPANSION} times the file's size")
        return pa.Table.from_batches(batches) if batches else content.schema_arrow.empty_table().select(names)


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _tidy(name: str) -> str:
    """`Object ID` and `objectId` are `object_id`."""
    return re.sub(r"[\s_-]*id$", "_id", name.strip().lower()) if len(name.strip()) > 2 else name.strip().lower()
