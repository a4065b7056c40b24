"""YOLO folders: a text file for each photograph, with a line of `class x y w h` for each box."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import among, kept, with_columns
from kgstore.graph import Floats, Rows
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.columns import box_columns, joined, numbers_within, table
from kgstore.readers.label_files import LabelledImage, find_images, image_rows, places_of
from kgstore.readers.photographs import INVERSE, SUFFIXES, read_header, turned
from kgstore.readers.proposals import as_proposals
from kgstore.readers.source import File, Source
from kgstore.readers.yolo_lines import LineFormat, Lines, read_lines
from kgstore.readers.yolo_yaml import ClassList, ClassLists
from kgstore.scenes import EDGES, NOMINAL_SIZE, OBJECTS, Scenes
from kgstore.source_records import IMAGE_RECORDS, OBJECT_RECORDS, YOLO, SourceHeader, SourceRecords

FORMAT = YOLO
_NOT_LABELS = re.compile(r"(classes|labels|train|val|valid|test|readme.*|licen[cs]e)\.txt")
_LINE = re.compile(rb"\d+(\.0+)?([ \t]+[-+.\deE]+){4}")
_PATH = re.compile(rb"[^\n]*\.(jpe?g|png|bmp|webp|tiff?|gif|avif)\s*(\n|$)", re.IGNORECASE)


def recognise(source: Source) -> list[File]:
    photographed = {file.stem for file in source.ending(*SUFFIXES)}
    texts = [
        file for file in source.ending(".txt") if file.stem in photographed or not _NOT_LABELS.fullmatch(file.name)
    ]
    folders = {file.folder for file in texts if file.stem in photographed or "labels" in file.folder.lower().split("/")}
    firsts = {file.folder: file for file in reversed(texts) if file.folder not in folders}
    probed = [*firsts.values(), *([] if folders else texts)][:1000]
    folders |= {file.folder for file in probed if _LINE.match(file.head)}
    return [file for file in texts if file.folder in folders and not _is_list(file, photographed)]


def read(files: list[File], context: ReadContext) -> RawDataset:
    class_lists = ClassLists(context.source)
    groups: dict[ClassList, list[File]] = defaultdict(list)
    for file in files:
        groups[class_lists.of(file)].append(file)
    formats = [LineFormat(class_list.keypoints, class_list.has_polygons) for class_list in groups]
    parts = [read_lines(own, format, context.progress) for own, format in zip(groups.values(), formats, strict=True)]
    if context.keeps_guesses:
        parts = [part._replace(is_detected=np.zeros_like(part.is_detected)) for part in parts]
    files, sizes = [file for own in groups.values() for file in own], list(map(len, groups.values()))
    lines = _concatenated(parts, np.cumsum([0, *sizes]))
    are_predictions = bool(len(lines.file) and lines.is_detected.all())
    found, folder = find_images(files, context, class_lists.split_of, are_predictions=are_predictions)
    images = _images(found, context)
    header_of = np.repeat(np.arange(len(groups), dtype=np.int32), sizes)
    headers = tuple(
        _header(class_list, format, part, found[int(start) : int(start) + size], context)
        for class_list, format, part, start, size in zip(
            groups, formats, parts, np.cumsum([0, *sizes]), sizes, strict=False
        )
    )
    boxes = table(
        OBJECTS,
        image_id=images["id"].take(lines.file),
        name=pa.concat_arrays([_names(*each) for each in zip(parts, headers, groups.values(), strict=True)]),
        **box_columns(_in_pixels(lines, images, found, context)),
    )
    is_named = ~lines.is_detected
    named, counts = kept(boxes, is_named), np.bincount(lines.file[is_named], minlength=len(files))
    objects = named = named.set_column(0, "id", joined(named["image_id"], numbers_within(counts)))
    if lines.is_detected.any():
        proposals = as_proposals(boxes.filter(lines.is_detected), context.stored.objects, context)
        objects = pa.concat_tables([named, proposals])
    object_records = table(
        OBJECT_RECORDS,
        id=named["id"],
        image_id=named["image_id"],
        is_crowd=np.zeros(len(named), dtype=bool),
        header=header_of[lines.file[is_named]],
        record=lines.text.filter(is_named),
    )
    is_annotated = counts > 0 if lines.is_detected.any() else np.ones(len(files), dtype=bool)
    return RawDataset(
        Scenes(images, objects, EDGES.empty_table()),
        redrawn=images["id"][: len(files)].filter(is_annotated),
        photographs=folder,
        records=SourceRecords(headers, _image_records(found, header_of, are_predictions), object_records),
    )


def _is_list(file: File, photographed: set[str]) -> bool:
    """Whether a text file lists photographs, as `train2017.txt` does. It may lie among label files."""
    return file.stem not in photographed and "labels" not in file.folder and bool(_PATH.match(file.head))


def _concatenated(parts: Sequence[Lines], first_files: Rows) -> Lines:
    files = np.concatenate([part.file + first for part, first in zip(parts, first_files, strict=False)])
    _, *numbers, texts = zip(*parts, strict=True)
    category, boxes, is_detected = map(np.concatenate, numbers)
    return Lines(files, category, boxes, is_detected, pa.concat_arrays(texts))


def _images(found: Sequence[LabelledImage], context: ReadContext) -> pa.Table:
    images = image_rows(found, context)
    if unknown := images["width"].null_count:
        context.notes.append(
            f"{unknown:,} of the images have no readable photograph, and are taken as {NOMINAL_SIZE:.0f} "
            "pixels square. With --images DIR --replace, boxes get their true shape."
        )
    return with_columns(images, **{side: images[side].fill_null(NOMINAL_SIZE) for side in ("width", "height")})


def _in_pixels(lines: Lines, images: pa.Table, found: Sequence[LabelledImage], context: ReadContext) -> Floats:
    """The lines' boxes in pixels, shaped (lines, 4), and rounded since files keep about six decimals.

    Lines refer to the upright photograph. They are turned back for a stored image whose boxes ignore its EXIF rotation.
    """
    sizes, boxes = np.column_stack([images["width"].to_numpy(), images["height"].to_numpy()]), lines.boxes.copy()
    starts = np.searchsorted(lines.file, np.arange(len(found) + 1))
    from_yolo = context.stored_records.of_images(YOLO)
    is_upright = among(images["id"], from_yolo["id"]) & (len(from_yolo) == len(context.stored_records.images))
    for row in (row for row, image in enumerate(found) if image.is_stored and not is_upright[row]):
        path = context.stored_images.photograph(found[row].id)
        header = read_header(file) if (file := File.at(path) if path else found[row].photograph) else None
        if header and header.is_annotated_as_stored(sizes[row].tolist()):
            own = slice(starts[row], starts[row + 1])
            boxes[own] = turned(boxes[own], INVERSE[header.orientation])
    return np.asarray(np.round(boxes * np.tile(sizes[lines.file], 2), 2) + 0.0)


def _header(
    class_list: ClassList, format: LineFormat, lines: Lines, images: Sequence[LabelledImage], context: ReadContext
) -> SourceHeader:
    """A corrected label file that comes without a class list keeps the list that it first came with."""
    if len(lines.file) and lines.is_detected.all():  # a detector's classes are not the dataset's
        return SourceHeader(YOLO)
    if class_list.names is not None:
        classes: dict[str, str | None] = {str(number): name for number, name in class_list.names.items()}
        return SourceHeader(YOLO, text=class_list.text, classes=classes, keypoints=format.keypoints)
    numbers = np.unique(lines.category[~lines.is_detected]).tolist()
    stored = context.stored_records.of_images(YOLO)
    stored = stored.filter(among(stored["id"], pa.array([image.id for image in images], pa.string())))
    earlier = [context.stored_records.headers[int(number)] for number in stored["header"].unique().to_pylist()]
    earlier = [header for header in earlier if any(name != number for number, name in header.classes.items())]
    if numbers and len(earlier) == 1:
        context.notes.append("There is no data.yaml or classes.txt, so the names are those of the stored label files.")
        return earlier[0]
    if numbers:
        context.notes.append("There is no data.yaml or classes.txt, so the class numbers serve as names.")
    return SourceHeader(
        YOLO, text=class_list.text, classes={str(n): str(n) for n in numbers}, keypoints=format.keypoints
    )


def _names(lines: Lines, header: SourceHeader, files: Sequence[File]) -> pa.Array:
    """Each line's class name. A prediction has none, since its class is the detector's."""
    numbers = pa.array(lines.category, mask=lines.is_detected)
    rows = pc.index_in(numbers, value_set=pa.array(map(int, header.classes), pa.int64()))
    if (is_stray := np.asarray(rows.is_null()) & ~lines.is_detected).any():
        row = int(is_stray.argmax())
        cause = f"class {lines.category[row]} is not among the {len(header.classes)} names, counted from 0"
        raise files[lines.file[row]].error(cause)
    return pa.array(header.classes.values(), pa.string()).take(rows)


def _image_records(found: Sequence[LabelledImage], header_of: Rows, are_predictions: bool) -> pa.Table:
    """An empty record says that the image has a label file. Predictions change nothing about a stored image."""
    rows = table(
        IMAGE_RECORDS,
        id=[image.id for image in found],
        place=places_of([image.named_by for image in found]),
        split=[image.split for image in found],
        header=np.pad(header_of, (0, len(found) - len(header_of))),
        record=[b"" if image.labels and not are_predictions else None for image in found],
    )
    return kept(rows, np.array([not (are_predictions and image.is_stored) for image in found]))
