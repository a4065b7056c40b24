"""The chance of each level, given the share of pairs that a question asks about."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit

from kgstore.graph import Floats
from lacq.questions.rules import LEVELS

_BOUNDS = np.array([*(level.low for level in reversed(LEVELS)), 1.0])
_LEAST = 1e-7


@dataclass(frozen=True)
class ShareLikelihood:
    """A reply is the interval that g(share) falls in after logistic noise. The ends of the scale are open.

    For a recall, g is the arcsine of the root, where the levels are about equally wide.
    For a precision it is the logit, since the error is mostly the factor of the relation's unknown size.
    """

    is_recall: bool
    noise: float

    def log_chance(self, share: float, low: float, high: float) -> tuple[float, float]:
        """Up to a constant, and its derivative by the share."""
        share = min(max(share, _LEAST), 1 - _LEAST)
        lower, upper = self._cuts(np.array([low, high])) - self._scaled(np.array(share))
        steepness = 0.5 / np.sqrt(share * (1 - share)) if self.is_recall else 1 / (share * (1 - share))
        slope = (expit(lower) - expit(-upper)) * steepness / self.noise
        return float(log_expit(upper) + log_expit(-lower)), float(slope)

    def level_chances(self, shares: Floats) -> Floats:
        """Shaped (*shares, levels)."""
        return np.diff(expit(self._cuts(_BOUNDS) - self._scaled(shares)[..., None]))

    def information(self, share: float, low: float, high: float) -> float:
        """The precision that a reply adds to the share's logit, were its interval a Gaussian in g(share)."""
        ends = self._scaled(np.clip([low, high], 0.005, 0.99))
        steepness = (0.5 * np.sqrt(share * (1 - share)) if self.is_recall else 1) / self.noise
        return float(steepness**2 / (np.pi**2 / 3 + (ends[1] - ends[0]) ** 2 / 12))

    def _scaled(self, shares: Floats) -> Floats:
        return np.asarray((np.arcsin(np.sqrt(shares)) if self.is_recall else logit(shares)) / self.noise)

    def _cuts(self, bounds: Floats) -> Floats:
        return np.where(bounds <= 0, -np.inf, np.where(bounds >= 1, np.inf, self._scaled(bounds)))
