"""Cues that stand in for features: a box's exact shape, how it lies among other pool boxes, and examples nearby."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Graph, Mask, Rows
from kgstore.rules.join import equal_keys
from lacq.maths import single
from lacq.model.sample import WorkingSample
from lacq.model.space import Points
from lacq.tables.items import Items
from rulelearn.box_patterns import BOX_LINKS, holding

MIN_EXAMPLES, MAX_EXAMPLES = 10, 500
SHAPE_WEIGHT, SHAPE_DOUBT = 0.4, 3  # the doubt is in examples that are spread like the pool
LINK_WEIGHT, COMPANY_WEIGHT = 0.25, 2.4
_KINSHIP = 8, -6  # log-odds of one class: by likeness in context, and a constant


@dataclass(frozen=True, eq=False)
class Outlines:
    """Each array but the first three has a row per example. A class without any here gets nothing."""

    middle: Floats  # of the sample's shapes
    spread: Floats
    link_rates: Floats
    class_of: Rows
    shapes: Floats
    links: Mask
    contexts: Floats
    keys: Rows  # tell an example's scene when it is met again

    @classmethod
    def of(cls, sample: WorkingSample, examples: Sequence[Rows]) -> "Outlines":
        """From each class's examples, where there are enough of them and the items are objects without looks."""
        items = sample.items
        is_needed = items.arity == 1 and not sample.has_looks
        kept = [rows[: MAX_EXAMPLES if is_needed and len(rows) >= MIN_EXAMPLES else 0] for rows in examples]
        rows = np.concatenate(kept).astype(np.int64)
        sampled = np.ma.masked_invalid(_shapes(items, sample.rows))
        usual_links = _links(items, sample.rows[sample.in_pool] if len(rows) else rows)
        return cls(
            single(sampled.mean(axis=0).filled(0)),
            single(sampled.std(axis=0).filled(1) + 1e-3),
            single((usual_links.sum(axis=0) + 1) / (len(usual_links) + 2)),
            np.repeat(np.arange(len(kept)), [len(own) for own in kept]),
            _shapes(items, rows),
            _links(items, rows),
            sample.locate(rows).points.context,
            _scene_keys(items.graph, items.image_of[rows]),
        )

    def scores(self, items: Items, rows: Rows, points: Points, classes: int) -> Floats:
        """What to add to the log-odds, shaped (rows, classes)."""
        scores = np.zeros((len(rows), classes), np.float32)
        if not len(self.class_of):
            return scores
        shapes, keys = self._standard(_shapes(items, rows)), _scene_keys(items.graph, items.image_of[rows])
        links = _links(items, rows)
        for index, (mean, variance) in self._bells.items():
            likelier = np.nansum(shapes**2 - (shapes - mean) ** 2 / variance - np.log(variance), axis=1) / 2
            own = self.class_of == index
            near = np.flatnonzero(np.isin(keys, self.keys[own]))
            kinship = expit(_KINSHIP[0] * points.context[near] @ self.contexts[own].T + _KINSHIP[1])
            company = (kinship * (keys[near, None] == self.keys[own])).sum(axis=1)
            scores[:, index] = SHAPE_WEIGHT * likelier.clip(-5, 5) + LINK_WEIGHT * self._telling(links, own)
            scores[near, index] += COMPANY_WEIGHT * np.log1p(5 * np.minimum(company, 1))
        return scores

    def _telling(self, links: Mask, own: Mask) -> Floats:
        """Naive Bayes, over the links that a box has and those that it lacks."""
        count, seen = own.sum(), self.links[own].sum(axis=0)
        present = np.log((seen + 1) / (count * self.link_rates + 1))
        absent = np.log((count - seen + 1) / (count * (1 - self.link_rates) + 1))
        return single(links @ (present - absent) + absent.sum())

    def _standard(self, shapes: Floats) -> Floats:
        return single((shapes - self.middle) / self.spread)

    @cached_property
    def _bells(self) -> dict[int, tuple[Floats, Floats]]:
        """Each class's mean and variance of shape."""
        bells = {}
        for index in np.unique(self.class_of).tolist():
            shapes = np.nan_to_num(self._standard(self.shapes[self.class_of == index]))
            variance = (shapes.var(axis=0) * len(shapes) + SHAPE_DOUBT) / (len(shapes) + SHAPE_DOUBT)
            bells[index] = shapes.mean(axis=0), variance
        return bells


def _shapes(items: Items, rows: Rows) -> Floats:
    """The logs of aspect and of the share of the image, and the height in it; NaN where a box or a size is missing."""
    _, y, w, h = items.graph.boxes[items.objects[rows, 0]].T
    width, height = items.graph.image_sizes[items.image_of[rows]].T
    with np.errstate(all="ignore"):
        shapes = np.column_stack([np.log(w / h), np.log(w * h / (width * height)), (y + h / 2) / height])
    return single(np.where(np.abs(shapes) < 1e6, shapes, np.nan))


def _links(items: Items, rows: Rows) -> Mask:
    """Shaped (rows, BOX_LINKS): whether the box stands so to another of the pool. Patterns cover only known classes."""
    links = np.zeros((len(rows), len(BOX_LINKS)), dtype=bool)
    sides = items.graph.boxes.T
    for here, there in equal_keys(items.image_of[rows], items.image_of) if len(rows) else ():
        is_other = items.pool[there] & (there != rows[here])
        here, there = here[is_other], there[is_other]
        for link, pairs in enumerate(holding(sides[:, rows[here]], sides[:, there])):
            links[here[pairs], link] = True
    return links


def _scene_keys(graph: Graph, images: Rows) -> Rows:
    """An id alone will not do, since another dataset may use it for another scene."""
    distinct, at = np.unique(images, return_inverse=True)
    first_boxes = graph.boxes[graph.image_starts[distinct]]
    named = zip(graph.image_ids.take(distinct).to_pylist(), first_boxes, strict=True)
    keys = [zlib.crc32(name.encode()) << 31 ^ zlib.crc32(np.nan_to_num(box).tobytes()) for name, box in named]
    return np.array(keys, dtype=np.int64)[at]
