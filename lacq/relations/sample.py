"""Importance samples of the pairs. Few pairs are related, so a uniform sample would hold almost none."""

from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.core.maths import single
from lacq.relations.layout import PartnerRanks

_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class PairSample:
    rows: Rows  # sorted
    weights: Floats  # how many pairs each stands for: 1 / its chance of being drawn

    @classmethod
    def by_nearness(cls, ranks: PartnerRanks, size: int, random: np.random.Generator) -> "PairSample":
        """About `size` pairs, or all if there are no more."""
        count = len(ranks.pairs)
        if count <= size:
            return cls(np.arange(count), np.ones(count, np.float32))
        factor = _factor(ranks.nearness(random.integers(count, size=size)), size / count)
        rows, weights = [], []
        for start in range(0, count, _CHUNK):
            chances = np.minimum(factor * ranks.nearness(np.arange(start, min(start + _CHUNK, count))), 1)
            drawn = np.flatnonzero(random.random(len(chances)) < chances)
            rows.append(start + drawn)
            weights.append(1 / chances[drawn])
        return cls(np.concatenate(rows), single(np.concatenate(weights)))

    def thinned(self, importance: Floats, size: int, random: np.random.Generator) -> "PairSample":
        """About `size` of these. `importance` is positive, and is that of one pair, whatever it stands for."""
        if len(self.rows) <= size:
            return self
        shares = importance * self.weights
        chances = np.minimum(_factor(shares, size / len(shares)) * shares, 1)
        drawn = random.random(len(chances)) < chances
        return PairSample(self.rows[drawn], single(self.weights[drawn] / chances[drawn]))

    def including(self, rows: Rows) -> "PairSample":
        """With these pairs, each standing for itself alone."""
        joined = np.union1d(self.rows, rows)
        weights = np.ones(len(joined), np.float32)
        weights[joined.searchsorted(self.rows)] = self.weights
        weights[joined.searchsorted(rows)] = 1
        return PairSample(joined, weights)


def _factor(importance: Floats, share: float) -> float:
    """The c for which the mean of min(c * importance, 1) is about `share`."""
    factor = share / float(importance.mean())
    for _ in range(8):
        factor *= share / float(np.minimum(factor * importance, 1).mean())
    return factor
