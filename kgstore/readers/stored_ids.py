"""Putting what was read under the ids that the workspace already has for the same photographs and boxes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import among, with_columns
from kgstore.features import Features
from kgstore.object_matching import stored_ids
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.image_matching import ImageRef
from kgstore.renaming import substituted
from kgstore.scenes import Scenes
from kgstore.source_records import SourceRecords


def with_stored_image_ids(raw: RawDataset, context: ReadContext) -> RawDataset:
    """For a format with ids of its own. An image whose id is stored for another photograph is left to conflict."""
    scenes, stored = raw.scenes, context.stored.images
    named = scenes.images.filter(scenes.images["file"].is_valid())
    ids, widths, heights, files = named.to_pydict().values()
    splits = map(raw.records.splits().get, ids)
    refs = list(map(ImageRef, ids, files, splits, zip(widths, heights, strict=True)))
    found = context.stored_images.matches(refs, [str(context.images.resolve())] if context.images else [])
    new_ids = {old: new for old, new in zip(ids, found, strict=True) if new and old != new}
    if not any(found):
        return raw

    def moved(rows: pa.Table, key: str) -> pa.Table:
        return with_columns(rows, **{key: substituted(rows[key], new_ids)}) if key in rows.column_names else rows

    images = moved(scenes.images, "id")
    stored = stored.filter(among(stored["id"], pa.array(found, pa.string())))
    kept_files = stored["file"].take(pc.index_in(images["id"], value_set=stored["id"]))
    images = with_columns(images, file=pc.coalesce(kept_files, images["file"]))
    return replace(
        raw,
        scenes=Scenes(images, moved(scenes.objects, "image_id"), moved(scenes.edges, "image_id")),
        redrawn=None if raw.redrawn is None else substituted(raw.redrawn, new_ids),
        records=replace(raw.records, images=moved(raw.records.images, "id")),
    )


def with_stored_object_ids(
    scenes: Scenes, records: SourceRecords, features: Features | None, context: ReadContext
) -> tuple[Scenes, SourceRecords, Features | None]:
    """An annotation that is stored under another id, as from another format, is that object."""
    stored, held = context.stored, context.stored_records
    is_other = np.array([header.format != records.headers[0].format for header in held.headers], dtype=bool)
    converted = held.objects["id"].filter(is_other[held.objects["header"].to_numpy()])
    if not (new_ids := stored_ids(scenes.objects, stored.objects, converted)):
        return scenes, records, features
    is_stored = among(scenes.objects["id"], pa.array(new_ids.keys(), pa.string()))
    same = stored.objects.filter(among(stored.objects["id"], pa.array(new_ids.values(), pa.string())))
    objects = pa.concat_tables([scenes.objects.filter(~is_stored), same])
    ends = {end: substituted(scenes.edges[end], new_ids) for end in ("subject_id", "object_id")}
    return (
        Scenes(scenes.images, objects, with_columns(scenes.edges, **ends)),
        records.with_object_ids(new_ids),
        features and replace(features, ids=substituted(features.ids, new_ids)),
    )
