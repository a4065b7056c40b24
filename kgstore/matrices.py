"""From scenes to matrices."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from kgstore.comparing import nearby_positions
from kgstore.graph import Floats, Graph, Rows, Snapshot, incidence, positions
from kgstore.scenes import BOX_COLUMNS, Scenes


def snapshot_of(scenes: Scenes, version: str = "") -> Snapshot:
    """Index checked scenes. The order of their rows makes no difference."""
    images = scenes.images.sort_by("id")
    image_ids = images["id"].combine_chunks()
    objects = scenes.objects.append_column("image", pa.array(positions(scenes.objects["image_id"], image_ids)))
    order = pc.sort_indices(objects, [("image", "ascending"), ("id", "ascending")])
    objects = objects.drop_columns("image_id").take(order)
    object_ids = objects["id"].combine_chunks()
    names, name_of = _encode(objects["name"])
    attribute_lists = objects["attributes"].combine_chunks()
    attributes, attribute_of = _encode(pc.list_flatten(attribute_lists))
    bearer = np.asarray(pc.list_parent_indices(attribute_lists))
    relations, relation_of = _encode(scenes.edges["relation"])
    row_of = np.asarray(pc.inverse_permutation(order.cast(pa.int32())))
    subjects, targets = (
        row_of[nearby_positions(scenes.edges[end], scenes.objects["id"])] for end in ("subject_id", "object_id")
    )
    nameless = Graph(
        object_ids=object_ids,
        image_ids=image_ids,
        image_files=images["file"].combine_chunks(),
        image_of=objects["image"].to_numpy(),
        image_sizes=_numbers(images, ("width", "height")),
        boxes=_numbers(objects, BOX_COLUMNS),
        classes=(),
        members=sparse.csc_array((len(objects), 0), dtype=bool),
        attributes=attributes,
        bearers=incidence(bearer, attribute_of, (len(objects), len(attributes))).tocsc(),
        relations=relations,
        edges=_sorted_edges(subjects, relation_of, targets, len(objects)),
    )
    return Snapshot(version, nameless, names, name_of)


def _sorted_edges(subjects: Rows, relations: Rows, targets: Rows, objects: int) -> Rows:
    """By relation, subject and target. Sorting one number for each is far quicker than sorting by three."""
    keys = np.sort((relations.astype(np.int64) * objects + subjects) * objects + targets)
    edges = np.empty((len(keys), 3), np.int32)
    keys, edges[:, 2] = np.divmod(keys, objects)
    edges[:, 1], edges[:, 0] = np.divmod(keys, objects)
    return edges


def _encode(words: pa.Array | pa.ChunkedArray) -> tuple[tuple[str, ...], Rows]:
    vocabulary = sorted(pc.unique(words).drop_null().to_pylist())
    return tuple(vocabulary), positions(words, pa.array(vocabulary, pa.string()))


def _numbers(table: pa.Table, columns: tuple[str, ...]) -> Floats:
    return np.column_stack([table[column].to_numpy() for column in columns])
