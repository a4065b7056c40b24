"""Precision and recall from replies about random samples. A reply is the share of "yes", or None for a skip."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom

from kgstore.graph import Floats, Rows
from lacq.core.labels import TIE

CONFIDENCE = 0.95
STRATA = 4
_TAIL = (1 - CONFIDENCE) / 2
_DRAWS = 4000
_PRIOR_MEMBERS = 0.25  # the model's probabilities count for no more than a quarter of a member found
_UNFORESEEN = 0.02  # of the class is allowed to lie anywhere, whatever the model says

Replies = Sequence[float | None]


@dataclass(frozen=True)
class Estimate:
    right: int
    wrong: int
    unsure: int
    precision: float | None  # the sample's
    low: float
    high: float


@dataclass(frozen=True)
class Stratum:
    """Unlabelled objects of about one probability."""

    population: int
    chance: float  # that one of them is a member, before any reply


@dataclass(frozen=True)
class Recall:
    drawn: int  # of the unlabelled objects
    missed: int  # of those
    median: float
    low: float
    high: float


def estimate(replies: Replies, population: int) -> Estimate:
    """The exact interval for a draw without replacement. An unsure reply counts against each end in turn."""
    right, wrong = _decided(replies)

    def fewest(seen: int) -> int:
        """The fewest of a kind that the population can plausibly hold, given that the sample holds `seen`."""
        return bisect_left(
            range(population), True, key=lambda k: hypergeom.sf(seen - 1, population, k, len(replies)) > _TAIL
        )

    precision = right / (right + wrong) if right + wrong else None
    low, high = fewest(right) / population, 1 - fewest(wrong) / population
    return Estimate(right, wrong, len(replies) - right - wrong, precision, low, high)


def stratify(probabilities: Floats, labelled: int) -> list[tuple[Rows, Stratum]]:
    """Split unlabelled objects, likeliest first, into groups that are expected to hold equally many misses."""
    if not len(probabilities):
        return []
    order = np.argsort(-probabilities, kind="stable")
    chances = probabilities[order] + min(_UNFORESEEN * (labelled + probabilities.sum()) / len(order), TIE)
    cuts = np.searchsorted(np.cumsum(chances), chances.sum() * np.arange(1, STRATA) / STRATA)
    parts = zip(np.split(order, cuts), np.split(chances, cuts), strict=True)
    return [(rows, Stratum(len(rows), float(own.mean()))) for rows, own in parts if len(rows)]


def estimate_recall(
    replies: Replies, population: int, confirmed: int, unlabelled: Sequence[tuple[Stratum, Replies]]
) -> Recall:
    """A Bayesian interval, with a beta prior for each group. `confirmed` labels were answers, and so are right.

    No exact one is of use: twenty replies cannot rule out that a tenth of a large pool is missed.
    """
    random = np.random.default_rng(0)

    def members(size: int, chance: float, own: Replies) -> np.ndarray:
        yes, no = _decided(own)
        rates = random.beta(_PRIOR_MEMBERS + yes, _PRIOR_MEMBERS * max(1 / chance - 1, 1) + no, _DRAWS)
        return np.asarray(yes + random.binomial(size - yes - no, rates))

    found = confirmed + members(population, 0.5, replies)
    missed = sum(members(stratum.population, stratum.chance, own) for stratum, own in unlabelled)
    recalls = np.where(found + missed > 0, found / np.maximum(found + missed, 1), 1)
    drawn = [reply for _, own in unlabelled for reply in own]
    return Recall(len(drawn), _decided(drawn)[0], *np.quantile(recalls, [0.5, _TAIL, 1 - _TAIL]).tolist())


def _decided(replies: Replies) -> tuple[int, int]:
    shares = [reply for reply in replies if reply is not None]
    return sum(share > TIE for share in shares), sum(share < TIE for share in shares)
