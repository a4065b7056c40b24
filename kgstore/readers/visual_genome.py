"""Visual Genome: image_data, objects, relationships, attributes and scene_graphs, alone or together.

One object may appear in several files, and many times in one. Its entry in a list of objects counts first,
then the stored object, and last a copy inside a relationship or a list of attributes.
"""

import unicodedata
from collections.abc import Mapping
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.checking import EDGES_BY_IMAGE
from kgstore.comparing import Column, among, codes, is_first, mask, with_columns
from kgstore.graph import Rows
from kgstore.readers.columns import id_column, repeated, stacked, table
from kgstore.readers.draft import Draft, Reading
from kgstore.readers.json_files import Id, JsonFile, Record, opening
from kgstore.readers.name_lists import read_groups
from kgstore.readers.source import File, Source
from kgstore.scenes import IMAGES, OBJECTS, Scenes

FORMAT = "Visual Genome"
LISTED, STORED, COPIED = range(3)
MENTIONS = pa.schema([*OBJECTS, ("rank", pa.int8()), ("merged_ids", pa.list_(pa.string()))])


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


def read(files: list[File], reading: Reading) -> Draft:
    batches = chain.from_iterable(JsonFile(file).listed(_Image, reading.progress) for file in files)
    raw = stacked(map(_scenes, batches))
    if not len(raw.images):
        return Draft(raw)
    reading.progress("Joining objects", 0, None)
    names, relations = (_aliases(reading.source, files[0], f"{kind}_alias.txt") for kind in ("object", "relationship"))
    mentions = with_columns(raw.objects, name=_normalised(raw.objects["name"], names))
    stored = reading.stored.objects.filter(among(reading.stored.objects["id"], mentions["id"].drop_null()))
    stored = stored.filter(among(stored["image_id"], raw.images["id"]))
    stored = stored.append_column("rank", pa.repeat(pa.scalar(STORED, pa.int8()), len(stored)))
    objects, edges = _joined(pa.concat_tables([mentions, stored], promote_options="default"), raw.edges, reading)
    known = [(name, "first") for name in IMAGES.names[1:]]
    images = raw.images.group_by("id", use_threads=False).aggregate(known).rename_columns(IMAGES.names)
    edges = with_columns(edges, relation=_normalised(edges["relation"], relations))
    return Draft(Scenes(images, objects, edges), is_benchmark=True)


def _scenes(images: list[_Image]) -> Scenes:
    image_ids = id_column([_either(image.image_id, image.id) for image in images])
    urls = [image.url or image.image_url for image in images]
    relationships = [relationship for image in images for relationship in image.relationships]
    listed = [image.objects for image in images]
    copied = [image.attributes + _inline(image.relationships) for image in images]
    return Scenes(
        table(
            IMAGES,
            id=image_ids,
            width=[image.width for image in images],
            height=[image.height for image in images],
            file=[url and url.rpartition("/")[2] for url in urls],
        ),
        pa.concat_tables([_mentions(image_ids, listed, LISTED), _mentions(image_ids, copied, COPIED)]),
        table(
            EDGES_BY_IMAGE,
            subject_id=id_column([_id(r.subject) if r.subject else r.subject_id for r in relationships]),
            relation=[r.predicate for r in relationships],
            object_id=id_column([_id(r.object) if r.object else r.object_id for r in relationships]),
            image_id=repeated(image_ids, (len(image.relationships) for image in images)),
        ),
    )


def _inline(relationships: list[_Relationship]) -> list[_Object]:
    return list({_id(end): end for r in reversed(relationships) for end in (r.object, r.subject) if end}.values())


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


def _either(one: Id | None, other: Id | None) -> Id | None:
    return other if one is None else one


def _joined(mentions: pa.Table, edges: pa.Table, reading: Reading) -> tuple[pa.Table, pa.Table]:
    """One row for each object, and the edges, with merged ids replaced by the id that took them over."""
    mentions = mentions.take(np.argsort(mentions["rank"].to_numpy(), kind="stable")).combine_chunks()
    heirs = mentions.select(["image_id", "id"]).take(pc.list_parent_indices(mentions["merged_ids"]))
    former = pc.list_flatten(mentions["merged_ids"])

    def current(rows: pa.Table, column: str) -> Column:
        is_former = among(rows[column], former)
        if not is_former.any():
            return rows[column]
        found = rows.select(["image_id", column]).filter(is_former)
        heir = pc.index_in(_pairs(found["image_id"], found[column]), value_set=_pairs(heirs["image_id"], former))
        ids = pc.coalesce(heirs["id"].take(heir), found[column]).combine_chunks()
        return pc.replace_with_mask(rows[column], pa.array(is_former), ids)

    ids = current(mentions, "id")
    is_merged = mask(pc.not_equal(ids, mentions["id"]))
    if is_merged.any():
        reading.left_out["objects that were merged into others"] += len(mentions["id"].filter(is_merged).unique())
        mentions = with_columns(mentions, id=ids).take(np.argsort(is_merged, kind="stable"))
    (image_of,), (id_of,) = codes(mentions["image_id"]), codes(mentions["id"])
    keys = (id_of.astype(np.int64) + 1) * (int(image_of.max(initial=0)) + 2) + image_of
    _, first, object_of = np.unique(keys, return_index=True, return_inverse=True)
    objects = with_columns(mentions.select(OBJECTS.names).take(first), attributes=_attributes(mentions, object_of))
    return objects, with_columns(edges, subject_id=current(edges, "subject_id"), object_id=current(edges, "object_id"))


def _pairs(image_ids: Column, ids: Column) -> Column:
    return pc.binary_join_element_wise(image_ids, ids, "\n")


def _attributes(mentions: pa.Table, object_of: Rows) -> pa.Array:
    """For each object, the distinct attributes of all its mentions."""
    words = _normalised(pc.list_flatten(mentions["attributes"]), {})
    bearers = object_of[np.asarray(pc.list_parent_indices(mentions["attributes"]))]
    keep = is_first(bearers * len(words) + codes(words)[0]) & mask(pc.not_equal(words, ""))
    rows = np.flatnonzero(keep)[np.argsort(bearers[keep], kind="stable")]
    starts = np.searchsorted(bearers[rows], np.arange(object_of.max(initial=-1) + 2)).astype(np.int32)
    return pa.ListArray.from_arrays(starts, words.take(rows).combine_chunks())


def _normalised(words: pa.ChunkedArray, aliases: Mapping[str, str]) -> pa.ChunkedArray:
    distinct = words.unique().drop_null()
    tidy = [aliases.get(word, word) for word in map(_tidy, distinct.to_pylist())]
    return pa.array(tidy, pa.string()).take(pc.index_in(words, value_set=distinct))


def _tidy(word: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", word).lower().split())


def _aliases(source: Source, file: File, name: str) -> dict[str, str]:
    """Groups overlap in the published files. A word stays with its first group, and groups are never chained."""
    listing = source.beside(file, name)
    aliases: dict[str, str] = {}
    for group in read_groups(listing) if listing else []:
        first = aliases.get(_tidy(group[0]), _tidy(group[0]))
        for word in group:
            aliases.setdefault(_tidy(word), first)
    return aliases
