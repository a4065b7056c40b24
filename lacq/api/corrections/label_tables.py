"""Reading a CSV or JSON Lines file of labels, as lacq wrote it or as a person or a spreadsheet left it."""

from unicodedata import normalize

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import mask
from kgstore.graph import Graph
from kgstore.readers.cells import ids_in, numbers_in, place_of, texts_in
from kgstore.readers.columns import id_column
from kgstore.readers.json_files import Id
from kgstore.readers.sheets import SUFFIXES, find_header, read_sheet
from kgstore.readers.source import File

MAX_LINES_BYTES = 1 << 30
CLASS_KEYS, RELATION_KEYS = ("object_id", "class"), ("subject_id", "relation", "object_id")
_REPLIES = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)


class _Line(msgspec.Struct):
    object_id: Id
    subject_id: Id | None = None
    name: str | None = msgspec.field(name="class", default=None)
    relation: str | None = None
    probability: float | None = None
    answer: str | bool | None = None


def is_label_file(file: File) -> bool:
    return file.name.endswith((*SUFFIXES, ".jsonl", ".ndjson")) or b'"object_id"' in file.head.partition(b"\n")[0][:80]


def read_labels(file: File, graph: Graph, classes: list[str]) -> pa.Table:
    """The columns `id`, `other_id`, `class`, `probability` and `answer`. Only an export's rows have a probability."""
    file.require_content()
    sheet = _json_lines(file) if file.head.startswith(b"{") else _sheet(file)
    for name, kind in {"subject_id": pa.string(), "probability": pa.float64(), "answer": pa.string()}.items():
        if name not in sheet.column_names:
            sheet = sheet.append_column(name, pa.nulls(len(sheet), kind))
    subjects, objects = (_unescaped(ids_in(file, sheet, key), graph.object_ids) for key in ("subject_id", "object_id"))
    (probabilities,) = numbers_in(file, sheet, ["probability"])
    said = pc.utf8_lower(texts_in(file, sheet, "answer"))
    answers = pa.array(_REPLIES.values()).take(pc.index_in(said, pa.array(_REPLIES.keys())))
    for faulty, cause in (
        (objects.is_null(), "has no object_id"),
        (pc.or_(pc.less(probabilities, 0), pc.greater(probabilities, 1)), "has a probability outside 0 to 1"),
        (pc.and_(said.is_valid(), answers.is_null()), "has an answer that is neither yes nor no"),
    ):
        if mask(faulty).any():
            raise file.error(f"{place_of(sheet, int(mask(faulty).argmax()))} {cause}")
    return pa.table(
        {
            "id": pc.coalesce(subjects, objects),
            "other_id": pc.if_else(subjects.is_valid(), objects, None),
            "class": _unescaped(texts_in(file, sheet, "class"), pa.array(classes, pa.string())),
            "probability": probabilities,
            "answer": answers,
        }
    )


def _sheet(file: File) -> pa.Table:
    header = find_header(file, CLASS_KEYS) or find_header(file, RELATION_KEYS)
    if header is None:
        raise file.error(f"no header has {' and '.join(CLASS_KEYS)}, or {', '.join(RELATION_KEYS)}")
    keys = CLASS_KEYS if "class" in header.names else RELATION_KEYS
    sheet = read_sheet(file, header, (*keys, "probability", "answer"), set(header.names).difference(keys))
    return sheet.rename_columns(["class" if name == "relation" else name for name in sheet.column_names])


def _json_lines(file: File) -> pa.Table:
    decoder, lines = msgspec.json.Decoder(_Line, strict=False), []
    for number, line in enumerate(file.text(MAX_LINES_BYTES).split("\n"), start=1):
        try:
            lines += [decoder.decode(line)] if line.strip() else []
        except (msgspec.DecodeError, RecursionError) as error:
            raise file.error(f"line {number:,}: {error}") from error
    return pa.table(
        {
            "subject_id": id_column([line.subject_id for line in lines]),
            "object_id": id_column([line.object_id for line in lines]),
            "class": pa.array([line.name or line.relation for line in lines], pa.string()),
            "probability": pa.array([line.probability for line in lines], pa.float64()),
            "answer": pa.array([None if line.answer is None else str(line.answer) for line in lines], pa.string()),
        }
    )


def _unescaped(cells: pa.ChunkedArray, real: pa.Array) -> pa.ChunkedArray:
    """An export puts an apostrophe before what a spreadsheet would run. Saving may trim a text, or decompose it."""
    if pc.all(pc.is_in(cells.drop_null(), real)).as_py() is not False:
        return cells
    bare, tidy = (
        pa.array([text and normalize("NFC", text.removeprefix("'").strip()) for text in texts.to_pylist()], pa.string())
        for texts in (cells, real)
    )
    return pc.if_else(pc.is_in(cells, real), cells, pc.coalesce(real.take(pc.index_in(bare, tidy)), cells))
