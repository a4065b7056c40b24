"""Which two anchors to ask about next."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats
from lacq.similarity.belief import INVERSE_TEMPERATURE, JUDGEMENT_NOISE, Belief, chance_of_first

NEAREST = 6  # one of the pair is among these, since nobody can say which of two unlike things is less unlike
SHORTLIST = 48  # the other is among these, so that the work does not grow with the square of the anchors
SKIP_DISCOUNT = 0.5  # the chance that a person can judge an anchor, for each skipped question that named it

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
    """The pair with the largest expected fall in the centre's variance, or None if all have been asked.

    `skipped` are those of `asked` that got no answer. The lower index is first, so the order hints at nothing.
    """
    more = len(asked) // 20  # the lists grow as their pairs are used up
    listed = np.argsort(-belief.similarity, kind="stable")[: SHORTLIST + more]
    if len(listed) < 2:
        return None
    enough = 2 * len(asked) // (len(listed) - 1) + 1  # to leave a pair unasked, if any is
    near, far = np.triu_indices(min(max(NEAREST + more, enough), len(listed)), 1, len(listed))
    coordinates, similarity = np.split(belief.covariance(listed), [len(belief.anchors.axes)])
    anchor_weights = belief.anchor_weights
    moves = belief.centre_of(
        coordinates.T, INVERSE_TEMPERATURE * anchor_weights * (similarity - anchor_weights @ similarity).T
    )

    def of_difference(covariance: Floats) -> Floats:
        return covariance[near, near] + covariance[far, far] - 2 * covariance[near, far]

    first, second = np.sort([listed[near], listed[far]], axis=0)
    difference = belief.similarity[first] - belief.similarity[second]
    information = _information(difference, of_difference(similarity[listed]), belief.anchors.settings.slip)
    skips = np.bincount(np.array(list(skipped), dtype=np.int64).ravel(), minlength=len(belief.anchors))
    information *= SKIP_DISCOUNT ** (skips[first] + skips[second])
    size = len(belief.anchors)
    is_asked = np.isin(first * size + second, [min(pair) * size + max(pair) for pair in asked])
    best = np.argmax(np.where(is_asked, -np.inf, information * of_difference(moves @ moves.T)))
    if is_asked[best]:
        return None
    return Pair(
        int(first[best]), int(second[best]), np.sqrt(information[best]) * (moves[near[best]] - moves[far[best]])
    )


def _information(difference: Floats, variance: Floats, slip: float) -> Floats:
    """The Fisher information of an answer about a difference in similarity that has this mean and variance."""
    deviation = np.sqrt(variance + JUDGEMENT_NOISE**2)
    chance = chance_of_first(difference / deviation, slip)
    slope = (1 - 2 * slip) * np.exp(-0.5 * (difference / deviation) ** 2) / (np.sqrt(2 * np.pi) * deviation)
    return np.asarray(slope**2 / (chance * (1 - chance)))
