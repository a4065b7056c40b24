"""CSV and Parquet files as tables with tidy column names."""

import csv
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.readers.source import HEAD, MAX_EXPANSION, File, expansion_limit

SUFFIXES = (".csv", ".tsv", ".parquet")
DELIMITERS = ",;\t|"
MAX_ROW = 4 << 20
R_MISSING = "NA"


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


def read_sheet(file: File, header: Header, wanted: Collection[str], optional: Collection[str] = ()) -> pa.Table:
    """The wanted columns that the file has. Text is trimmed, empty cells are null, and empty rows are dropped.

    In an `optional` column, R's unquoted NA is null too, and a row may end before it.
    """
    names = [name for name in header.names if name in wanted]
    if len(set(names)) < len(names):
        raise file.error(f"there are two columns named {max(names, key=names.count)!r}")
    places = [header.names.index(name) for name in names]
    try:
        sheet = _read_csv(file, header, places, optional) if header.delimiter else _read_parquet(file, places)
    except UnicodeDecodeError as error:
        raise file.error("the text is not UTF-8; save the file as UTF-8") from error
    except (pa.ArrowException, OSError) as error:
        raise file.error(error) from error
    sheet = pa.table([_trimmed(column) if header.delimiter else column for column in sheet.columns], names)
    if all(column.null_count for column in sheet.columns):
        is_filled = pa.repeat(False, len(sheet))
        for column in sheet.columns:
            is_filled = pc.or_(is_filled, column.is_valid())
        sheet = sheet.filter(is_filled)
    return sheet


def _read_csv(file: File, header: Header, places: list[int], optional: Collection[str]) -> pa.Table:
    import pyarrow.csv

    keys = [str(place) for place in range(len(header.names))]
    wanted = [keys[place] for place in places]
    with file.open() as stream:
        start = stream.read(HEAD)
    if len(start) < HEAD and not b"".join(start.splitlines()[header.line :]).strip():
        return pa.table({key: pa.array([], pa.string()) for key in wanted})  # Arrow refuses a lone header
    ragged = _RaggedRows(header, optional)
    cells = pyarrow.csv.ConvertOptions(
        include_columns=[*wanted, keys[-1]],
        column_types=dict.fromkeys(keys, pa.string()),
        null_values=[R_MISSING],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )

    def parsed(source: Path | pa.BufferReader, skip_rows: int) -> pa.Table:
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=MAX_ROW, skip_rows=skip_rows, column_names=keys, encoding="utf-8-sig"
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=header.delimiter, newlines_in_values=True, invalid_row_handler=ragged.handle
        )
        return pyarrow.csv.read_csv(source, reading, parsing, cells)

    try:
        sheet = parsed(file.path(), header.line)
        if ragged.padded:
            ragged.refuse_cut_off(file, len(sheet))
            short = parsed(pa.BufferReader("\n".join(ragged.padded).encode()), 0)
            order = np.insert(np.arange(len(sheet)), ragged.before, len(sheet) + np.arange(len(short)))
            sheet = pa.concat_tables([sheet, short]).take(order)
    except pa.ArrowInvalid as error:
        if ragged.fault:
            raise file.error(f"{ragged.fault}; is the file cut off, or a {header.delimiter!r} not quoted?") from error
        if "straddl" in str(error):
            raise file.error(f"a row is longer than the limit of {MAX_ROW >> 20} MB; is a quote not closed?") from error
        raise
    _refuse_open_quote(file, sheet.columns[-1])
    columns = zip(places, sheet.columns, strict=False)
    return pa.table({keys[at]: c if header.names[at] in optional else c.fill_null(R_MISSING) for at, c in columns})


class _RaggedRows:
    """Arrow can only skip or refuse a short row, so those that lack only optional cells are kept to be read again."""

    def __init__(self, header: Header, optional: Collection[str]) -> None:
        self.padded: list[str] = []
        self.before: list[int] = []  # for each, how many whole rows precede it
        self.fault = self._last = ""
        self._header, self._skipped = header, header.line
        self._fewest = max((at for at, name in enumerate(header.names, 1) if name and name not in optional), default=0)

    def handle(self, row: "pa.csv.InvalidRow") -> str:
        self._skipped += 1
        if not row.text.strip(f'{DELIMITERS} "'):
            return "skip"
        self._last = f"row {row.number} has {row.actual_columns} cells, and the header {row.expected_columns}"
        if not self._fewest <= row.actual_columns < row.expected_columns or row.text.count('"') % 2:
            self.fault = self._last
            return "error"
        self.padded.append(row.text + self._header.delimiter * (row.expected_columns - row.actual_columns))
        self.before.append(row.number - self._skipped)
        return "skip"

    def refuse_cut_off(self, file: File, whole_rows: int) -> None:
        """A short row at the very end, with no line break after it, is what a cut leaves."""
        if self.before[-1] == whole_rows and not _tail(file).endswith((b"\n", b"\r")):
            raise file.error(f"{self._last}; is the file cut off? If not, end that row with a line break")


def _refuse_open_quote(file: File, last_column: pa.ChunkedArray) -> None:
    """Arrow lets a quote that is never closed swallow the rest of the file."""
    cell = last_column[-1].as_py() if len(last_column) else None
    if cell and "\n" in cell and not _tail(file).rstrip().endswith(b'"'):
        raise file.error(f"the quote before {cell[:20]!r} is not closed; is the file cut off?")


def _tail(file: File) -> bytes:
    with file.path().open("rb") as stream:
        stream.seek(max(0, file.path().stat().st_size - HEAD))
        return stream.read()


def _read_parquet(file: File, places: list[int]) -> pa.Table:
    """Text is first read as dictionaries, so that its full size is known before it takes any room."""
    import pyarrow.parquet as pq

    limit = expansion_limit(file.path().stat().st_size)
    too_large = file.error(f"the table expands past the limit of {MAX_EXPANSION} times the file's size")
    about = pq.read_metadata(file.path())
    groups = map(about.row_group, range(about.num_row_groups))
    chunks = [group.column(column) for group in groups for column in range(about.num_columns)]
    if sum(chunk.total_uncompressed_size + 8 * chunk.num_values for chunk in chunks) > limit:
        raise too_large
    with pq.ParquetFile(file.path(), read_dictionary={chunk.path_in_schema for chunk in chunks}) as content:
        names = [content.schema_arrow.names[place] for place in places]
        parts = [content.read_row_group(group, names) for group in range(about.num_row_groups)]
        sheet = pa.concat_tables(parts) if parts else content.schema_arrow.empty_table().select(names)
    if sum(_text_size(chunk) for column in sheet.columns for chunk in column.chunks) > limit:
        raise too_large
    return sheet


def _text_size(values: pa.Array) -> int:
    if isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _text_size(values.flatten())
    if not isinstance(values, pa.DictionaryArray):
        return 0
    return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _tidy(name: str) -> str:
    """`Object ID` and `objectId` are `object_id`, and `Image Width` is `image_width`."""
    name = name.strip().lower()
    return re.sub(r"(?<=\w)[\s_-]*(id|width|height)$", r"_\1", name, count=1)
