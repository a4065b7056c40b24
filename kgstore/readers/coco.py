"""COCO detection JSON and LVIS, together with any detector's results beside it."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import among, kept, with_columns
from kgstore.readers import coco_results
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.coco_ids import CocoFile, placed_in_workspace
from kgstore.readers.columns import as_id, id_column, image_table, repeated, stacked, table
from kgstore.readers.json_files import Id, JsonFile, Record, opening
from kgstore.readers.source import File, Source
from kgstore.scenes import BOX_COLUMNS, EDGES, IMAGES, OBJECTS, Scenes
from kgstore.source_records import COCO, IMAGE_RECORDS, OBJECT_RECORDS, SourceHeader, SourceRecords, stacked_records
from kgstore.splits import combined

FORMAT = COCO
SECTIONS = {b"images", b"annotations", b"categories", b"licenses"}
EXPORTED = "Exported by lacq"
GUESSED = ("model", "answer", "example")  # the values of `source` with which lacq marks a label
_BATCH_BYTES = 1 << 20  # most of them are masks, which are not decoded
_READ = pa.schema([*OBJECTS, ("is_exact", pa.bool_()), ("is_crowd", pa.bool_()), ("is_guess", pa.bool_())])


class _Category(Record):
    id: Id
    name: str | int
    lacq_unnamed: bool = False


class _Image(Record):
    id: Id
    width: float | None = None
    height: float | None = None
    file_name: str | None = None
    coco_url: str | None = None  # all that LVIS has
    lacq_id: str | None = None
    lacq_split: str | None = None


class _Relation(Record):
    name: str
    object: Id


class _Annotation(Record):
    id: Id
    image_id: Id
    category_id: Id | None = None
    bbox: tuple[float, ...] | None = None
    iscrowd: bool | float | None = None
    source: Any = None
    lacq_id: str | None = None
    lacq_of: str | None = None  # the named object that this guess is a second box of
    attributes: tuple[str, ...] | dict[str, Any] | None = ()
    relations: tuple[_Relation, ...] = ()


class _Sections(Record):
    images: list[msgspec.Raw]
    annotations: list[msgspec.Raw] = msgspec.field(default_factory=list)
    categories: list[_Category] = msgspec.field(default_factory=list)


def recognise(source: Source) -> list[File]:
    def is_ours(file: File) -> bool:
        first, keys = opening(file)
        return first == b"{" and bool(keys & SECTIONS) and not file.name.startswith("captions_")

    files = list(filter(is_ours, source.ending(".json")))
    return files and files + coco_results.recognise(source)


def read(files: list[File], context: ReadContext) -> RawDataset:
    results = [file for file in files if file.head.startswith(b"[")]
    parts, folder = placed_in_workspace([_read_file(file, context) for file in files if file not in results], context)
    scenes, records = stacked(part.scenes for part in parts), stacked_records([part.records for part in parts])
    if crowds := len(records.crowds()):
        context.notes.append(f"{crowds:,} of the annotations are crowd regions, which only a COCO export holds.")
    scenes = coco_results.with_results(scenes, records, results, context) if results else scenes
    return RawDataset(scenes, photographs=folder, records=records)


def _read_file(file: File, context: ReadContext) -> CocoFile:
    content = JsonFile(file)
    sections = content.decode(_Sections)
    names: dict[str | None, str | None] = {None: None}
    for category in sections.categories:
        name = None if category.lacq_unnamed else str(category.name)
        if names.setdefault(as_id(category.id), name) != name:
            raise file.error(f"category {category.id} has two names")
    others = content.without(sections.images, sections.annotations)
    header = SourceHeader(COCO, file.place, others, {key: names[key] for key in filter(None, names)})
    is_export = EXPORTED in others
    listed = list(chain.from_iterable(content.batches(sections.images, _Image, "images[{}]".format, context.progress)))
    numbers, exact = id_column([image.id for image in listed]), pa.array([each.lacq_id for each in listed], pa.string())
    images = image_table(pc.coalesce(exact, numbers), listed, [each.file_name or each.coco_url for each in listed])
    batches = content.batches(
        sections.annotations, _Annotation, "annotations[{}]".format, context.progress, _BATCH_BYTES
    )
    read = stacked(
        _objects(file, _unmarked(batch) if context.keeps_guesses else batch, names, is_export) for batch in batches
    )
    rows = read.objects if len(read.objects) else _READ.empty_table()
    rows = rows.append_column("record", content.copied(sections.annotations))
    image_of = images["id"].take(pc.index_in(rows["image_id"], value_set=numbers))
    is_listed = np.asarray(image_of.is_valid()) | among(rows["image_id"], context.stored.images["id"])
    context.left_out["annotations of images that are not listed"] += int((~is_listed).sum())
    rows = with_columns(rows, image_id=pc.coalesce(image_of, rows["image_id"]))
    rows = kept(rows, is_listed & np.asarray(rows["id"].is_valid()))
    own = kept(rows, ~np.asarray(rows["is_guess"]))
    split = context.split_of(file)
    records = SourceRecords(
        (header,),
        table(
            IMAGE_RECORDS,
            id=images["id"],
            split=[combined([image.lacq_split]) if image.lacq_split else split for image in listed],
            header=np.zeros(len(listed), np.int32),
            record=content.copied(sections.images),
        ),
        own.append_column("header", pa.array(np.zeros(len(own), np.int32))).select(OBJECT_RECORDS.names),
    )
    objects = rows.select(OBJECTS.names).filter(pc.invert(rows["is_crowd"]))
    exact_ids = exact.drop_null(), rows["id"].filter(rows["is_exact"])
    return CocoFile(file, Scenes(images, objects, read.edges), records, *exact_ids)


def _unmarked(annotations: list[_Annotation]) -> list[_Annotation]:
    for annotation in annotations:
        annotation.source = annotation.lacq_of = None
    return annotations


def _objects(
    file: File, annotations: list[_Annotation], names: Mapping[str | None, str | None], is_export: bool
) -> Scenes:
    """A batch of annotations as rows of `_READ`. An extra box that lacq wrote for a named object gets no id."""
    ids = id_column([a.id if a.lacq_id is None else a.lacq_id for a in annotations])
    is_guess = [a.source in GUESSED and (is_export or a.lacq_id is not None or bool(a.lacq_of)) for a in annotations]
    categories = [None if guessed else a.category_id for a, guessed in zip(annotations, is_guess, strict=True)]
    try:
        name_of = {category: names[as_id(category)] for category in set(categories)}
    except KeyError as error:
        row = [as_id(category) for category in categories].index(error.args[0])
        raise file.error(f"annotation {ids[row]}: category {error.args[0]} is not in `categories`") from error
    relations = [relation for a in annotations for relation in a.relations]
    objects = table(
        _READ,
        id=pc.if_else([bool(a.lacq_of) for a in annotations], None, ids) if any(is_guess) else ids,
        image_id=id_column([a.image_id for a in annotations]),
        name=[name_of[category] for category in categories],
        **_boxes(file, [a.bbox or () for a in annotations], ids),
        attributes=[_flags(a.attributes) if type(a.attributes) is dict else a.attributes for a in annotations],
        is_exact=[a.lacq_id is not None for a in annotations],
        is_crowd=[bool(a.iscrowd) for a in annotations],
        is_guess=is_guess,
    )
    edges = table(
        EDGES,
        subject_id=repeated(ids, [len(a.relations) for a in annotations]),
        relation=[relation.name for relation in relations],
        object_id=id_column([relation.object for relation in relations]),
    )
    return Scenes(IMAGES.empty_table(), objects, edges)


def _boxes(file: File, boxes: list[tuple[float, ...]], ids: pa.Array) -> dict[str, pa.Array]:
    lengths = np.fromiter(map(len, boxes), np.intp, len(boxes))
    is_odd = (lengths != 4) & (lengths != 0)
    if is_odd.any():
        row = int(is_odd.argmax())
        raise file.error(f"annotation {ids[row]}: bbox has {lengths[row]} numbers, and must be [x, y, width, height]")
    values = np.zeros((len(boxes), 4))
    values[lengths == 4] = np.fromiter(chain.from_iterable(boxes), float).reshape(-1, 4)
    return {name: pa.array(values[:, index], mask=lengths == 0) for index, name in enumerate(BOX_COLUMNS)}


def _flags(attributes: Mapping[str, Any]) -> list[str]:
    """CVAT writes `{"occluded": true, "colour": "red"}`."""
    chosen = ((key, value) for key, value in attributes.items() if value is True or (value and type(value) is str))
    return [key if value is True else f"{key}={value}" for key, value in chosen]
