"""A detector's pool: beside each true box, a near-duplicate of it and a box of background."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgstore.boxes import iou
from kgstore.comparing import with_columns
from kgstore.errors import InputError
from kgstore.graph import Floats
from kgstore.matrices import snapshot_of
from kgstore.progress import Progress
from kgstore.scenes import BOX_COLUMNS, Scenes
from lacq.bench.labels_data import LabelledData, vectors_for
from lacq.core.draws import generator, part_of

_TRIES = 30  # places for a background box, of which the emptiest is taken
_MEMBER_OVERLAP = 0.5


def cluttered(
    data: LabelledData, scenes: Scenes, photographs: tuple[str, ...], boxes: int, kept: Path, progress: Progress
) -> LabelledData:
    """Random images with about so many true boxes. All are embedded alike, so that no true box stands out.

    An added box has the name of the true box that it overlaps by half or more, and otherwise none.
    """
    random, whole = generator(0, "clutter"), data.snapshot.nameless
    images = random.permutation(len(whole.image_ids))
    chosen = images[np.cumsum(np.diff(whole.image_starts)[images]) <= boxes]
    truth = part_of(data.snapshot, np.isin(np.arange(len(images)), chosen))
    graph = truth.nameless
    if not photographs or np.isnan(graph.boxes).any() or not (graph.image_sizes > 0).all():
        raise InputError("a detector's pool is made from the photographs, and needs every box and image size")
    true = scenes.objects.take(np.argsort(data.order)[whole.rows_of(graph.object_ids)])
    added = {"duplicate": _jittered(graph.boxes, random), "background": np.empty_like(graph.boxes)}
    names: dict[str, list[str | None]] = {kind: [] for kind in added}
    for image, size in enumerate(graph.image_sizes):
        own = slice(*graph.image_starts[image : image + 2])
        added["background"][own] = _background(graph.boxes[own], size, random)
        for kind, new in added.items():
            for overlaps in iou(new[own, None], graph.boxes[own]):
                name = truth.names[truth.name_of[own][overlaps.argmax()]]
                names[kind].append(name if overlaps.max() >= _MEMBER_OVERLAP and name not in data.known else None)
    objects = pa.concat_tables([true, *(_copies(true, kind, added[kind], names[kind]) for kind in added)])
    dirty = Scenes(scenes.images, objects, scenes.edges[:0])
    snapshot = snapshot_of(dirty)
    targets = tuple(name for name in data.targets if truth.named(name).sum() >= 5)
    vectors: Mapping[str, Floats] = vectors_for(dirty, snapshot.nameless, None, photographs, kept, progress)
    order = snapshot.nameless.rows_of(objects["id"])
    return replace(data, snapshot=snapshot, targets=targets, order=order, vectors=vectors)


def _copies(true: pa.Table, kind: str, boxes: Floats, names: list[str | None]) -> pa.Table:
    ids = pa.array([f"{object_id} ({kind})" for object_id in true["id"].to_pylist()])
    sides = {column: pa.array(side.astype(float)) for column, side in zip(BOX_COLUMNS, boxes.T, strict=True)}
    attributes = pa.array([[]] * len(true), true["attributes"].type)
    return with_columns(true, id=ids, name=pa.array(names, pa.string()), attributes=attributes, **sides)


def _jittered(boxes: Floats, random: np.random.Generator) -> Floats:
    """Each side moves by up to 12% of the box's size."""
    corners = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    first, last = (corner + boxes[:, 2:] * random.uniform(-0.12, 0.12, (len(boxes), 2)) for corner in corners)
    return np.hstack([first, last - first])


def _background(boxes: Floats, size: Floats, random: np.random.Generator) -> Floats:
    """Each has about a true box's shape, and at most a third of the image's width and height."""
    sides = np.minimum(boxes[:, None, 2:] * random.uniform(0.7, 1.3, (len(boxes), _TRIES, 2)), size / 3)
    tried = np.concatenate([random.random(sides.shape) * (size - sides), sides], axis=2)
    emptiest = iou(tried[:, :, None], boxes).max(axis=2, initial=0).argmin(axis=1)
    return np.asarray(tried[np.arange(len(boxes)), emptiest])
