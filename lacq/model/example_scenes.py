"""Without features, a box that is shaped like an example in the same image is good evidence of its class."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats, Graph, Rows
from lacq.core.items import Items
from lacq.core.maths import single
from lacq.model.box_features import box_shapes

_MOST_EXAMPLES = 500  # of a class
_SPREADS = single([0.7, 1.3, 0.15])  # of `box_shapes`, between two members in one image


@dataclass(frozen=True, eq=False)
class ExampleScenes:
    """A row per example. There are none where the items have features, or are pairs."""

    class_of: Rows
    keys: Rows
    shapes: Floats

    @classmethod
    def of(cls, items: Items, examples: Sequence[Rows]) -> "ExampleScenes":
        kept = [rows[: _MOST_EXAMPLES * (items.arity == 1 and items.appearance is None)] for rows in examples]
        rows, class_of = np.concatenate(kept).astype(int), np.repeat(np.arange(len(kept)), [*map(len, kept)])
        return cls(class_of, scene_keys(items.graph, items.image_of[rows]), box_shapes(items, rows))

    def scores(self, items: Items, rows: Rows, classes: int) -> Floats:
        """Shaped (rows, classes), on the scale of a name's score. An example gets nothing from itself."""
        likeness = np.zeros((len(rows), classes), np.float32)
        if len(self.keys):
            keys = scene_keys(items.graph, items.image_of[rows])
            near = np.flatnonzero(np.isin(keys, self.keys))
            at, example = np.nonzero(keys[near, None] == self.keys)
            distances = np.nansum(np.square((box_shapes(items, rows[near[at]]) - self.shapes[example]) / _SPREADS), 1)
            np.add.at(likeness, (near[at], self.class_of[example]), np.exp(-distances / 2) * (distances > 0))
        return single(2 * np.log1p(5 * np.minimum(likeness, 1)))


def scene_keys(graph: Graph, images: Rows) -> Rows:
    """An id alone will not do, since another dataset may use it for another scene."""
    distinct, at = np.unique(images, return_inverse=True)
    first_boxes = graph.boxes[graph.image_starts[distinct]]
    named = zip(graph.image_ids.take(distinct).to_pylist(), first_boxes, strict=True)
    keys = [zlib.crc32(name.encode()) << 31 ^ zlib.crc32(np.nan_to_num(box).tobytes()) for name, box in named]
    return np.array(keys, dtype=np.int64)[at]
