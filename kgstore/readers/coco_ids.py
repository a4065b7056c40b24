"""Giving the images and annotations of COCO files ids that no other file's have, and finding their photographs."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column, among, with_columns
from kgstore.readers.base import ReadContext
from kgstore.readers.columns import joined
from kgstore.readers.image_matching import ImageRef
from kgstore.readers.photo_paths import path_parts
from kgstore.readers.source import File
from kgstore.renaming import substituted
from kgstore.scenes import Scenes
from kgstore.source_records import COCO, SourceHeader, SourceRecords
from kgstore.splits import split_named, split_of_folder

_PROBES = 20  # images of a file, one of which must have its photograph in a folder


@dataclass(frozen=True)
class CocoFile:
    file: File
    scenes: Scenes
    records: SourceRecords
    exact_images: Column  # ids that lacq wrote, which need nothing in front
    exact_objects: Column


def placed_in_workspace(parts: list[CocoFile], context: ReadContext) -> tuple[list[CocoFile], Path | None]:
    """The files under the workspace's ids, and the folder that holds their photographs if they came with them."""
    homes = [None if context.images else _photograph_folder(part, context.source.folder) for part in parts]
    folder = Path(os.path.commonpath(found)) if (found := list(filter(None, homes))) else None
    inner = ["/".join(home.relative_to(folder).parts) if home and folder else None for home in homes]
    shared = _shared_names(parts)
    parts = [_with_paths(part, home, shared) for part, home in zip(parts, inner, strict=True)]
    folders = [str(each.resolve()) for each in (context.images, folder) if each]
    collide = len(parts) > 1 and _collide(parts)
    placed = [_placed(part, folders, collide, context) for part in parts]
    if any(new.scenes.objects["id"] != old.scenes.objects["id"] for new, old in zip(placed, parts, strict=True)):
        context.notes.append("The files number their ids separately, so ids start with their file's name.")
    return placed, folder


def _photograph_folder(part: CocoFile, root: Path) -> Path | None:
    """The folder of a file's photographs: beside it as Roboflow has them, or beside its folder as COCO does."""
    names = ["/".join(path_parts(name)) for name in part.scenes.images["file"][:_PROBES].drop_null().to_pylist()]
    own, split = root / part.file.folder, part.file.stem.rpartition("_")[2]
    homes = [own, own / "images", own / split, own / "images" / split, *[root] * (own != root)]
    if own.name.lower() == "annotations":
        homes += [own.parent / split, own.parent / "images" / split, own.parent / "images"]
    return next((home for home in homes if any(os.path.isfile(home / name) for name in names)), None)  # noqa: PTH113


def _shared_names(parts: Sequence[CocoFile]) -> Column:
    """The file names that several splits use, each for a photograph of its own."""
    tables = [pa.table({"file": part.scenes.images["file"], "split": part.records.images["split"]}) for part in parts]
    if len(tables) < 2:
        return pa.array([], pa.string())
    uses = pa.concat_tables(tables).group_by("file", use_threads=False).aggregate([("split", "count_distinct")])
    return uses.filter(pc.greater(uses["split_count_distinct"], 1))["file"].drop_null()


def _with_paths(part: CocoFile, home: str | None, shared: Column) -> CocoFile:
    files, own = part.scenes.images["file"], part.file
    if home:
        files = joined(home, files, separator="/")
    elif home is None and len(shared):
        folder = own.folder if split_of_folder(own.folder) else own.stem.rpartition("_")[2]
        files = pc.if_else(among(files, shared), joined(folder, files, separator="/"), files)
    return replace(part, scenes=replace(part.scenes, images=with_columns(part.scenes.images, file=files)))


def _collide(parts: Sequence[CocoFile]) -> bool:
    """Whether an image's id has two files, or an annotation's id two images."""

    def has_two(tables: list[pa.Table]) -> bool:
        rows = pa.concat_tables(tables)
        return bool(len(rows.group_by(rows.column_names, use_threads=False).aggregate([])) > len(rows["id"].unique()))

    images = [part.scenes.images.select(["id", "file"]) for part in parts]
    return has_two(images) or has_two([part.records.objects.select(["id", "image_id"]) for part in parts])


def _placed(part: CocoFile, folders: Sequence[str], collides: bool, context: ReadContext) -> CocoFile:
    images, stored = part.scenes.images, context.stored
    refs = _image_refs(part) if len(stored.images) else []
    found = pa.array(context.stored_images.matches(refs, folders) or [None] * len(images), pa.string())
    earlier = _earlier_headers(found, context)
    place = _place(part.file, bool(earlier), context)
    prefixes = [each.prefix for each in earlier[:1]] + [""] * (not collides and not (earlier and earlier[0].prefix))

    def first_free(ids: Column, exact: Column, taken: Column) -> tuple[str, Column]:
        """Exact ids stay as they are, unless they are another workspace's and collide too."""
        choices = chain(((prefix, exact) for prefix in prefixes), _longer_prefixes(place, exact))
        return next((prefix, own) for prefix, own in choices if not among(_prefixed(ids, prefix, own), taken).any())

    prefix, exact = first_free(images["id"].filter(found.is_null()), part.exact_images, stored.images["id"])
    image_ids = pc.coalesce(found, _prefixed(images["id"], prefix, exact))
    if refs:
        files = [
            context.stored_images.distinct_file(each, folders) if id is None else None
            for each, id in zip(refs, found.to_pylist(), strict=True)
        ]
        known = stored.images["file"].take(pc.index_in(found, value_set=stored.images["id"]))
        images = with_columns(images, file=pc.coalesce(known, pa.array(files, pa.string()), images["file"]))
    new_ids = {old: new for old, new in zip(images["id"].to_pylist(), image_ids.to_pylist(), strict=True) if old != new}
    unlisted = part.scenes.objects["image_id"].unique() if len(stored.images) else image_ids[:0]
    unlisted = unlisted.filter(~among(unlisted, images["id"]))
    is_own = among(stored.objects["image_id"], image_ids)
    is_own |= among(stored.objects["image_id"], unlisted)
    foreign = stored.objects["id"].filter(~is_own)
    prefix, exact = first_free(part.scenes.objects["id"], part.exact_objects, foreign)

    def moved(rows: pa.Table) -> pa.Table:
        return with_columns(
            rows, id=_prefixed(rows["id"], prefix, exact), image_id=substituted(rows["image_id"], new_ids)
        )

    edges = part.scenes.edges
    edges = with_columns(edges, **{end: _prefixed(edges[end], prefix, exact) for end in ("subject_id", "object_id")})
    records = SourceRecords(
        (msgspec.structs.replace(part.records.headers[0], place=place, prefix=prefix),),
        with_columns(part.records.images, id=image_ids, place=pa.repeat(place, len(images)).cast(pa.string())),
        moved(part.records.objects),
    )
    return replace(
        part, scenes=Scenes(with_columns(images, id=image_ids), moved(part.scenes.objects), edges), records=records
    )


def _image_refs(part: CocoFile) -> list[ImageRef]:
    ids, widths, heights, files = part.scenes.images.to_pydict().values()
    return list(map(ImageRef, ids, files, part.records.images["split"].to_pylist(), zip(widths, heights, strict=True)))


def _earlier_headers(stored_ids: pa.Array, context: ReadContext) -> list[SourceHeader]:
    """Of the stored COCO files that have these images, the one with the most first."""
    rows = context.stored_records.of_images(COCO)
    uses = Counter(rows["header"].filter(among(rows["id"], stored_ids.drop_null())).to_pylist())
    return [context.stored_records.headers[number] for number, _ in uses.most_common()]


def _place(file: File, is_correction: bool, context: ReadContext) -> str:
    """Its path in an export. Its folder's name comes too where that is a split's, or tells it from a stored file."""
    folder, taken = context.source.folder.name, {header.place for header in context.stored_records.headers}
    is_needed = split_named(folder) or (file.place in taken and not is_correction)
    return f"{folder}/{file.place}" if is_needed and folder else file.place


def _longer_prefixes(place: str, exact: Column) -> Iterator[tuple[str, Column]]:
    name = place[: -len(".json")].replace("/", ":")
    yield name, exact
    yield from ((f"{name}-{number}" if number > 1 else name, exact[:0]) for number in count(1))


def _prefixed(ids: Column, prefix: str, exact: Column) -> Column:
    return pc.if_else(among(ids, exact), ids, joined(prefix, ids)) if prefix and len(ids) else ids
