"""What geometry says beyond the patterns: a box's exact shape, and how it lies among the other boxes of the pool."""

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Mask, Rows
from kgstore.rules.join import equal_keys
from lacq.core.items import Items
from lacq.core.maths import single
from rulelearn.box_patterns import BOX_LINKS, holding

_BINS = 10  # for each of three measures of shape


def box_feature_count(items: Items) -> int:
    """Links take long to find, and add little to an object's features. Pairs have neither."""
    return (3 * _BINS + len(BOX_LINKS) * (items.appearance is None)) * (items.arity == 1)


def box_features(items: Items, rows: Rows, count: int) -> sparse.csr_array:
    """Shaped (rows, count), and scaled like patterns: the bins of its shape, then its links if `count` has room."""
    places = box_shapes(items, rows) / [3.5, 9, 1] + [0.5, 1, 0]  # nearly all from 0 to 1
    at, measure = np.nonzero(np.isfinite(places))
    columns = measure * _BINS + np.clip(places[at, measure] * _BINS, 0, _BINS - 1).astype(int)
    if count > 3 * _BINS:
        linked, links = np.nonzero(pool_links(items, rows))
        at, columns = np.append(at, linked), np.append(columns, 3 * _BINS + links)
    return sparse.csr_array((np.full(len(at), 0.25, np.float32), (at, columns)), shape=(len(rows), count))


def box_shapes(items: Items, rows: Rows) -> Floats:
    """Shaped (rows, 3): the logs of aspect and of the share of the image, and the height in it. NaN where unknown."""
    _, y, w, h = items.graph.boxes[items.objects[rows, 0]].T
    width, height = items.graph.image_sizes[items.image_of[rows]].T
    with np.errstate(all="ignore"):
        shapes = np.column_stack([np.log(w / h), np.log(w * h / (width * height)), (y + h / 2) / height])
    return single(np.where(np.abs(shapes) < 1e6, shapes, np.nan))


def pool_links(items: Items, rows: Rows) -> Mask:
    """Shaped (rows, BOX_LINKS): whether the box stands so to another of the pool. Patterns cover only known classes."""
    links = np.zeros((len(rows), len(BOX_LINKS)), dtype=bool)
    sides = items.graph.boxes.T
    for here, there in equal_keys(items.image_of[rows], items.image_of) if len(rows) else ():
        is_other = items.pool[there] & (there != rows[here])
        here, there = here[is_other], there[is_other]
        for link, pairs in enumerate(holding(sides[:, rows[here]], sides[:, there])):
            links[here[pairs], link] = True
    return links
