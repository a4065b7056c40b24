"""From scenes as a file gives them to scenes that a store may load."""

from collections import Counter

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
    is_first,
    kept,
    mask,
    nearby_positions,
    with_columns,
)
from kgstore.errors import InputError
from kgstore.graph import Rows, positions
from kgstore.scenes import BOX_COLUMNS, EDGES, Scenes

MAX_TEXT_BYTES = 2_000  # Neo4j cannot index much longer keys

EDGES_BY_IMAGE = EDGES.append(pa.field("image_id", pa.string()))
"""The edges of a format that nests objects inside images, where two images may use the same object id."""


def check(scenes: Scenes, left_out: Counter[str]) -> Scenes:
    """Make ids unique, boxes finite, and edges distinct links between two objects of one image.

    What can be dropped without a guess is dropped and counted in `left_out`. The rest is an `InputError`.
    """
    _check_texts(scenes)
    images = _distinct(_tidy_images(scenes.images), "image", left_out)
    objects, edges = _tidy_objects(scenes.objects, left_out), scenes.edges
    (rows,) = codes(objects["id"])
    if len(rows) and rows[-1] != len(rows) - 1:  # some id repeats
        if "image_id" in edges.column_names:
            objects, edges = _scoped_by_image(objects, edges, left_out)
        objects = _distinct(objects, "object", left_out)
    subjects, targets = (nearby_positions(edges[end], objects["id"]) for end in ("subject_id", "object_id"))
    image_of = positions(objects["image_id"], images["id"])
    if np.any(image_of < 0):
        stray = objects.slice(int(np.argmin(image_of)), 1).to_pylist()[0]
        raise InputError(f"object {stray['id']!r} is in image {stray['image_id']!r}, which is not listed")
    return Scenes(images, objects, _sound_edges(edges.select(EDGES.names), subjects, targets, image_of, left_out))


def _check_texts(scenes: Scenes) -> None:
    ids = {"an image id": scenes.images["id"], "an object id": scenes.objects["id"]}
    for what, column in ids.items():
        blank = ~mask(pc.not_equal(column, ""))
        if blank.any():
            raise InputError(f"{what} is missing (number {int(blank.argmax()) + 1:,} of {len(blank):,})")
    words = {
        "a name": scenes.objects["name"],
        "an attribute": pc.list_flatten(scenes.objects["attributes"]),
        "a relation": scenes.edges["relation"],
    }
    for what, column in (ids | words).items():
        lengths = pc.binary_length(column)
        if (pc.max(lengths).as_py() or 0) > MAX_TEXT_BYTES:
            start = column.filter(pc.greater(lengths, MAX_TEXT_BYTES))[0].as_py()[:30]
            raise InputError(f"{what} that starts {start!r} is longer than the limit of {MAX_TEXT_BYTES:,} bytes")


def _tidy_images(images: pa.Table) -> pa.Table:
    """Tools write 0 or -1 for a size that they do not know."""
    sizes = {
        side: pc.if_else(pc.and_(pc.is_finite(images[side]), pc.greater(images[side], 0)), images[side], None)
        for side in ("width", "height")
    }
    return with_columns(images, **sizes, file=_blank_as_null(images["file"]))


def _tidy_objects(objects: pa.Table, left_out: Counter[str]) -> pa.Table:
    is_finite = np.all([mask(pc.is_finite(objects[name])) for name in BOX_COLUMNS], axis=0)
    is_sound = is_finite & mask(pc.greater_equal(pc.min_element_wise(objects["w"], objects["h"]), 0))
    is_absent = np.all([mask(objects[name].is_null()) for name in BOX_COLUMNS], axis=0)
    if unsound := int(np.sum(~is_sound & ~is_absent)):
        left_out["boxes that are incomplete, infinite or of negative size (their objects are kept)"] += unsound
        objects = with_columns(objects, **{name: pc.if_else(is_sound, objects[name], None) for name in BOX_COLUMNS})
    if objects["attributes"].null_count:
        objects = with_columns(objects, attributes=objects["attributes"].fill_null([]))
    return with_columns(objects, name=_blank_as_null(objects["name"]))


def _blank_as_null(texts: Column) -> Column:
    is_blank = pc.equal(texts, "")
    return pc.if_else(is_blank, None, texts) if pc.any(is_blank).as_py() else texts


def _distinct(table: pa.Table, noun: str, left_out: Counter[str]) -> pa.Table:
    (numbers,) = codes(table["id"])
    first = is_first(numbers)
    if first.all():
        return table
    distinct, repeats = table.filter(first), table.filter(~first)
    originals = distinct.take(numbers[~first])
    conflicts = differs(originals, repeats)
    if conflicts.any():
        row = int(conflicts.argmax())
        difference = describe_difference(originals, repeats, row)
        raise InputError(f"{noun} {repeats['id'][row].as_py()!r} appears twice, with {difference}")
    left_out[f"repeated {noun}s"] += len(repeats)
    return distinct


def _scoped_by_image(objects: pa.Table, edges: pa.Table, left_out: Counter[str]) -> tuple[pa.Table, pa.Table]:
    """Put the image in front of each object id that several images use."""
    uses = objects.group_by("id", use_threads=False).aggregate([("image_id", "count_distinct")])
    shared = uses.filter(pc.greater(uses["image_id_count_distinct"], 1))["id"]
    left_out["object ids that several images use (those objects are kept as IMAGE:ID)"] += len(shared)

    def scoped(table: pa.Table, column: str) -> Column:
        longer = pc.binary_join_element_wise(table["image_id"], table[column], ":")
        return pc.if_else(among(table[column], shared), longer, table[column])

    return (
        with_columns(objects, id=scoped(objects, "id")),
        with_columns(edges, subject_id=scoped(edges, "subject_id"), object_id=scoped(edges, "object_id")),
    )


def _sound_edges(edges: pa.Table, subjects: Rows, targets: Rows, image_of: Rows, left_out: Counter[str]) -> pa.Table:
    """`subjects` and `targets` are rows of the objects, or -1 where there is no such object."""
    image_of = np.append(image_of, np.int32(-1))
    subject_image, target_image = image_of[subjects], image_of[targets]
    (relations,) = codes(edges["relation"])
    faults = {
        "dangling edges": (subject_image < 0) | (target_image < 0),
        "edges without a relation": ~mask(pc.not_equal(edges["relation"], "")),
        "edges from an object to itself": subjects == targets,
        "edges between two images": subject_image != target_image,
        "repeated edges": ~is_first(edge_keys(subjects + 1, relations + 1, targets + 1)),
    }
    keep = np.ones(len(edges), dtype=bool)
    for reason, rows in faults.items():
        left_out[reason] += int(np.count_nonzero(rows & keep))
        keep &= ~rows
    return kept(edges, keep)
