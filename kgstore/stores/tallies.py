"""Counts of its objects that each Image node stores, so that a query need not visit the objects."""

from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import is_first, nearby_positions
from kgstore.graph import Rows, positions
from kgstore.rules.geometry import BOX_PREDICATES, Box
from kgstore.scenes import BOX_COLUMNS, Scenes

SHAPES = (
    *("box_wide", "box_lying", "box_square", "box_tall"),
    *("box_tiny", "box_small", "box_medium", "box_large"),
    *("box_high", "box_level", "box_low"),
)
"""An image's `shapes` count its objects that pass each test, so a change here changes the workspace's format."""


def token(attribute: str) -> str:
    """How an image lists an attribute. No token occurs inside another, or across two."""
    return f"<{quote(attribute, errors='surrogatepass')}>"


def images_of(scenes: Scenes) -> tuple[Rows, Rows]:
    """The row of each object's image, and of each edge's."""
    image_of = positions(scenes.objects["image_id"], scenes.images["id"].combine_chunks())
    return image_of, image_of[nearby_positions(scenes.edges["subject_id"], scenes.objects["id"])]


def with_tallies(scenes: Scenes, image_of_object: Rows, image_of_edge: Rows) -> pa.Table:
    """The images, each with its number of objects, of relations and of each shape, and its objects' attributes."""
    images = scenes.images
    for column, image_of in (("objects", image_of_object), ("relations", image_of_edge)):
        images = images.append_column(column, pa.array(np.bincount(image_of, minlength=len(images))))
    sizes = (images[side].to_numpy()[image_of_object] for side in ("width", "height"))
    boxes = Box(*(scenes.objects[column].to_numpy() for column in BOX_COLUMNS), *sizes)
    tests = filter(None, (BOX_PREDICATES[name].test for name in SHAPES))
    with np.errstate(over="ignore", invalid="ignore"):
        counts = np.column_stack([np.bincount(image_of_object[test(boxes)], minlength=len(images)) for test in tests])
    shapes = pa.FixedSizeListArray.from_arrays(counts.ravel(), len(SHAPES)).cast(pa.list_(pa.int64()))
    images = images.append_column("shapes", shapes)
    return images.append_column("tokens", _tokens(scenes.objects["attributes"], image_of_object, len(images)))


def _tokens(lists: pa.ChunkedArray, image_of: Rows, images: int) -> pa.Array:
    """For each image, an attribute's token for every object that has it. Neo4j searches a text faster than a list."""
    words, bearers = pc.list_flatten(lists), np.asarray(pc.list_parent_indices(lists))
    vocabulary = words.unique()
    word_of = positions(words, vocabulary)
    distinct = np.flatnonzero(is_first(bearers * len(vocabulary) + word_of))
    order = distinct[np.argsort(image_of[bearers[distinct]], kind="stable")]
    starts = np.searchsorted(image_of[bearers[order]], np.arange(images + 1)).astype(np.int32)
    tokens = pa.array([token(word or "") for word in vocabulary.to_pylist()], pa.string())
    return pc.binary_join(pa.ListArray.from_arrays(starts, tokens.take(word_of[order])), "")
