"""All that is fitted before any example or answer is seen: the space, the anchors and the pool."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from kgstore.graph import Rows
from lacq.similarity.anchors import Anchors
from lacq.similarity.comparisons import Comparer
from lacq.similarity.pool import PoolSample, expected_share
from lacq.similarity.practice import FOLDS, practise
from lacq.similarity.space import WhitenedSpace, fit_spaces, principal_axes
from lacq.simulating.draws import generator
from lacq.tables.items import Appearance, Items

ANCHOR_SAMPLE, POOL_SAMPLE = 20_000, 10_000
LEAST_PER_ANCHOR = 40  # kept however many anchors there are
LEAST_FOR_SCATTER = 200  # known points beyond the first of each class
ASSUMED_SHARE = 0.1  # where too few classes are known to judge it


@dataclass(frozen=True, eq=False)
class Background:
    """`pool.points` are the items in `rows`, a random share `sampled` of the pool's items that have features."""

    space: WhitenedSpace
    comparer: Comparer
    pool: PoolSample
    rows: Rows
    sampled: float


def fit_background(items: Items, appearance: Appearance, targets: Collection[str], seed: int) -> Background:
    random = generator(seed, "similarity")
    shuffled = random.permutation(np.flatnonzero(appearance.present))
    is_anchor = np.array([name not in targets for name in items.known] + [False])  # NO_CLASS indexes the last
    named = shuffled[is_anchor[items.known_of[shuffled]]]
    known, class_of, sizes = np.unique(items.known_of[named], return_inverse=True, return_counts=True)
    kept = _first_of_each(class_of, max(LEAST_PER_ANCHOR, ANCHOR_SAMPLE // max(len(known), 1)))
    vectors, class_of = appearance.at(named[kept]), class_of[kept]
    whole_pool = shuffled[items.pool[shuffled]]
    rows = np.sort(whole_pool[:POOL_SAMPLE])

    basis, basis_class = vectors, class_of
    if len(known) < 2 * FOLDS or len(vectors) - len(known) < LEAST_FOR_SCATTER:  # everything counts as one more class
        extra = appearance.at(shuffled[:POOL_SAMPLE])
        basis, basis_class = np.vstack([vectors, extra]), np.append(class_of, np.full(len(extra), len(known)))
    axes = principal_axes(basis[:: 1 + len(basis) // 5_000])
    settings = practise(vectors, class_of, axes, random)
    (space,) = fit_spaces(basis, basis_class, axes, (settings.shrinkage,))
    anchors = Anchors.of(space.points(vectors), class_of, settings.spread)
    points = space.points(appearance.at(rows))
    can_judge = basis is vectors and len(rows) > 0
    share = expected_share(points, anchors, float(np.median(sizes)) / len(whole_pool)) if can_judge else ASSUMED_SHARE
    comparer = Comparer([items.known[index] for index in known], anchors)
    return Background(
        space,
        comparer,
        PoolSample(points, share, settings.calibration, settings.boldness),
        rows,
        len(rows) / max(len(whole_pool), 1),
    )


def _first_of_each(class_of: Rows, count: int) -> Rows:
    order = np.argsort(class_of, kind="stable")
    place = np.arange(len(order)) - np.searchsorted(class_of[order], class_of[order])
    return order[place < count]
