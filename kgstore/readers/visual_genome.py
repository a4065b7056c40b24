"""Visual Genome: image_data, objects, relationships, attributes and scene_graphs, alone or together."""

from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa

from kgstore.checking import EDGES_BY_IMAGE
from kgstore.comparing import among, with_columns
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.columns import id_column, image_table, repeated, stacked, table
from kgstore.readers.json_files import Id, JsonFile, Record, opening
from kgstore.readers.mentions import COPIED, LISTED, MENTIONS, STORED, joined_mentions, normalised, tidy
from kgstore.readers.name_lists import read_groups
from kgstore.readers.source import File, Source
from kgstore.scenes import IMAGES, Scenes

FORMAT = "Visual Genome"


class _Object(Record):
    object_id: Id | None = None
    id: Id | None = None  # in version 1.0
    name: str | None = None
    names: tuple[str, ...] | str | None = None
    x: float | None = None
    y: float | None = None
    w: float | None = None
    h: float | None = None
    attributes: tuple[str, ...] | None = None
    merged_object_ids: tuple[int | str, ...] | None = None


class _Relationship(Record):
    predicate: str
    subject_id: Id | None = None
    object_id: Id | None = None
    subject: _Object | None = None
    object: _Object | None = None


class _Image(Record):
    image_id: Id | None = None
    id: Id | None = None
    width: float | None = None
    height: float | None = None
    url: str | None = None
    image_url: str | None = None
    objects: list[_Object] = msgspec.field(default_factory=list)
    relationships: list[_Relationship] = msgspec.field(default_factory=list)
    attributes: list[_Object] = msgspec.field(default_factory=list)


def recognise(source: Source) -> list[File]:
    def is_ours(first: bytes, keys: set[bytes]) -> bool:
        has_parts = bool(keys & {b"objects", b"relationships", b"object_id"}) or keys >= {b"url", b"width"}
        return first == b"[" and has_parts and not keys & {b"regions", b"qas", b"bbox"}

    files = [file for file in source.ending(".json") if is_ours(*opening(file))]
    return sorted(files, key=lambda file: not file.name.startswith("objects"))  # the most recently corrected


def read(files: list[File], context: ReadContext) -> RawDataset:
    batches = chain.from_iterable(JsonFile(file).listed(_Image, context.progress) for file in files)
    raw = stacked(map(_scenes, batches))
    if not len(raw.images):
        return RawDataset(raw)
    context.progress("Joining objects", 0, None)
    names, relations = (_aliases(context.source, files[0], f"{kind}_alias.txt") for kind in ("object", "relationship"))
    mentions = with_columns(raw.objects, name=normalised(raw.objects["name"], names))
    stored = context.stored.objects.filter(among(context.stored.objects["id"], mentions["id"]))
    stored = stored.filter(among(stored["image_id"], raw.images["id"]))
    stored = stored.append_column("rank", pa.repeat(pa.scalar(STORED, pa.int8()), len(stored)))
    objects, edges = joined_mentions(
        pa.concat_tables([mentions, stored], promote_options="default"), raw.edges, context.left_out
    )
    known = [(name, "first") for name in IMAGES.names[1:]]
    images = raw.images.group_by("id", use_threads=False).aggregate(known).rename_columns(IMAGES.names)
    edges = with_columns(edges, relation=normalised(edges["relation"], relations))
    return RawDataset(Scenes(images, objects, edges), is_benchmark=True)


def _scenes(images: list[_Image]) -> Scenes:
    image_ids = id_column([image.id if image.image_id is None else image.image_id for image in images])
    urls = [image.url or image.image_url for image in images]
    relationships = [relationship for image in images for relationship in image.relationships]
    listed = [image.objects for image in images]
    copied = [image.attributes + _inline(image.relationships) for image in images]
    mentions = [_mentions(image_ids, found, rank) for found, rank in ((listed, LISTED), (copied, COPIED)) if any(found)]
    return Scenes(
        image_table(image_ids, images, [url and url.rpartition("/")[2] for url in urls]),
        pa.concat_tables(mentions) if mentions else MENTIONS.empty_table(),
        table(
            EDGES_BY_IMAGE,
            subject_id=id_column([_id(r.subject) if r.subject else r.subject_id for r in relationships]),
            relation=[r.predicate for r in relationships],
            object_id=id_column([_id(r.object) if r.object else r.object_id for r in relationships]),
            image_id=repeated(image_ids, (len(image.relationships) for image in images)),
        ),
    )


def _inline(relationships: list[_Relationship]) -> list[_Object]:
    """The first copy of each object."""
    ends = [end for r in reversed(relationships) for end in (r.object, r.subject) if end is not None]
    return list({end.object_id or end.id: end for end in ends}.values())


def _mentions(image_ids: pa.Array, members: list[list[_Object]], rank: int) -> pa.Table:
    objects = list(chain.from_iterable(members))
    merged = [o.merged_object_ids or () for o in objects]
    merged_starts = np.cumsum([0, *map(len, merged)], dtype=np.int32)
    return table(
        MENTIONS,
        id=id_column([o.id if o.object_id is None else o.object_id for o in objects]),
        image_id=repeated(image_ids, map(len, members)),
        name=[o.name or (o.names[0] if o.names and type(o.names) is tuple else o.names or None) for o in objects],
        x=[o.x for o in objects],
        y=[o.y for o in objects],
        w=[o.w for o in objects],
        h=[o.h for o in objects],
        attributes=[o.attributes for o in objects],
        rank=np.full(len(objects), rank, np.int8),
        merged_ids=pa.ListArray.from_arrays(merged_starts, id_column(list(chain.from_iterable(merged)))),
    )


def _id(end: _Object) -> Id | None:
    return end.id if end.object_id is None else end.object_id


def _aliases(source: Source, file: File, name: str) -> dict[str, str]:
    """Groups overlap in the published files. A word stays with its first group, and groups are never chained."""
    listing = source.beside(file, name)
    aliases: dict[str, str] = {}
    for group in read_groups(listing) if listing else []:
        first = aliases.get(tidy(group[0]), tidy(group[0]))
        for word in group:
            aliases.setdefault(tidy(word), first)
    return aliases
