"""Which two anchors to ask about next."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats
from lacq.similarity.belief import KIN_SHARPNESS, WAVER, Belief, chance_of_first

NEAREST = 6  # one of the pair is among these, since nobody can say which of two unlike things is less unlike
SHORTLIST = 48  # the other is among these, so that the work does not grow with the square of the anchors
AFTER_A_SKIP = 0.5  # the chance that a person can judge an anchor, for each skipped question that named it

Indices = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Pair:
    """Two anchors. The answer is expected to lower the covariance of the centre by the outer product of `shift`."""

    first: int
    second: int
    shift: Floats  # (dimensions,)

    @property
    def fall(self) -> float:
        """The expected fall in the centre's variance, summed over the dimensions."""
        return float(self.shift @ self.shift)


def best_pair(belief: Belief, asked: Collection[Indices] = (), skipped: Collection[Indices] = ()) -> Pair | None:
    """The pair whose answer tells most about the centre, or None if all have been asked, in either order.

    `skipped` are those of `asked` that got no answer. The lower index is first, so the order hints at nothing.
    """
    more = len(asked) // 20  # a long interview looks further afield
    listed = np.argsort(-belief.likeness, kind="stable")[: SHORTLIST + more]
    if len(listed) < 2:
        return None
    enough = 2 * len(asked) // (len(listed) - 1) + 1  # to leave a pair unasked, if any is
    near, far = np.triu_indices(min(max(NEAREST + more, enough), len(listed)), 1, len(listed))
    coordinates, likeness = np.split(belief.covariance(listed), [len(belief.anchors.axes)])
    kinship = belief.kinship
    moves = belief.centre_of(coordinates.T, KIN_SHARPNESS * kinship * (likeness - kinship @ likeness).T)

    def of_difference(covariance: Floats) -> Floats:
        return covariance[near, near] + covariance[far, far] - 2 * covariance[near, far]

    first, second = np.sort([listed[near], listed[far]], axis=0)
    lead = belief.likeness[first] - belief.likeness[second]
    worth = _information(lead, of_difference(likeness[listed]), belief.anchors.settings.slip)
    skips = np.bincount(np.array(list(skipped), dtype=np.int64).ravel(), minlength=len(belief.anchors))
    worth *= AFTER_A_SKIP ** (skips[first] + skips[second])
    size = len(belief.anchors)
    is_asked = np.isin(first * size + second, [min(pair) * size + max(pair) for pair in asked])
    best = np.argmax(np.where(is_asked, -np.inf, worth * of_difference(moves @ moves.T)))
    if is_asked[best]:
        return None
    return Pair(int(first[best]), int(second[best]), np.sqrt(worth[best]) * (moves[near[best]] - moves[far[best]]))


def _information(lead: Floats, variance: Floats, slip: float) -> Floats:
    """The Fisher information of an answer about a difference in likeness that has this mean and variance."""
    deviation = np.sqrt(variance + WAVER**2)
    chance = chance_of_first(lead / deviation, slip)
    slope = (1 - 2 * slip) * np.exp(-0.5 * (lead / deviation) ** 2) / (np.sqrt(2 * np.pi) * deviation)
    return np.asarray(slope**2 / (chance * (1 - chance)))
