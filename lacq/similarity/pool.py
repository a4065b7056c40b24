"""From beliefs about centres to probabilities, with the help of the unlabelled pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from kgstore.graph import Floats
from lacq.maths import unit
from lacq.similarity.anchors import Anchors
from lacq.similarity.belief import Belief

ROUNDS = 4  # of self-training
POOL_WORTH, PRIOR_WORTH = 12.0, 5.0  # in examples: what a large pool and the anchors each tell of a centre
HALF_WORTH = 20.0  # members in a pool that is worth half as much as a large one
MOST_NAMED = 0.9  # of the pool; the rest is always left to classes that nobody has named
MOST_SHARE = 0.5
TIMID, CROWDED = 0.5, 0.25  # the boldness of classes without rivals, and the named share at which it is in full
_LOG_SIZES = np.linspace(-2.5, 2.5, 41)  # of a new class, relative to a typical known one


@dataclass(frozen=True)
class Calibration:
    """Log-odds gain `slope * reach` for each unit toward a class's centre, and start `bar * reach ** 2` down."""

    slope: float = 0.3
    bar: float = 0.15


@dataclass(frozen=True, eq=False)
class LinearOdds:
    """A linear log-odds for each class, against "none of these"."""

    weights: Floats  # (classes, dimensions)
    biases: Floats  # (classes,)

    def logits(self, points: Floats) -> Floats:
        return np.asarray(points @ self.weights.T.astype(points.dtype) + self.biases.astype(points.dtype))

    def probabilities(self, points: Floats) -> Floats:
        """Shaped (points, classes). "None of these" has a log-odds of 0, and is left out."""
        return np.asarray(softmax(np.pad(self.logits(points), ((0, 0), (1, 0))), axis=1)[:, 1:])


@dataclass(frozen=True, eq=False)
class PoolSample:
    """A sample of the unlabelled points, possibly empty, and the share of them that one class is expected to have."""

    points: Floats
    share: float
    calibration: Calibration
    boldness: float  # multiplies slope and share in self-training, since calibrated classes that overlap stay timid

    @cached_property
    def mean(self) -> Floats:
        """Drawn toward the origin where the points are few."""
        return np.asarray(self.points.sum(axis=0) / (len(self.points) + HALF_WORTH))

    def lines(self, beliefs: Sequence[Belief], rounds: int = ROUNDS) -> LinearOdds:
        """The classes compete for the pool, and each centre moves toward the points that it wins."""
        centres = believed = np.array([belief.centre for belief in beliefs])
        reaches = np.array([belief.reach for belief in beliefs])
        worths = np.array([PRIOR_WORTH + belief.examples for belief in beliefs])[:, None]
        # With no rival to hold it back, a bold class spreads over its unnamed look-alikes.
        boldness = TIMID + (self.boldness - TIMID) * (len(beliefs) > 1) * min(1, self.share * len(beliefs) / CROWDED)
        for _ in range(rounds):
            won = self._lines(centres, reaches, boldness).probabilities(self.points)
            weight = POOL_WORTH / (won.sum(axis=0)[:, None] + HALF_WORTH)
            centres = (worths * believed + weight * (won.T @ self.points)) / (
                worths + weight * won.sum(axis=0)[:, None]
            )
        return self._lines(centres, reaches, 1.0)

    def _lines(self, centres: Floats, reaches: Floats, boldness: float) -> LinearOdds:
        share = min(boldness * self.share, MOST_NAMED / len(centres))
        weights = boldness * self.calibration.slope * reaches[:, None] * unit(centres - self.mean)
        prior = np.log(share / (1 - share * len(centres)))
        return LinearOdds(weights, prior - boldness * self.calibration.bar * reaches**2 - weights @ self.mean)


def expected_share(points: Floats, anchors: Anchors, of_known: float) -> float:
    """The share of the pool that a new class has, if a typical known class would be `of_known` of it.

    The pool's mean tells more: that of K equal classes strays from the origin by 1/K of a centre's squared length.
    """
    shares = np.minimum(of_known * np.exp(_LOG_SIZES), MOST_SHARE)
    energies = np.linalg.svdvals(anchors.centres) ** 2 / len(anchors)
    freedom = energies.sum() ** 2 / max((energies**2).sum(), 1e-12)
    length = max(energies.sum() - (points.shape[1] / anchors.counts).mean(), 1e-9)
    sampling = points.shape[1] * (1 / len(points) + 1 / anchors.counts.sum())
    ratios = (points.mean(axis=0) ** 2).sum() / (length * (shares + 1 / len(anchors)) + sampling)
    posterior = softmax(freedom / 2 * (np.log(ratios + 1e-12) - ratios) - _LOG_SIZES**2 / 2)  # chi-squared, log-normal
    return float(np.exp(posterior @ np.log(shares)))
