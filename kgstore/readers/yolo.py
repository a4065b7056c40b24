"""YOLO folders: a text file for each photograph, with a line of `class x y w h` for each box."""

import posixpath
import re
from collections import Counter
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import kept
from kgstore.graph import Floats, Mask, Rows
from kgstore.readers.columns import box_columns, joined, numbers_within, table
from kgstore.readers.draft import Draft, Reading
from kgstore.readers.name_lists import read_names
from kgstore.readers.photographs import SUFFIXES, upright_size
from kgstore.readers.proposals import as_proposals, matching_images
from kgstore.readers.source import File, Source, open_source
from kgstore.readers.yolo_lines import read_lines
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes

FORMAT = "YOLO"
NOMINAL_SIZE = 1000.0  # pixels, for an image whose photograph is not at hand
NAME_LISTS = ("classes.txt", "labels.txt", ".names", "_darknet.labels")
YAML = (".yaml", ".yml")
MAX_YAML = 1 << 20
_NOT_LABELS = re.compile(r"(classes|labels|train|val|valid|test|readme.*|licen[cs]e)\.txt")
_LINE = re.compile(rb"\d+(\.0+)?([ \t]+[-+.\deE]+){4}")
_Struct = TypeVar("_Struct", bound=msgspec.Struct)


class _Settings(msgspec.Struct):
    names: list[str] | dict[int, str] | None = None
    kpt_shape: list[int] | None = None


class _Picture(NamedTuple):
    id: str
    labels: File | None
    photograph: File | None


def recognise(source: Source) -> list[File]:
    photographed = {file.stem for file in source.ending(*SUFFIXES)}
    texts = [
        file for file in source.ending(".txt") if file.stem in photographed or not _NOT_LABELS.fullmatch(file.name)
    ]
    folders = {file.folder for file in texts if file.stem in photographed or "labels" in file.folder.lower().split("/")}
    folders = folders or {file.folder for file in texts[:1000] if _LINE.match(file.head)}
    return [file for file in texts if file.folder in folders]


def read(files: list[File], reading: Reading) -> Draft:
    source = reading.source
    photographs = source.ending(*SUFFIXES)
    if reading.images is not None and not photographs:
        with open_source(reading.images) as elsewhere:
            photographs = elsewhere.ending(*SUFFIXES)
    pictures = _paired(files, photographs)
    common = posixpath.commonpath({file.folder for file in photographs}) if photographs else ""
    images = _images(pictures, common, reading)
    classes, has_keypoints = _classes(source)
    lines = read_lines(files, has_keypoints, reading.progress)
    sizes = np.column_stack([images["width"].to_numpy(), images["height"].to_numpy()])[lines.file]
    boxes = table(
        OBJECTS,
        image_id=images["id"].take(lines.file),
        name=_names(lines.category, ~lines.is_detected, classes, files, lines.file, reading),
        **box_columns(_in_pixels(lines.boxes, sizes)),
    )
    named = kept(boxes, ~lines.is_detected)
    counts = np.bincount(lines.file[~lines.is_detected], minlength=len(files))
    objects = named.set_column(0, "id", joined(named["image_id"], numbers_within(counts)))
    if lines.is_detected.any():
        proposals = as_proposals(boxes.filter(lines.is_detected), reading.stored.objects, reading)
        objects = pa.concat_tables([objects, proposals])
    is_inside = source.path.is_dir() and bool(source.ending(*SUFFIXES))
    return Draft(
        Scenes(images, objects, EDGES.empty_table()),
        whole_images=not lines.is_detected.any(),
        photographs=source.path / common if is_inside else None,
    )


def _paired(labels: list[File], photographs: list[File]) -> list[_Picture]:
    """Label files in their order, then the photographs that have none.

    An image's id is its file's stem, with its folders in front where two images share a stem.
    """
    shared = {stem for files in (labels, photographs) for stem, n in Counter(f.stem for f in files).items() if n > 1}

    def key(file: File) -> str:
        if file.stem not in shared:
            return file.stem
        folders = (part for part in file.folder.split("/") if part.lower() not in ("", "images", "labels"))
        return ":".join([*folders, file.stem])

    unpaired = {key(file): file for file in photographs}
    pictures = [_Picture(name, file, unpaired.pop(name, None)) for file in labels for name in [key(file)]]
    return pictures + [_Picture(name, None, file) for name, file in unpaired.items()]


def _images(pictures: list[_Picture], common: str, reading: Reading) -> pa.Table:
    """A size comes from the photograph, else from the stored image, and is otherwise nominal."""
    sizes = []
    for done, picture in enumerate(pictures):
        if done % 1000 == 0:
            reading.progress("Reading the sizes of photographs", done, len(pictures))
        sizes.append((picture.photograph and upright_size(picture.photograph)) or (None, None))
    stored = reading.stored.images
    ids = matching_images(pa.chunked_array([[picture.id for picture in pictures]], pa.string()), stored)
    same = stored.take(pc.index_in(ids, value_set=stored["id"]))
    widths, heights = (
        pc.coalesce(pa.array(side, pa.float64()), same[name])
        for name, side in zip(("width", "height"), zip(*sizes, strict=True), strict=True)
    )
    if widths.null_count:
        reading.notes.append(
            f"{widths.null_count:,} of the images have no readable photograph, and are taken as {NOMINAL_SIZE:.0f} "
            "pixels square. With --images DIR --replace, boxes get their true shape."
        )
    files = [picture.photograph and picture.photograph.place[len(common) :].lstrip("/") for picture in pictures]
    return table(
        IMAGES,
        id=ids,
        width=widths.fill_null(NOMINAL_SIZE),
        height=heights.fill_null(NOMINAL_SIZE),
        file=pc.coalesce(same["file"], pa.array(files, pa.string())),
    )


def _in_pixels(boxes: Floats, sizes: Floats) -> Floats:
    """Rounded, since files keep about six decimals of each fraction."""
    return np.round(boxes * np.tile(sizes, 2), 2) + 0.0


def _classes(source: Source) -> tuple[dict[int, str] | None, bool]:
    """The name of each class number, and whether lines carry keypoints after the box."""
    for file in source.ending(*YAML):
        settings = read_yaml(file, _Settings)
        if settings.names is not None:
            names = settings.names if isinstance(settings.names, dict) else dict(enumerate(settings.names))
            return names, settings.kpt_shape is not None
    lists = source.ending(*NAME_LISTS)
    return dict(enumerate(read_names(lists[0]))) if lists else None, False


def read_yaml(file: File, kind: type[_Struct]) -> _Struct:
    import yaml

    if file.path().stat().st_size > MAX_YAML:
        raise file.error(f"the file is larger than the limit of {MAX_YAML >> 20} MB")
    try:
        content = yaml.load(file.text(), yaml.BaseLoader)  # every value stays text, so a class may be called `no`
        return msgspec.convert(content or {}, kind, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise file.error(error) from error


def _names(
    numbers: Rows, is_named: Mask, classes: dict[int, str] | None, files: list[File], file_of: Rows, reading: Reading
) -> pa.Array:
    given = pa.array(numbers, mask=~is_named)
    if classes is None:
        if is_named.any():
            reading.notes.append("There is no data.yaml or classes.txt, so the class numbers serve as names.")
        return given.cast(pa.string())
    is_stray = is_named & ~np.isin(numbers, list(classes))
    if is_stray.any():
        row = int(is_stray.argmax())
        raise files[file_of[row]].error(f"class {numbers[row]} is not among the {len(classes)} names, counted from 0")
    return pa.array(classes.values(), pa.string()).take(
        pc.index_in(given, value_set=pa.array(list(classes), pa.int64()))
    )
