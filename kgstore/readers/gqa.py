"""GQA scene graphs: `{image: {width, height, objects: {id: {name, x, y, w, h, attributes, relations}}}}`."""

import re
from itertools import chain
from typing import Any

import pyarrow as pa

from kgstore.checking import EDGES_BY_IMAGE
from kgstore.readers.columns import id_column, image_table, repeated, stacked, table
from kgstore.readers.draft import Draft, Reading
from kgstore.readers.json_files import Id, JsonFile, Record
from kgstore.readers.source import File, Source
from kgstore.scenes import OBJECTS, Scenes

FORMAT = "GQA"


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


class _Scene(Record):
    objects: dict[str, _Object]
    width: float | None = None
    height: float | None = None
    file: str | None = None


def recognise(source: Source) -> list[File]:
    return [
        file
        for file in source.ending(".json")
        if "scenegraphs" in file.name or (file.head.startswith(b"{") and re.search(rb'"objects"\s*:\s*{', file.head))
    ]


def read(files: list[File], reading: Reading) -> Draft:
    batches = chain.from_iterable(JsonFile(file).keyed(_Scene, "image", reading.progress) for file in files)
    return Draft(stacked(_scenes(*batch) for batch in batches), is_benchmark=True, whole_images=True)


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
