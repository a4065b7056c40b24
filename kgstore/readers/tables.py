"""Plain tables, as CSV or Parquet: one of objects, one of relations, or both."""

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import mask
from kgstore.errors import InputError
from kgstore.readers.columns import first_failure, stacked, table
from kgstore.readers.draft import Draft, Reading
from kgstore.readers.sheets import SUFFIXES, Header, find_header, read_sheet
from kgstore.readers.source import File, Source
from kgstore.scenes import BOX_COLUMNS, EDGES, IMAGES, OBJECTS, Scenes

FORMAT = "tables"
OBJECT_KEYS = ("object_id", "image_id")
IMAGE_COLUMNS = {"width": "image_width", "height": "image_height", "file": "file"}
OBJECT_COLUMNS = (*OBJECT_KEYS, "name", *BOX_COLUMNS, "attributes", *IMAGE_COLUMNS.values())
MISSING_NUMBERS = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "-"])


def recognise(source: Source) -> list[File]:
    files = [file for file in source.ending(*SUFFIXES) if source.is_file or _is_data(file)]
    if source.is_file and files and files[0].stem.lower() == "objects":
        beside = (source.beside(files[0], f"relations{suffix}") for suffix in SUFFIXES)
        files += [file for file in beside if file and _is_data(file)]
    return files


def read(files: list[File], reading: Reading) -> Draft:
    scenes = stacked(_read_file(file, reading) for file in files)
    images = _images(scenes.objects["image_id"].unique(), scenes.images, reading.source)
    return Draft(Scenes(images, scenes.objects, scenes.edges))


def _is_data(file: File) -> bool:
    """lacq's own exports of labels have a `probability`, and a guess must not come back as a fact."""
    header = find_header(file, ["object_id"])
    if file.stem.lower() in ("objects", "relations"):
        return header is None or not {"probability", "source"} <= set(header.names)
    return header is not None and "probability" not in header.names


def _read_file(file: File, reading: Reading) -> Scenes:
    reading.progress(f"Reading {file.place}", 0, None)
    file.require_content()
    if header := find_header(file, EDGES.names):
        sheet = _read(file, header, tuple(EDGES.names), reading)
        ends = {name: _ids(file, sheet, name) for name in ("subject_id", "object_id")}
        edges = table(EDGES, relation=_texts(file, sheet, "relation"), **ends)
        return Scenes(IMAGES.empty_table(), OBJECTS.empty_table(), edges)
    if header := find_header(file, OBJECT_KEYS):
        sheet = _read(file, header, OBJECT_COLUMNS, reading)
        objects = _objects(file, sheet)
        return Scenes(_said_of_images(file, sheet, objects["image_id"]), objects, EDGES.empty_table())
    raise file.error(
        f"no header has {' and '.join(OBJECT_KEYS)} (for objects), or {', '.join(EDGES.names)} (for relations)"
    )


def _read(file: File, header: Header, wanted: tuple[str, ...], reading: Reading) -> pa.Table:
    if unread := [name for name in header.names if name and name not in wanted]:
        reading.notes.append(f"Columns of {file.place} that were not read: {', '.join(unread)}.")
    return read_sheet(file, header, wanted)


def _objects(file: File, sheet: pa.Table) -> pa.Table:
    given = set(sheet.column_names)
    sides = [name for name in BOX_COLUMNS if name in given]
    if 0 < len(sides) < len(BOX_COLUMNS):
        raise file.error(f"a box needs the columns x, y, w and h, but there is only {', '.join(sides)}")
    ids, image_ids = (_ids(file, sheet, name) for name in OBJECT_KEYS)
    for name, column in zip(OBJECT_KEYS, (ids, image_ids), strict=True):
        if column.null_count:
            raise file.error(f"{_place(sheet, int(mask(column.is_null()).argmax()))} has no {name}")
    return table(
        OBJECTS,
        id=ids,
        image_id=image_ids,
        name=_texts(file, sheet, "name") if "name" in given else None,
        attributes=_attributes(file, sheet) if "attributes" in given else None,
        **dict(zip(sides, _numbers(file, sheet, sides), strict=True)),
    )


def _said_of_images(file: File, sheet: pa.Table, image_ids: pa.ChunkedArray) -> pa.Table:
    """What each object's row says of its image."""
    said = {
        key: _texts(file, sheet, name) if key == "file" else _pixels(file, sheet, name)
        for key, name in IMAGE_COLUMNS.items()
        if name in sheet.column_names
    }
    return table(IMAGES, id=image_ids, **said) if said else IMAGES.empty_table()


def _pixels(file: File, sheet: pa.Table, name: str) -> pa.ChunkedArray:
    """No image is 1.920 pixels wide."""
    texts = _texts(file, sheet, name)
    if (row := pc.index(pc.match_substring_regex(texts, r"^\d\d?\.\d{3}$"), True).as_py()) >= 0:
        raise file.error(f"{_place(sheet, row)}: {name} is {texts[row]}; save it without a thousands separator")
    return _numbers(file, sheet, [name])[0]


def _images(ids: pa.Array, said: pa.Table, source: Source) -> pa.Table:
    """One row is enough to give an image's size or file, and no other may contradict it."""
    columns = {}
    for key, name in IMAGE_COLUMNS.items():
        given = said.select(["id", key]).drop_null()
        columns[key] = given[key].take(pc.index_in(ids, value_set=given["id"]))
        first = columns[key].take(pc.index_in(given["id"], value_set=ids))
        if (row := pc.index(pc.equal(given[key], first), False).as_py()) >= 0:
            image_id, one, other = (column[row].as_py() for column in (given["id"], first, given[key]))
            raise InputError(f"{source.path}: the {name} of image {image_id!r} is both {one!r} and {other!r}")
    return table(IMAGES, id=ids, **columns)


def _texts(file: File, sheet: pa.Table, name: str) -> pa.ChunkedArray:
    return _cast(file, sheet, name, sheet[name], pa.string())


def _ids(file: File, sheet: pa.Table, name: str) -> pa.ChunkedArray:
    """A column of whole numbers is the same ids whether it was saved as 7 or as 7.0."""
    if pa.types.is_floating(sheet[name].type):
        return _cast(file, sheet, name, sheet[name], pa.int64()).cast(pa.string())
    ids = _texts(file, sheet, name)
    if not pc.any(pc.match_substring(ids, ".")).as_py():
        return ids
    is_rounded = mask(pc.match_substring_regex(ids, r"^\d\.\d+E\+\d+$"))
    if is_rounded.any():
        row = int(is_rounded.argmax())
        raise file.error(f"{_place(sheet, row)}: a spreadsheet has rounded this {name}; format the column as text")
    is_whole = pc.all(pc.match_substring_regex(ids, r"^\d+(\.0+)?$")).as_py()
    return pc.replace_substring_regex(ids, r"\.0+$", "") if is_whole else ids


def _numbers(file: File, sheet: pa.Table, names: list[str]) -> list[pa.ChunkedArray]:
    try:
        columns = [sheet[name].cast(pa.float64(), safe=False) for name in names]
    except pa.ArrowException:
        columns = _as_people_write(file, sheet, names)
    return [pc.if_else(pc.is_nan(column), None, column) for column in columns]


def _as_people_write(file: File, sheet: pa.Table, names: list[str]) -> list[pa.ChunkedArray]:
    """A comma is a decimal mark, unless every one of them could as well separate thousands."""
    texts = {name: _texts(file, sheet, name) for name in names}
    has_comma = {name: mask(pc.match_substring(column, ",")) for name, column in texts.items()}
    could_group = {name: mask(pc.match_substring_regex(texts[name], r"^-?[1-9]\d{0,2},\d{3}$")) for name in names}
    if not any((has_comma[name] & ~could_group[name]).any() for name in names):
        for name in names:
            if could_group[name].any():
                row = int(could_group[name].argmax())
                raise file.error(
                    f"{_place(sheet, row)}: the comma in {name} {texts[name][row]} may mark decimals or thousands; "
                    "save the numbers without thousands separators and with a decimal point"
                )
    numbers = []
    for name, column in texts.items():
        column = pc.if_else(pc.is_in(pc.utf8_lower(column), MISSING_NUMBERS), None, column)
        numbers.append(_cast(file, sheet, name, pc.replace_substring(column, ",", "."), pa.float64()))
    return numbers


def _attributes(file: File, sheet: pa.Table) -> pa.ChunkedArray:
    """A list column, or text such as `red;parked`, `red, parked` or `["red", "parked"]`."""
    if pa.types.is_nested(sheet["attributes"].type):
        lists = _cast(file, sheet, "attributes", sheet["attributes"], pa.list_(pa.string()))
        if pc.list_flatten(lists).null_count:
            raise file.error("a list of attributes holds a null")
        return lists
    cells = _texts(file, sheet, "attributes")
    distinct = cells.unique().drop_null()
    lists = pa.array(map(_split, distinct.to_pylist()), pa.list_(pa.string()))
    return lists.take(pc.index_in(cells, value_set=distinct))


def _split(cell: str) -> list[str]:
    is_list = cell.startswith("[") and cell.endswith("]")
    separator = "," if is_list else next((mark for mark in ";|" if mark in cell), ",")
    words = (word.strip() for word in (cell[1:-1] if is_list else cell).split(separator))
    return [word.strip("'\"") if is_list else word for word in words if word]


def _cast(file: File, sheet: pa.Table, name: str, column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    try:
        return column.cast(kind)
    except pa.ArrowInvalid as error:
        row = first_failure(column, kind)
        expected = {pa.float64(): "a number", pa.int64(): "a whole number"}.get(kind, "text")
        raise file.error(f"{_place(sheet, row)}: {name} is {sheet[name][row].as_py()!r}, not {expected}") from error
    except pa.ArrowException as error:
        raise file.error(f"the column {name} cannot hold values of type {column.type}") from error


def _place(sheet: pa.Table, row: int) -> str:
    object_id = sheet["object_id"][row].as_py()
    return f"row {row + 1:,} under the header" + (f" (object {object_id!r})" if object_id is not None else "")
