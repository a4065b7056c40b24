"""COCO detection JSON, together with any detector's results beside it."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import among, kept, with_columns
from kgstore.readers import coco_results
from kgstore.readers.columns import as_id, id_column, image_table, joined, repeated, stacked, table
from kgstore.readers.draft import Draft, Reading
from kgstore.readers.json_files import Id, JsonFile, Record, opening
from kgstore.readers.source import File, Source
from kgstore.scenes import BOX_COLUMNS, EDGES, IMAGES, OBJECTS, Scenes

FORMAT = "COCO"
SECTIONS = {b"images", b"annotations", b"categories", b"licenses"}


class _Category(Record):
    id: Id
    name: str | int
    lacq_unnamed: bool = False


class _Image(Record):
    id: Id
    width: float | None = None
    height: float | None = None
    file_name: str | None = None
    lacq_id: str | None = None


class _Relation(Record):
    name: str
    object: Id


class _Annotation(Record):
    id: Id
    image_id: Id
    category_id: Id | None = None
    bbox: tuple[float, ...] | None = None
    source: Any = None
    score: float | None = None
    lacq_id: str | None = None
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


def read(files: list[File], reading: Reading) -> Draft:
    results = [file for file in files if file.head.startswith(b"[")]
    parts = {file: _read_annotations(file, reading) for file in files if file not in results}
    scenes = stacked(parts.values())
    if len(parts) > 1 and (_collide(scenes.images, "file") or _collide(scenes.objects, "image_id")):
        reading.notes.append("The files number their ids separately, so each id starts with its file's name.")
        scenes = stacked(_prefixed(part, file.place[: -len(".json")]) for file, part in parts.items())
    return Draft(coco_results.with_results(scenes, results, reading) if results else scenes)


def _read_annotations(file: File, reading: Reading) -> Scenes:
    content = JsonFile(file)
    sections = content.decode(_Sections)
    names: dict[str | None, str | None] = {None: None}
    for category in sections.categories:
        name = None if category.lacq_unnamed else str(category.name)
        if names.setdefault(as_id(category.id), name) != name:
            raise file.error(f"category {category.id} has two names")
    listed = list(chain.from_iterable(content.batches(sections.images, _Image, "images[{}]".format, reading.progress)))
    numbers = id_column([image.id for image in listed])
    images = image_table(
        pc.coalesce(pa.array([image.lacq_id for image in listed], pa.string()), numbers),
        listed,
        [image.file_name for image in listed],
    )
    batches = content.batches(sections.annotations, _Annotation, "annotations[{}]".format, reading.progress)
    scenes = stacked(_objects(file, batch, names) for batch in batches)
    image_of = images["id"].take(pc.index_in(scenes.objects["image_id"], value_set=numbers))
    is_listed = np.asarray(image_of.is_valid()) | among(scenes.objects["image_id"], reading.stored.images["id"])
    reading.left_out["annotations of images that are not listed"] += int((~is_listed).sum())
    objects = with_columns(scenes.objects, image_id=pc.coalesce(image_of, scenes.objects["image_id"]))
    return Scenes(images, kept(objects, is_listed), scenes.edges)


def _objects(file: File, annotations: list[_Annotation], names: Mapping[str | None, str | None]) -> Scenes:
    ids = id_column([a.id if a.lacq_id is None else a.lacq_id for a in annotations])
    categories = [None if a.source is not None and _is_guess(a) else a.category_id for a in annotations]
    try:
        name_of = {category: names[as_id(category)] for category in set(categories)}
    except KeyError as error:
        row = [as_id(category) for category in categories].index(error.args[0])
        raise file.error(f"annotation {ids[row]}: category {error.args[0]} is not in `categories`") from error
    relations = [relation for a in annotations for relation in a.relations]
    return Scenes(
        IMAGES.empty_table(),
        table(
            OBJECTS,
            id=ids,
            image_id=id_column([a.image_id for a in annotations]),
            name=[name_of[category] for category in categories],
            **_boxes(file, [a.bbox or () for a in annotations], ids),
            attributes=[_flags(a.attributes) if type(a.attributes) is dict else a.attributes for a in annotations],
        ),
        table(
            EDGES,
            subject_id=repeated(ids, [len(a.relations) for a in annotations]),
            relation=[relation.name for relation in relations],
            object_id=id_column([relation.object for relation in relations]),
        ),
    )


def _is_guess(annotation: _Annotation) -> bool:
    return annotation.source != "user" and (annotation.score is not None or annotation.lacq_id is not None)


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


def _collide(rows: pa.Table, column: str) -> bool:
    """Whether an id has two values of `column`."""
    return bool(len(rows.group_by(["id", column], use_threads=False).aggregate([])) > len(rows["id"].unique()))


def _prefixed(scenes: Scenes, prefix: str) -> Scenes:
    def longer(rows: pa.Table, *columns: str) -> pa.Table:
        return with_columns(rows, **{name: joined(prefix.replace("/", ":"), rows[name]) for name in columns})

    return Scenes(
        longer(scenes.images, "id"),
        longer(scenes.objects, "id", "image_id"),
        longer(scenes.edges, "subject_id", "object_id"),
    )
