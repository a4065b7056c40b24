"""Which stored object each box of an edited export is. Other tools renumber boxes, and round or nudge them."""

import numpy as np
import pyarrow as pa

from kgstore.boxes import SAME_BOX, SAME_THING, boxes_of, overlapping
from kgstore.graph import Floats, Graph, Mask, Rows, positions
from kgstore.readers.columns import box_columns

_ALIKE = 0.02  # overlaps that differ by less cannot tell two objects apart
_ROUNDING, _SMALLEST = 1.01, 3  # pixels


class BoxMatcher:
    """Holds each box's candidates, since the best one depends on the export that the file is compared with."""

    def __init__(self, graph: Graph, boxes: pa.Table) -> None:
        images = positions(boxes["image_id"], graph.image_ids)
        self._given = _inside(boxes_of(boxes), graph.image_sizes[images])
        self._stored = _inside(graph.boxes, graph.image_sizes[graph.image_of])
        self.is_placed = np.all(self._stored[:, 2:] >= _SMALLEST, axis=1)  # of each object: any format can hold it
        box, row, overlap = overlapping(
            pa.table({"image_id": boxes["image_id"], **box_columns(self._given)}),
            pa.table({"image_id": graph.image_ids.take(graph.image_of), **box_columns(self._stored)}),
            SAME_THING,
        )
        best = np.zeros(len(boxes))
        np.maximum.at(best, box, overlap)
        is_close = overlap >= best[box] - _ALIKE
        by_id = graph.rows_of(boxes["id"].combine_chunks())
        boxless = np.flatnonzero(
            (by_id >= 0) & (graph.image_of[by_id] == images) & ~self.is_placed[by_id] & (best == 0)
        )
        self.box, self.row = np.r_[box[is_close], boxless], np.r_[row[is_close], by_id[boxless]]
        self._overlap = np.r_[overlap[is_close], np.ones(len(boxless))]
        self._has_id = by_id[self.box] == self.row

    def rows(self, classes: Rows, has_class: Mask) -> Rows:
        """Each box's row of the graph, or -1. `has_class` says of each candidate whether it was exported as that class.

        Where objects share a box, each gets one of each class that it had, and another class goes to one that got none.
        """
        usable = np.flatnonzero(has_class | self._has_id | (self._overlap >= SAME_BOX))
        usable = usable[np.lexsort((~self._has_id[usable], -self._overlap[usable], ~has_class[usable]))]
        rows = np.full(len(self._given), -1)
        rows[self.box[usable[::-1]]] = self.row[usable[::-1]]
        is_ambiguous = np.bincount(self.box[usable], minlength=len(rows))[self.box[usable]] > 1
        settled, taken = set(), set[tuple[int, int | None]]()
        for pair in usable[is_ambiguous].tolist():
            box, row = int(self.box[pair]), int(self.row[pair])
            if box not in settled and (row, int(classes[box]) if has_class[pair] else None) not in taken:
                rows[box] = row
                settled.add(box)
                taken |= {(row, int(classes[box])), (row, None)}
        return rows

    def moved(self, rows: Rows) -> int:
        """How many matched boxes differ from their object's."""
        return int(np.any(np.abs(self._given - self._stored[rows]) > _ROUNDING, axis=1)[rows >= 0].sum())


def _inside(boxes: Floats, sizes: Floats) -> Floats:
    """Cut at the edges of their images, as for a trainer."""
    limits = np.nan_to_num(sizes, nan=np.inf)
    low, high = (np.clip(corner, 0, limits) for corner in (boxes[:, :2], boxes[:, :2] + boxes[:, 2:]))
    return np.hstack([low, high - low])
