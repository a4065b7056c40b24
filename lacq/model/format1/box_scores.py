"""What format 1 added for classes without features: a box's shape, its links to pool boxes, and examples nearby."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Mask, Rows
from lacq.core.items import Items
from lacq.core.maths import single
from lacq.model.box_features import box_shapes, pool_links
from lacq.model.example_scenes import scene_keys


@dataclass(frozen=True, eq=False)
class BoxScores:
    """Each array but the first three has a row per example."""

    middle: Floats  # of the pool's shapes
    spread: Floats
    link_rates: Floats
    class_of: Floats
    shapes: Floats
    links: Floats
    contexts: Floats
    keys: Floats  # tell an example's scene when it is met again

    def of(self, items: Items, rows: Rows, contexts: Floats, classes: int) -> Floats:
        """What to add to the log-odds, shaped (rows, classes)."""
        scores = np.zeros((len(rows), classes), np.float32)
        if not len(self.class_of):
            return scores
        shapes, links = (box_shapes(items, rows) - self.middle) / self.spread, pool_links(items, rows)
        keys = scene_keys(items.graph, items.image_of[rows])
        for index in np.unique(self.class_of).tolist():
            own = self.class_of == index
            scores[:, index] = 0.4 * self._by_shape(shapes, own) + 0.25 * self._by_links(links, own)
            near = np.flatnonzero(np.isin(keys, self.keys[own]))
            alike = expit(8 * contexts[near] @ self.contexts[own].T - 6) * (keys[near, None] == self.keys[own])
            scores[near, index] += 2.4 * np.log1p(5 * np.minimum(alike.sum(axis=1), 1))
        return scores

    def _by_shape(self, shapes: Floats, own: Mask) -> Floats:
        shown = np.nan_to_num((self.shapes[own] - self.middle) / self.spread)
        mean, variance = shown.mean(axis=0), (shown.var(axis=0) * len(shown) + 3) / (len(shown) + 3)
        return single(np.nansum(shapes**2 - (shapes - mean) ** 2 / variance - np.log(variance), axis=1) / 2).clip(-5, 5)

    def _by_links(self, links: Mask, own: Mask) -> Floats:
        count, seen = own.sum(), self.links[own].sum(axis=0)
        present = np.log((seen + 1) / (count * self.link_rates + 1))
        absent = np.log((count - seen + 1) / (count * (1 - self.link_rates) + 1))
        return single(links @ (present - absent) + absent.sum())
