"""Some of the images, for trying many rules at a cost that does not grow with the data."""

import numpy as np

from kgstore.graph import Rows
from kgstore.rules import join
from kgstore.rules.rule import Rule
from lacq.core.items import Items, item_rows


class ImageSubset:
    """A rule never reaches beyond one image, so what it covers here is exact."""

    def __init__(self, items: Items, images: Rows) -> None:
        is_kept = np.zeros(len(items.graph.image_ids), dtype=bool)
        is_kept[images] = True
        self._whole = items.graph
        self._part, self._objects = items.graph.of_images(is_kept)
        self.rows = np.flatnonzero(is_kept[items.image_of])
        self.scale = len(items) / max(len(self.rows), 1)  # how many items one here stands for

    def covered(self, rule: Rule) -> Rows:
        """The sorted rows, in the whole table, of the items here that satisfy a rule's body."""
        found = join.covered(self._part, rule)[:, None] if rule.arity == 1 else join.covered_pairs(self._part, rule)
        return item_rows(self._whole, self._objects[found])
