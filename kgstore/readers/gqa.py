"""GQA scene graphs: `{image: {width, height, objects: {id: {name, x, y, w, h, attributes, relations}}}}`."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from kgstore.checking import EDGES_BY_IMAGE
from kgstore.errors import InputError
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.columns import id_column, image_table, repeated, stacked, table
from kgstore.readers.json_files import Id, JsonFile, Record
from kgstore.readers.source import File, Source
from kgstore.scenes import OBJECTS, Scenes
from kgstore.source_records import GQA, IMAGE_RECORDS, SourceHeader, SourceRecords
from kgstore.splits import combined

FORMAT = GQA


class _Relation(Record):
    name: str
    object: Id


class _Object(Record):
    name: str | None = None
    x: float | None = None
    y: float | None = None
    w: float | None = None
    h: float | None = None
    attributes: tuple[str, ...] | None = ()
    relations: tuple[_Relation, ...] | dict[str, _Relation] | None = ()
    lacq: Any = None


class _Scene(Record):
    objects: dict[str, _Object]
    width: float | None = None
    height: float | None = None
    file: str | None = None
    lacq_split: str | None = None


class _PlainObject(_Object, forbid_unknown_fields=True):
    pass


class _PlainScene(_Scene, forbid_unknown_fields=True):
    """A scene with only GQA's own keys, of which no copy need be kept."""

    objects: dict[str, _PlainObject]  # type: ignore[assignment]
    location: str | None = None
    weather: str | None = None


OBJECT_KEYS, SCENE_KEYS = _Object.__struct_fields__, _Scene.__struct_fields__


def recognise(source: Source) -> list[File]:
    return [
        file
        for file in source.ending(".json")
        if "scenegraphs" in file.name or (file.head.startswith(b"{") and re.search(rb'"objects"\s*:\s*{', file.head))
    ]


def read(files: list[File], context: ReadContext) -> RawDataset:
    parts = []
    for file in files:
        try:
            parts.append(_read_file(file, _PlainScene, context))
        except InputError:  # it has keys of the user's own, or a fault that the second reading names too
            parts.append(_read_file(file, _Scene, context))
    scenes, rows = stacked(scenes for scenes, _ in parts), pa.concat_tables(rows for _, rows in parts)
    is_empty = rows["split"].null_count == rows["record"].null_count == len(rows)
    records = SourceRecords() if is_empty else SourceRecords((SourceHeader(GQA),), rows)
    return RawDataset(scenes, is_benchmark=True, redrawn=scenes.images["id"], records=records)


def _read_file(file: File, shape: type[_Scene], context: ReadContext) -> tuple[Scenes, pa.Table]:
    """Its scenes, and its images' source records."""
    content, split = JsonFile(file), context.split_of(file)
    splits: list[str | None] = []
    records: list[bytes | None] = []

    def batches() -> Iterator[Scenes]:
        for keys, batch in content.keyed(shape, "image", context.progress):
            splits.extend(combined([scene.lacq_split]) if scene.lacq_split else split for scene in batch)
            records.extend(map(_conditions, batch))
            yield _scenes(keys, batch)

    scenes = stacked(batches())
    kept = records if shape is _PlainScene else content.copied(list(content.decode(dict[str, msgspec.Raw]).values()))
    headers = np.zeros(len(splits), np.int32)
    return scenes, table(IMAGE_RECORDS, id=scenes.images["id"], split=splits, header=headers, record=kept)


def _conditions(scene: _Scene) -> bytes | None:
    given = {key: value for key in ("location", "weather") if (value := getattr(scene, key, None)) is not None}
    return msgspec.json.encode(given) if given else None


def _scenes(keys: list[str], scenes: list[_Scene]) -> Scenes:
    members = [scene.objects for scene in scenes]
    objects = list(chain.from_iterable(map(dict.values, members)))
    outgoing: list[Any] = [o.relations.values() if type(o.relations) is dict else o.relations or () for o in objects]
    relations = list(chain.from_iterable(outgoing))
    image_ids = pa.array(keys, pa.string())
    ids = pa.array(list(chain.from_iterable(members)), pa.string())
    image_of = repeated(image_ids, map(len, members))
    degrees = list(map(len, outgoing))
    return Scenes(
        image_table(image_ids, scenes, [scene.file for scene in scenes]),
        table(
            OBJECTS,
            id=ids,
            image_id=image_of,
            name=[o.name for o in objects],
            x=[o.x for o in objects],
            y=[o.y for o in objects],
            w=[o.w for o in objects],
            h=[o.h for o in objects],
            attributes=[o.attributes or () for o in objects],
        ),
        table(
            EDGES_BY_IMAGE,
            subject_id=repeated(ids, degrees),
            relation=[relation.name for relation in relations],
            object_id=id_column([relation.object for relation in relations]),
            image_id=repeated(image_of, degrees),
        ),
    )
