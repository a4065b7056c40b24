"""Answers about single objects, and what any question is expected to gain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Mask, Rows
from lacq.similarity.belief import Belief
from lacq.similarity.pool import LinearOdds

WATCHED = 300  # the points whose labels are most in doubt
BIAS_VARIANCE = 1.0


@dataclass(frozen=True, eq=False)
class Doubt:
    """A Gaussian over one class's line: a variance for each weight, and `BIAS_VARIANCE` for the bias."""

    leverage: float  # what a unit step of the centre adds to the weights
    variances: Floats

    @classmethod
    def of(cls, belief: Belief, weights: Floats) -> "Doubt":
        leverage = float(np.linalg.norm(weights)) / max(belief.reach, 1e-6)
        return cls(leverage, leverage**2 * belief.variance)

    def between(self, first: Floats, second: Floats) -> Floats:
        """The covariance of the log-odds at two sets of points."""
        return np.asarray((first * self.variances.astype(first.dtype)) @ second.T + BIAS_VARIANCE)

    def correction(self, points: Floats, logits: Floats, said: Floats) -> LinearOdds:
        """The likeliest change to the line, given answers from 0 (no) to 1 (yes) at points with these log-odds."""
        covariance, pulls = self.between(points, points), np.zeros(len(points))
        for _ in range(12):  # Newton's method, with a floor on the curvature so that it cannot overshoot far
            chance = expit(logits + covariance @ pulls)
            curvature = np.maximum(chance * (1 - chance), 0.05)
            pulls += np.linalg.solve(np.eye(len(points)) + curvature[:, None] * covariance, said - chance - pulls)
        return LinearOdds((self.variances * (pulls @ points))[None], BIAS_VARIANCE * pulls.sum(keepdims=True))


@dataclass(frozen=True, eq=False)
class Stakes:
    """One class's labels on a sample of the pool. A gain is the expected fall in squared error, per member."""

    points: Floats
    probabilities: Floats
    is_open: Mask  # neither an example nor answered
    sampled: float  # the share of the pool that `points` are
    doubt: Doubt

    def of_shift(self, shift: Floats) -> float:
        """The gain from lowering the covariance of the centre by the outer product of `shift`."""
        return float(self._sensitivity @ (self.doubt.leverage * (self.points[self._watched] @ shift)) ** 2)

    def best_object(self, may_ask: Mask) -> tuple[int, float] | None:
        """The point to ask about, and the gain: to its own label, and to others through the line."""
        candidates = self._most_doubtful(self.is_open & may_ask)
        if not len(candidates):
            return None
        points, spreads = self.points[candidates], self._spreads(candidates)
        own_variance = points**2 @ self.doubt.variances + BIAS_VARIANCE
        to_others = self._sensitivity @ self.doubt.between(self.points[self._watched], points) ** 2
        gains = to_others * spreads / (1 + spreads * own_variance) + spreads * self.sampled / self._members
        return int(candidates[gains.argmax()]), float(gains.max())

    @cached_property
    def _watched(self) -> Rows:
        return self._most_doubtful(self.is_open)

    @cached_property
    def _sensitivity(self) -> Floats:
        return self._spreads(self._watched) ** 2 / self._members

    @cached_property
    def _members(self) -> float:
        return max(float(self.probabilities.sum()), 1.0)

    def _most_doubtful(self, among: Mask) -> Rows:
        rows = np.flatnonzero(among)
        return rows[np.argsort(-self._spreads(rows), kind="stable")[:WATCHED]]

    def _spreads(self, rows: Rows) -> Floats:
        return self.probabilities[rows] * (1 - self.probabilities[rows])
