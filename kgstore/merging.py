"""Adding checked scenes to those that a store already holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.boxes import duplicates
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
from kgstore.object_matching import is_proposal, repeats, successors
from kgstore.records import Moves
from kgstore.renaming import substituted
from kgstore.scenes import BOX_COLUMNS, NOMINAL_SIZE, Counts, Scenes, has_nominal_size


@dataclass(frozen=True)
class Merge:
    """The merged scenes, and what changed. `touched` has the ids of the images that are new or changed."""

    scenes: Scenes
    touched: pa.ChunkedArray
    added: Counts
    replaced: Counts
    removed: Counts
    stale: Column  # the stored objects whose box changed or went
    moves: Moves = field(default_factory=dict)
    renumbered: Mapping[str, str] = field(default_factory=dict)  # the moves that leave the box exactly as it was
    covered_proposals: int = 0  # those that a new named box duplicates
    unlisted: int = 0  # with `replace`, the named objects that stay although the file has their image and not them
    revised: list[str] = field(default_factory=list)  # stored images whose objects change, or that gain a named one


def merge(
    stored: Scenes,
    new: Scenes,
    *,
    replace: bool = False,
    redrawn: Column | None = None,
    crowds: pa.Table | None = None,
    deleted: Column | None = None,
) -> Merge:
    """Join two sets of scenes. An id that returns with other content is an error, unless `replace`.

    With `replace`, a `redrawn` image also loses the named objects that `new` does not list, and the unlisted edges
    among those that it does. Proposals came from another file, and stay unless a new named box duplicates them.
    A stored object goes if `crowds` has its `id` and `image_id`, or if it is named and among the ids `deleted`.
    """
    nothing = Counts(0, 0, 0)
    if not len(stored.images):
        return Merge(new, new.images["id"], new.counts, nothing, nothing, stored.objects["id"])
    stored, resized = _resized(stored, new.images)
    images = _Overlay(stored.images, _completed(new.images, stored.images), "image", replace)
    objects = _Overlay(stored.objects, new.objects, "object", replace)
    redrawn = redrawn if replace and redrawn is not None else new.images["id"][:0]
    incoming = pa.concat_tables([objects.after, objects.added])
    is_covered = _covered_proposals(stored.objects, incoming) & ~objects.returns
    is_dropped = is_covered | (_outdated(stored.objects, objects, redrawn, crowds, deleted) & ~objects.returns)
    is_unlisted = ~objects.returns & mask(stored.objects["name"].is_valid())
    is_unlisted &= among(stored.objects["image_id"], new.objects["image_id"]) if replace else False
    dropped, all_objects = stored.objects.filter(is_dropped), objects.joined(~is_dropped)
    moves, renumbered, stale = _follow(objects.before, dropped, incoming)
    edges, added_edges, removed_edges = _merged_edges(
        _moved_edges(stored.edges, moves), new.edges, all_objects, len(all_objects) - len(new.objects), redrawn
    )
    changed_subjects = _chained(added_edges["subject_id"], removed_edges["subject_id"])
    touched = _chained(
        resized,
        images.added["id"],
        images.after["id"],
        *(table["image_id"] for table in (incoming, objects.before, dropped)),
        all_objects["image_id"].filter(among(all_objects["id"], changed_subjects)),
    )
    named_in = objects.added["image_id"].filter(objects.added["name"].is_valid())
    revised = _chained(resized, named_in, *(table["image_id"] for table in (objects.before, objects.after, dropped)))
    return Merge(
        Scenes(images.joined(np.ones(len(stored.images), dtype=bool)), all_objects, edges),
        touched,
        Counts(len(images.added), len(objects.added), len(added_edges)),
        Counts(int(images.conflicts.sum()), len(objects.after), 0),
        Counts(0, len(dropped), len(removed_edges)),
        stale,
        moves,
        renumbered,
        int(is_covered.sum()),
        int(np.sum(is_unlisted & ~is_dropped)),
        stored.images["id"].filter(among(stored.images["id"], revised)).to_pylist(),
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


def _resized(stored: Scenes, images: pa.Table) -> tuple[Scenes, pa.ChunkedArray]:
    """Boxes on an image of nominal size follow it to its true size. Also returns the ids of those images."""
    is_nominal = has_nominal_size(stored.images)
    if is_nominal.any():
        same = images.take(pc.index_in(stored.images["id"], value_set=images["id"]))
        is_nominal &= mask(pc.and_(same["width"].is_valid(), same["height"].is_valid())) & ~has_nominal_size(same)
    if not is_nominal.any():
        return stored, stored.images["id"][:0]
    sizes = {side: pc.if_else(is_nominal, same[side], stored.images[side]) for side in ("width", "height")}
    image_of, boxes = positions(stored.objects["image_id"], stored.images["id"]), {}
    for key, side in zip(BOX_COLUMNS, ("width", "height") * 2, strict=True):
        scaled = np.round(stored.objects[key].to_numpy() * sizes[side].to_numpy()[image_of] / NOMINAL_SIZE, 2)
        boxes[key] = pc.if_else(is_nominal[image_of], pa.array(scaled, from_pandas=True), stored.objects[key])
    resized = Scenes(with_columns(stored.images, **sizes), with_columns(stored.objects, **boxes), stored.edges)
    return resized, stored.images["id"].filter(is_nominal)


def _covered_proposals(stored: pa.Table, incoming: pa.Table) -> Mask:
    """Which stored proposals duplicate a new named box."""
    named = incoming.filter(incoming["name"].is_valid())
    if not len(named) or not stored["name"].null_count:
        return np.zeros(len(stored), dtype=bool)
    is_covered = is_proposal(stored)
    is_covered[is_covered] = duplicates(stored.filter(is_covered), named)
    return is_covered


def _outdated(
    stored: pa.Table, overlay: _Overlay, redrawn: Column, crowds: pa.Table | None, deleted: Column | None
) -> Mask:
    """The stored objects that go unless the new scenes list them."""
    is_outdated = among(stored["image_id"], redrawn)
    if deleted is not None:
        is_outdated = is_outdated | among(stored["id"], deleted)
    is_outdated = is_outdated & mask(stored["name"].is_valid())
    if len(overlay.after):  # in a renumbered file, an object that has taken another's id leaves its own behind
        rows = np.flatnonzero(~overlay.returns & among(stored["image_id"], overlay.after["image_id"]))
        is_outdated[rows[repeats(stored.take(rows), overlay.after) >= 0]] = True
    if crowds is not None and len(crowds):
        image_ids = crowds["image_id"].take(pc.index_in(stored["id"], value_set=crowds["id"]))
        is_outdated |= mask(pc.equal(image_ids, stored["image_id"]))
    return is_outdated


def _follow(changed: pa.Table, dropped: pa.Table, incoming: pa.Table) -> tuple[Moves, dict[str, str], Column]:
    """`Merge`'s moves, renumbered and stale. `incoming` starts with the new content of the `changed` objects."""
    old = pa.concat_tables([changed, dropped])
    rows, place = successors(old, incoming), ["image_id", *BOX_COLUMNS]
    now = incoming[: len(changed)]
    is_unplaced = mask(pc.or_(changed["x"].is_null(), now["x"].is_null()))
    is_itself = ~differs(changed.select(place), now.select(place))
    is_itself |= is_unplaced & mask(pc.equal(changed["image_id"], now["image_id"]))
    own = np.flatnonzero(is_itself & (rows[: len(changed)] < 0) & ~np.isin(np.arange(len(changed)), rows))
    rows[own] = own
    new = incoming.take(pa.array(rows, mask=rows < 0))
    is_stale = differs(old.select(place), new.select(place))
    pairs = list(zip(old["id"].to_pylist(), new["id"].to_pylist(), is_stale, strict=True))
    moves = {before: after for before, after, _ in pairs if before != after}
    renumbered = {before: after for before, after, stale in pairs if before != after and not stale}
    return moves, renumbered, old["id"].filter(is_stale)


def _moved_edges(edges: pa.Table, moves: Moves) -> pa.Table:
    """Edges follow their ends. One whose end has gone must not pass to the object that moves into its id."""
    new_ids = {old: new for old, new in moves.items() if new is not None}
    new_ids |= {new: "" for new in new_ids.values() if new in moves and new not in new_ids}
    return with_columns(edges, **{end: substituted(edges[end], new_ids) for end in ("subject_id", "object_id")})


def _completed(images: pa.Table, others: pa.Table) -> pa.Table:
    """Images with what they leave unknown filled in from `others`."""
    same = others.take(pc.index_in(images["id"], value_set=others["id"]))
    return with_columns(images, **{name: pc.coalesce(images[name], same[name]) for name in images.column_names})


def _merged_edges(
    stored: pa.Table, new: pa.Table, objects: pa.Table, first_new: int, redrawn: Column
) -> tuple[pa.Table, pa.Table, pa.Table]:
    """All edges, the added ones and the removed ones.

    In `redrawn` images, the objects from `first_new` on keep only `new`'s edges among them.
    """
    both = pa.concat_tables([stored, new])
    _, subjects, targets = codes(objects["id"], both["subject_id"], both["object_id"])
    old_keys, new_keys = np.split(edge_keys(subjects, codes(both["relation"])[0], targets), [len(stored)])
    subjects, targets = (np.minimum(end[: len(stored)], len(objects)) for end in (subjects, targets))
    image_of = np.append(codes(objects["image_id"])[0], np.int32(-1))
    stays = (image_of[subjects] == image_of[targets]) & (image_of[subjects] >= 0)
    if len(redrawn):
        is_redrawn = np.append(among(objects["image_id"], redrawn), False)[subjects]
        stays &= ~is_redrawn | (np.minimum(subjects, targets) < first_new) | _is_among(old_keys, new_keys)
    added = kept(new, ~_is_among(new_keys, old_keys))
    return pa.concat_tables([kept(stored, stays), added]), added, stored.filter(~stays)


def _is_among(keys: Rows, others: Rows) -> Mask:
    ordered = np.append(np.sort(others), -1)  # lighter on memory than np.isin
    return np.asarray(ordered[np.searchsorted(ordered[:-1], keys)] == keys)


def _chained(*columns: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
