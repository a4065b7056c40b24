"""Plain tables, as CSV or Parquet: one of objects, one of relations, or both."""

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import mask
from kgstore.errors import InputError
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.cells import cast_column, ids_in, numbers_in, place_of, texts_in
from kgstore.readers.columns import stacked, table
from kgstore.readers.sheets import SUFFIXES, Header, find_header, read_sheet
from kgstore.readers.source import File, Source
from kgstore.scenes import BOX_COLUMNS, EDGES, IMAGES, OBJECTS, Scenes
from kgstore.source_records import split_records
from kgstore.splits import combined, split_named

FORMAT = "tables"
OBJECT_KEYS = ("object_id", "image_id")
IMAGE_COLUMNS = {"width": "image_width", "height": "image_height", "file": "file"}
OPTIONAL_COLUMNS = ("name", "attributes", "split", *IMAGE_COLUMNS.values())
NAME_COLUMNS = ("name", "label", "class", "class_name", "category")
FILE_COLUMNS = ("file", "file_name", "filename")
SCORE_COLUMNS = ("probability", "score", "confidence", "conf")
CORNER_LAYOUTS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x_min", "y_min", "x_max", "y_max"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
)
BOX_LAYOUTS = (
    BOX_COLUMNS,
    *CORNER_LAYOUTS,
    *((*corner, "width", "height") for corner in (("x", "y"), ("xmin", "ymin"), ("left", "top"))),
)
"""The first that a header has is read. Beside corners, `width` and `height` are often the image's."""


def recognise(source: Source) -> list[File]:
    files = [file for file in source.ending(*SUFFIXES) if source.is_file or _is_data(file)]
    if source.is_file and files and files[0].stem.lower() == "objects":
        beside = (source.beside(files[0], f"relations{suffix}") for suffix in SUFFIXES)
        files += [file for file in beside if file and _is_data(file)]
    return files


def read(files: list[File], context: ReadContext) -> RawDataset:
    scenes = stacked(_read_file(file, context) for file in files)
    images = _images(scenes.objects["image_id"].unique(), scenes.images, context.source)
    records = split_records(FORMAT, images["id"], _splits(images["id"], scenes.images, context))
    return RawDataset(Scenes(images, scenes.objects, scenes.edges), records=records)


def _splits(ids: pa.ChunkedArray, said: pa.Table, context: ReadContext) -> list[str | None]:
    if "split" not in said.column_names:
        return []
    rows = said.select(["id", "split"]).drop_null().group_by("id", use_threads=False).aggregate([("split", "distinct")])
    if others := [word for word in said["split"].drop_null().unique().to_pylist() if not split_named(word)]:
        context.notes.append(f"A split is train, val or test, so these were not read: {', '.join(others[:5])}.")
    words = rows["split_distinct"].take(pc.index_in(ids, value_set=rows["id"])).to_pylist()
    return [combined(map(split_named, each or ())) for each in words]


def _is_data(file: File) -> bool:
    """Whether a table holds annotations, and not labels that lacq exported, which have a `probability`."""
    header = find_header(file, ["object_id"])
    if file.stem.lower() in ("objects", "relations"):
        return header is None or not _is_export(header)
    return header is not None and "probability" not in header.names


def _is_export(header: Header) -> bool:
    return {"probability", "source"} <= set(header.names)


def _read_file(file: File, context: ReadContext) -> Scenes:
    context.progress(f"Reading {file.place}", 0, None)
    file.require_content()
    if (header := find_header(file, ["object_id"])) and _is_export(header) and "x" not in header.names:
        raise file.error("these are labels that lacq exported, not a dataset; `lacq correct` records edits to them")
    if header := find_header(file, EDGES.names):
        sheet = _read(file, header, {name: name for name in EDGES.names}, context)
        ends = {name: ids_in(file, sheet, name) for name in ("subject_id", "object_id")}
        edges = table(EDGES, relation=texts_in(file, sheet, "relation"), **ends)
        return Scenes(IMAGES.empty_table(), OBJECTS.empty_table(), edges)
    if header := find_header(file, OBJECT_KEYS):
        sheet = _read(file, header, _object_columns(header.names), context)
        objects = _objects(file, sheet)
        return Scenes(_image_columns(file, sheet, objects["image_id"]), objects, EDGES.empty_table())
    raise file.error(
        f"no header has {' and '.join(OBJECT_KEYS)} (for objects), or {', '.join(EDGES.names)} (for relations)"
    )


def _object_columns(names: list[str]) -> dict[str, str]:
    """What each column that is read stands for. Beside a score, a label is a detector's guess and not a name."""
    columns = {name: name for name in (*OBJECT_KEYS, *OPTIONAL_COLUMNS)}
    for spellings in (NAME_COLUMNS if set(SCORE_COLUMNS).isdisjoint(names) else ("name",), FILE_COLUMNS):
        if given := next((name for name in spellings if name in names), None):
            columns[given] = spellings[0]
    return columns | {name: name for name in _box_layout(names)}


def _box_layout(names: list[str]) -> tuple[str, ...]:
    return next((layout for layout in BOX_LAYOUTS if set(layout) <= set(names)), BOX_COLUMNS)


def _read(file: File, header: Header, wanted: dict[str, str], context: ReadContext) -> pa.Table:
    if unread := [name for name in header.names if name and name not in wanted]:
        context.notes.append(f"Columns of {file.place} that were not read: {', '.join(unread)}.")
    optional = [name for name in header.names if name not in wanted or wanted[name] in OPTIONAL_COLUMNS]
    sheet = read_sheet(file, header, wanted, optional)
    return sheet.rename_columns([wanted[name] for name in sheet.column_names])


def _objects(file: File, sheet: pa.Table) -> pa.Table:
    given = set(sheet.column_names)
    sides = [name for name in _box_layout(sheet.column_names) if name in given]
    if 0 < len(sides) < len(BOX_COLUMNS):
        raise file.error(f"a box needs the columns x, y, w and h, but there is only {', '.join(sides)}")
    ids, image_ids = (ids_in(file, sheet, name) for name in OBJECT_KEYS)
    for name, column in zip(OBJECT_KEYS, (ids, image_ids), strict=True):
        if column.null_count:
            raise file.error(f"{place_of(sheet, int(mask(column.is_null()).argmax()))} has no {name}")
    box = dict(zip(BOX_COLUMNS, numbers_in(file, sheet, sides), strict=False))
    if tuple(sides) in CORNER_LAYOUTS:
        box |= {"w": pc.subtract(box["w"], box["x"]), "h": pc.subtract(box["h"], box["y"])}
    return table(
        OBJECTS,
        id=ids,
        image_id=image_ids,
        name=texts_in(file, sheet, "name") if "name" in given else None,
        attributes=_attributes(file, sheet) if "attributes" in given else None,
        **box,
    )


def _image_columns(file: File, sheet: pa.Table, image_ids: pa.ChunkedArray) -> pa.Table:
    """What each object's row says of its image."""
    said = {
        key: texts_in(file, sheet, name) if key == "file" else _pixels(file, sheet, name)
        for key, name in IMAGE_COLUMNS.items()
        if name in sheet.column_names
    }
    if "split" in sheet.column_names:
        return table(IMAGES, id=image_ids, **said).append_column("split", texts_in(file, sheet, "split"))
    return table(IMAGES, id=image_ids, **said) if said else IMAGES.empty_table()


def _pixels(file: File, sheet: pa.Table, name: str) -> pa.ChunkedArray:
    """A column of image sizes. A value such as 1.920 has a thousands separator, and is refused."""
    texts = texts_in(file, sheet, name)
    if (row := pc.index(pc.match_substring_regex(texts, r"^\d\d?\.\d{3}$"), True).as_py()) >= 0:
        raise file.error(f"{place_of(sheet, row)}: {name} is {texts[row]}; save it without a thousands separator")
    return numbers_in(file, sheet, [name])[0]


def _images(ids: pa.Array, said: pa.Table, source: Source) -> pa.Table:
    """The images, each with the size and file that any of its rows gives. Rows that disagree are refused."""
    columns = {}
    for key, name in IMAGE_COLUMNS.items():
        given = said.select(["id", key]).drop_null()
        columns[key] = given[key].take(pc.index_in(ids, value_set=given["id"]))
        first = columns[key].take(pc.index_in(given["id"], value_set=ids))
        if (row := pc.index(pc.equal(given[key], first), False).as_py()) >= 0:
            image_id, one, other = (column[row].as_py() for column in (given["id"], first, given[key]))
            raise InputError(f"{source.path}: the {name} of image {image_id!r} is both {one!r} and {other!r}")
    return table(IMAGES, id=ids, **columns)


def _attributes(file: File, sheet: pa.Table) -> pa.ChunkedArray:
    """A list column, or text such as `red;parked`, `red, parked` or `["red", "parked"]`."""
    if pa.types.is_nested(sheet["attributes"].type):
        lists = cast_column(file, sheet, "attributes", sheet["attributes"], pa.list_(pa.string()))
        if pc.list_flatten(lists).null_count:
            raise file.error("a list of attributes holds a null")
        return lists
    cells = texts_in(file, sheet, "attributes")
    distinct = cells.unique().drop_null()
    lists = pa.array(map(_split, distinct.to_pylist()), pa.list_(pa.string()))
    return lists.take(pc.index_in(cells, value_set=distinct))


def _split(cell: str) -> list[str]:
    is_list = cell.startswith("[") and cell.endswith("]")
    separator = "," if is_list else next((mark for mark in ";|" if mark in cell), ",")
    words = (word.strip() for word in (cell[1:-1] if is_list else cell).split(separator))
    return [word.strip("'\"") if is_list else word for word in words if word]
