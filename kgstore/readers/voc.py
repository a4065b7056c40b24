"""Pascal VOC: an XML file for each photograph, and the splits' lists in `ImageSets/Main`.

Pixels count from 1, and a box includes its last row and column. An object's `part`s are kept, but are no objects.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import with_columns
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.columns import table
from kgstore.readers.label_files import LabelledImage, find_images, image_rows, places_of
from kgstore.readers.photo_paths import path_parts
from kgstore.readers.source import File, Source
from kgstore.scenes import BOX_COLUMNS, EDGES, OBJECTS, Scenes
from kgstore.source_records import IMAGE_RECORDS, OBJECT_RECORDS, VOC, SourceHeader, SourceRecords
from kgstore.splits import combined, split_named

FORMAT = VOC
MAX_FILE = 16 << 20
CORNERS = ("xmin", "ymin", "xmax", "ymax")
DIFFICULT = "difficult"
_OPENING = re.compile(rb"(<\?.*?\?>\s*|<!--.*?-->\s*|<!DOCTYPE\s+annotation.*?>\s*)*<annotation[\s>/]", re.DOTALL)
_PROBES = 20  # files of a folder, one of which must be an annotation


def recognise(source: Source) -> list[File]:
    by_folder = defaultdict(list)
    for file in source.ending(".xml"):
        by_folder[file.folder].append(file)
    folders = [files for files in by_folder.values() if any(_OPENING.match(file.head) for file in files[:_PROBES])]
    return [file for files in folders for file in files]


def read(files: list[File], context: ReadContext) -> RawDataset:
    contents, listed = [], []
    described: list[tuple[Any, ...]] = []  # each file's photograph, width and height
    for done, file in enumerate(files):
        if done % 1000 == 0:
            context.progress("Reading annotations", done, len(files))
        contents.append(file.content(MAX_FILE))
        root = _parsed(file, contents[-1])
        name = path_parts(root.findtext("filename", "").strip())[-1:]
        described.append(("".join(name) or None, *(_size(file, root, side) for side in ("width", "height"))))
        for each in root.findall("object") if context.keeps_guesses else ():
            each[:] = [child for child in each if child.tag != "lacq"]
        listed.append([_object(file, at, each) for at, each in enumerate(root.findall("object"), 1)])
    names = [name for name, _, _ in described]
    sets = [file for file in context.source.ending(".txt") if "/imagesets/" in f"/{file.folder.lower()}/"]
    splits = _splits(sets)
    found, folder = find_images(
        files, context, lambda f: splits.get((_dataset_folder(f), f.stem)), photograph_names=names
    )
    rows = [row for image, own in zip(found, listed, strict=False) for row in _numbered(own, image.id)]
    places = places_of([*(image.named_by for image in found), *sets])
    header = SourceHeader(VOC, image_sets=dict(zip(places[len(found) :], map(File.text, sets), strict=True)))
    image_records = table(
        IMAGE_RECORDS,
        id=[image.id for image in found],
        place=places[: len(found)],
        split=[image.split for image in found],
        header=[0] * len(found),
        record=contents + [None] * (len(found) - len(files)),
    )
    images = _images(found, described, context)
    return RawDataset(
        Scenes(images, pa.Table.from_pylist(rows, OBJECTS), EDGES.empty_table()),
        redrawn=images["id"][: len(files)],
        photographs=folder,
        records=SourceRecords(
            (header,), image_records, pa.Table.from_pylist([row for row in rows if row["name"]], OBJECT_RECORDS)
        ),
    )


def object_record(element: Element) -> bytes:
    element.tail = None
    return ElementTree.tostring(element, encoding="unicode").encode()


def _parsed(file: File, content: bytes) -> Element:
    """Expat fetches no external entity, and limits how far internal ones may expand."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        if b"<annotation" not in content and b"<?xml" not in content:
            file.require_content()
        raise file.error(f"the XML is damaged or cut off ({error})") from error
    if root.tag != "annotation":
        raise file.error(f"it holds <{root.tag}>, and Pascal VOC has <annotation>; is it an HTML page?")
    return root


def _object(file: File, number: int, element: Element) -> dict[str, Any]:
    """A row for both `OBJECTS` and `OBJECT_RECORDS`. Only a guess of lacq's has an id."""
    box: tuple[float | None, ...] = (None,) * 4
    if (corners := element.find("bndbox")) is not None:
        left, top, right, bottom = (_number(file, f"object {number}", corners, key) for key in CORNERS)
        left, top = (edge - 1 if edge else 0.0 for edge in (left, top))  # some tools count from 0
        box = left, top, right - left, bottom - top
    try:
        record = object_record(element)
    except RecursionError as error:
        raise file.error(f"object {number} is nested too deeply") from error
    is_guess = element.find("lacq/source") is not None
    return {
        "id": element.findtext("lacq/id", "") if is_guess else None,
        "name": None if is_guess else element.findtext("name", "").strip(),
        **dict(zip(BOX_COLUMNS, box, strict=True)),
        "attributes": [DIFFICULT] * (element.findtext(DIFFICULT, "").strip().lower() in ("1", "true")),
        "is_crowd": False,
        "header": 0,
        "record": record,
    }


def _numbered(objects: list[dict[str, Any]], image_id: str) -> Iterator[dict[str, Any]]:
    """Give objects the ids IMAGE:NUMBER. A row with an empty id is lacq's extra box of a named one, and is dropped."""
    numbers = count()
    for row in objects:
        if row["id"] is None:
            yield row | {"id": f"{image_id}:{next(numbers)}", "image_id": image_id}
        elif row["id"]:
            yield row | {"image_id": image_id}


def _size(file: File, root: Element, side: str) -> float | None:
    size = root.find("size")
    return (_number(file, "size", size, side) or None) if size is not None and size.findtext(side, "").strip() else None


def _number(file: File, place: str, element: Element, key: str) -> float:
    text = element.findtext(key, "").strip()
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise file.error(f"{place}: <{key}> is {text!r}, not a number")


def _splits(sets: list[File]) -> dict[tuple[str, str], str | None]:
    """Each image's split, by dataset folder and stem. An image that only `trainval.txt` lists is for training."""
    listed = defaultdict(list)
    main = [file for file in sets if file.folder.lower().endswith(("main", "imagesets"))]
    for file in sorted(main, key=lambda file: file.name == "trainval.txt"):
        split = split_named(file.stem.lower().replace("trainval", "train"))
        for stem in map(str.strip, file.text().split("\n") if split else ()):
            if file.name != "trainval.txt" or (_dataset_folder(file), stem) not in listed:
                listed[_dataset_folder(file), stem].append(split)
    return {key: combined(splits) for key, splits in listed.items()}


def _dataset_folder(file: File) -> str:
    """The dataset's own folder, such as `VOC2007`."""
    return re.split(r"(?i)(?:^|/)(?:annotations|jpegimages|imagesets)(?:/|$)", file.folder)[0]


def _images(found: list[LabelledImage], described: list[tuple[Any, ...]], context: ReadContext) -> pa.Table:
    """A size comes from the annotation, else from the stored image, else from the photograph."""
    described = described + [(None, None, None)] * (len(found) - len(described))
    names, *sides = zip(*described, strict=True)
    for image, name in zip(found, names, strict=True):
        image.file = image.file or _expected(image, name)
    images = image_rows(found, context)
    given = dict(zip(("width", "height"), sides, strict=True))
    return with_columns(images, **{key: pc.coalesce(pa.array(given[key], pa.float64()), images[key]) for key in given})


def _expected(image: LabelledImage, name: str | None) -> str:
    """Where a photograph that is not at hand will be sought. Files are often renamed after `<filename>` is written."""
    own = image.named_by
    name = name if name and name.rpartition(".")[0] == own.stem else f"{own.stem}.{(name or 'jpg').rpartition('.')[2]}"
    return name if image.id == own.stem else "/".join([*filter(None, [_dataset_folder(own)]), name])
