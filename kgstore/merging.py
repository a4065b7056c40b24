"""Adding checked scenes to those that a store already holds."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import (
    Column,
    among,
    codes,
    describe_difference,
    differs,
    edge_keys,
    kept,
    mask,
    with_columns,
)
from kgstore.errors import InputError
from kgstore.graph import Mask, Rows, positions
from kgstore.scenes import BOX_COLUMNS, Counts, Scenes


@dataclass(frozen=True)
class Merge:
    """`touched` lists the images that are new or changed, and `stale` the objects whose box changed or went."""

    scenes: Scenes
    touched: pa.ChunkedArray
    added: Counts
    replaced: Counts
    removed: Counts
    stale: Column


def merge(stored: Scenes, new: Scenes, *, replace: bool = False, whole_images: bool = False) -> Merge:
    """Join two sets of scenes. An id that returns with other content is an error, unless `replace`.

    With both `replace` and `whole_images`, an image of `new` also loses the named objects that `new` does not list,
    and the unlisted edges among those that it does. Proposals came from another file, and stay.
    """
    nothing = Counts(0, 0, 0)
    if not len(stored.images):
        return Merge(new, new.images["id"], new.counts, nothing, nothing, stored.objects["id"])
    images = _Overlay(stored.images, _completed(new.images, stored.images), "image", replace)
    objects = _Overlay(stored.objects, new.objects, "object", replace)
    redrawn = new if replace and whole_images else Scenes.empty()
    is_named = mask(stored.objects["name"].is_valid())
    is_dropped = ~objects.returns & is_named & among(stored.objects["image_id"], redrawn.images["id"])
    all_objects = objects.joined(~is_dropped)
    edges, added_edges, removed_edges = _merged_edges(
        stored.edges, new.edges, all_objects, len(all_objects) - len(redrawn.objects)
    )
    changed_subjects = _chained(added_edges["subject_id"], removed_edges["subject_id"])
    dropped = stored.objects.filter(is_dropped)
    touched = _chained(
        images.added["id"],
        images.after["id"],
        *(table["image_id"] for table in (objects.added, objects.before, objects.after, dropped)),
        all_objects["image_id"].filter(among(all_objects["id"], changed_subjects)),
    )
    place = ["image_id", *BOX_COLUMNS]
    moved = objects.after["id"].filter(differs(objects.before.select(place), objects.after.select(place)))
    return Merge(
        Scenes(images.joined(np.ones(len(stored.images), dtype=bool)), all_objects, edges),
        touched,
        Counts(len(images.added), len(objects.added), len(added_edges)),
        Counts(int(images.conflicts.sum()), len(objects.after), 0),
        Counts(0, len(dropped), len(removed_edges)),
        _chained(moved, dropped["id"]),
    )


def of_images(scenes: Scenes, image_ids: Column) -> Scenes:
    """Some of the images, whole."""
    is_wanted = among(scenes.images["id"], image_ids)
    if not is_wanted.all():
        objects = scenes.objects.filter(among(scenes.objects["image_id"], image_ids))
        edges = scenes.edges.filter(among(scenes.edges["subject_id"], objects["id"]))
        scenes = Scenes(scenes.images.filter(is_wanted), objects, edges)
    return scenes


def with_references(new: Scenes, stored: Scenes) -> Scenes:
    """Unchecked scenes, together with the stored objects and images that they mention but do not list."""
    if not len(stored.images):
        return new
    ends = _chained(new.edges["subject_id"], new.edges["object_id"])
    absent = ends.filter(~among(ends, new.objects["id"]))
    objects = pa.concat_tables([new.objects, stored.objects.filter(among(stored.objects["id"], absent))])
    absent = objects["image_id"].filter(~among(objects["image_id"], new.images["id"]))
    images = pa.concat_tables([new.images, stored.images.filter(among(stored.images["id"], absent))])
    return Scenes(images, objects, new.edges)


class _Overlay:
    """New rows laid over stored ones by id. `before` and `after` are the rows that change."""

    def __init__(self, stored: pa.Table, new: pa.Table, noun: str, replace: bool) -> None:
        self._stored, self._new = stored, new
        rows = positions(new["id"], stored["id"])
        self.returns = np.zeros(len(stored), dtype=bool)
        self.returns[rows[rows >= 0]] = True
        self.added = new.filter(rows < 0)
        after, rows = kept(new, rows >= 0), rows[rows >= 0]
        by_column = (differs(stored.select([name]).take(rows), after.select([name])) for name in new.column_names)
        changes = reduce(np.logical_or, by_column)  # a column at a time, to spare a copy of the whole table
        self.before, self.after = stored.take(rows[changes]), after.filter(changes)
        # Learning an image's size or file for the first time contradicts nothing.
        held = _completed(self.before, self.after) if noun == "image" else self.before
        self.conflicts = differs(held, self.after)
        if self.conflicts.any() and not replace:
            row, others = int(self.conflicts.argmax()), int(self.conflicts.sum()) - 1
            raise InputError(
                f"{noun} {held['id'][row].as_py()!r} is already in the workspace with different content "
                f"({describe_difference(held, self.after, row)}){f', as are {others:,} more' if others else ''}; "
                "--replace takes the new content"
            )

    def joined(self, keep: Mask) -> pa.Table:
        return pa.concat_tables([kept(self._stored, keep & ~self.returns), self._new])


def _completed(images: pa.Table, others: pa.Table) -> pa.Table:
    """Images with what they leave unknown filled in from `others`."""
    same = others.take(pc.index_in(images["id"], value_set=others["id"]))
    return with_columns(images, **{name: pc.coalesce(images[name], same[name]) for name in images.column_names})


def _merged_edges(
    stored: pa.Table, new: pa.Table, objects: pa.Table, first_redrawn: int
) -> tuple[pa.Table, pa.Table, pa.Table]:
    """All edges, the added ones and the removed ones. Objects from `first_redrawn` on keep only `new`'s edges."""
    both = pa.concat_tables([stored, new])
    _, subjects, targets = codes(objects["id"], both["subject_id"], both["object_id"])
    old_keys, new_keys = np.split(edge_keys(subjects, codes(both["relation"])[0], targets), [len(stored)])
    subjects, targets = (np.minimum(end[: len(stored)], len(objects)) for end in (subjects, targets))
    image_of = np.append(codes(objects["image_id"])[0], np.int32(-1))
    stays = (image_of[subjects] == image_of[targets]) & (image_of[subjects] >= 0)
    if first_redrawn < len(objects):
        stays &= (np.minimum(subjects, targets) < first_redrawn) | _is_among(old_keys, new_keys)
    added = kept(new, ~_is_among(new_keys, old_keys))
    return pa.concat_tables([kept(stored, stays), added]), added, stored.filter(~stays)


def _is_among(keys: Rows, others: Rows) -> Mask:
    ordered = np.append(np.sort(others), -1)  # lighter on memory than np.isin
    return np.asarray(ordered[np.searchsorted(ordered[:-1], keys)] == keys)


def _chained(*columns: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
