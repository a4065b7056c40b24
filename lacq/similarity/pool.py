"""From beliefs about centres to probabilities, with the help of the unlabelled pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgstore.graph import Floats
from lacq.similarity.anchors import Anchors, unit
from lacq.similarity.belief import Belief

ROUNDS = 4  # of self-training
SHARPENING = 2.0  # calibrated probabilities are too timid to pull apart classes that overlap
POOL_WORTH, PRIOR_WORTH = 12.0, 5.0  # in examples: what a large pool and the anchors each tell of a centre
HALF_WORTH = 20.0  # members in a pool that is worth half as much as a large one
LEEWAY = 1.5  # log-odds by which a class may be moved toward its expected share; a clear cluster outweighs it
MOST_NAMED = 0.9  # of the pool; the rest is always left to classes that nobody has named
MOST_SHARE = 0.5


@dataclass(frozen=True)
class Calibration:
    """Log-odds gain `slope * reach` for each unit toward a class's centre, and start `bar * reach ** 2` down."""

    slope: float = 0.3
    bar: float = 0.15


@dataclass(frozen=True, eq=False)
class Lines:
    """A linear log-odds for each class, against "none of these"."""

    weights: Floats  # (classes, dimensions)
    biases: Floats  # (classes,)

    def logits(self, points: Floats) -> Floats:
        return np.asarray(points @ self.weights.T.astype(points.dtype) + self.biases.astype(points.dtype))

    def probabilities(self, points: Floats) -> Floats:
        return chances(self.logits(points))


@dataclass(frozen=True, eq=False)
class Pool:
    """A sample of the unlabelled points, possibly empty, and the share of them that one class is expected to have."""

    points: Floats
    share: float
    calibration: Calibration

    @cached_property
    def mean(self) -> Floats:
        """Drawn toward the origin where the points are few."""
        return np.asarray(self.points.sum(axis=0) / (len(self.points) + HALF_WORTH))

    def lines(self, beliefs: Sequence[Belief], rounds: int = ROUNDS) -> Lines:
        """The classes compete for the pool, and each centre moves toward the points that it wins."""
        centres = believed = np.array([belief.centre for belief in beliefs])
        reaches = np.array([belief.reach for belief in beliefs])
        worths = np.array([PRIOR_WORTH + belief.examples for belief in beliefs])[:, None]
        for _ in range(rounds):
            won = self._lines(centres, reaches, SHARPENING).probabilities(self.points)
            weight = POOL_WORTH / (won.sum(axis=0)[:, None] + HALF_WORTH)
            centres = (worths * believed + weight * (won.T @ self.points)) / (
                worths + weight * won.sum(axis=0)[:, None]
            )
        return self._lines(centres, reaches, 1.0)

    def _lines(self, centres: Floats, reaches: Floats, sharpening: float) -> Lines:
        share = min(self.share, MOST_NAMED / len(centres))
        weights = sharpening * self.calibration.slope * reaches[:, None] * unit(centres - self.mean)
        prior = np.log(share / (1 - share * len(centres)))
        lines = Lines(weights, prior - sharpening * self.calibration.bar * reaches**2 - weights @ self.mean)
        if not len(self.points):
            return lines
        logits, moves = lines.logits(self.points), np.zeros(len(centres), self.points.dtype)
        for _ in range(6):
            moves = np.clip(moves + np.log(share / (chances(logits + moves).mean(axis=0) + 1e-12)), -LEEWAY, LEEWAY)
        return Lines(weights, lines.biases + moves)


def chances(logits: Floats) -> Floats:
    """A softmax over each row and a log-odds of 0 for "none of these", which is left out."""
    top = logits.max(axis=1, keepdims=True, initial=0)
    odds = np.exp(logits - top)
    return np.asarray(odds / (odds.sum(axis=1, keepdims=True) + np.exp(-top)))


def expected_share(points: Floats, anchors: Anchors) -> float:
    """The share of these points that a typical class among them has, judged by how far their mean is from the origin.

    The mean of K equal classes strays from the origin by 1/K of the squared length of one centre.
    """
    dimensions = points.shape[1]
    length = ((anchors.centres**2).sum(axis=1) - dimensions / anchors.counts).mean()
    stray = (points.mean(axis=0) ** 2).sum() - dimensions / len(points) - dimensions / anchors.counts.sum()
    return float(stray / max(length, 1e-9) - 1 / len(anchors))
