"""Soft partitions of the pool. Each region of one is a hypothesis about what a new class is."""

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.core.maths import TINY, residuals, single, to_shares
from lacq.model.projection import Projected
from lacq.model.settings import Settings

_STEPS, _BATCH = 400, 1024
_CACHED_ROWS = 256  # their scores stay in the processor's cache


def fill_responsibilities(inputs: Floats, weights: Floats, out: Floats) -> None:
    """`weights` are shaped (partitions, inputs, regions). `out` gets each partition's softmax, over their number."""
    for start in range(0, len(inputs) if out.size else 0, _CACHED_ROWS):
        some = slice(start, start + _CACHED_ROWS)
        for own, part in zip(weights, np.split(out[some], len(weights), axis=1), strict=True):
            part[:] = to_shares(inputs[some] @ own) / len(weights)


def cluster_inputs(projected: Projected) -> Floats:
    """Appearance and context each come with a flag, so either can be missing."""
    appearance, context = projected.appearance + projected.siblings, projected.context
    flags = appearance.any(axis=1), context.any(axis=1), np.ones(len(context), bool)
    return np.column_stack([appearance, context, *flags])


def fit_clusters(projected: Projected, known_of: Rows, settings: Settings, random: np.random.Generator) -> Floats:
    """Sharp regions, which find the classes that are common and look alike. The weights are over `cluster_inputs`."""
    seen = np.flatnonzero(projected.appearance.any(axis=1))
    appearance, context = (projected.appearance + projected.siblings)[seen], projected.context[seen]
    if not len(seen) or not settings.clusters:
        return np.zeros((appearance.shape[1] + context.shape[1] + 3, 0), np.float32)
    stretch = projected.appearance[seen].std(axis=0) + TINY  # toward the axes on which classes differ
    stretch /= np.linalg.norm(projected.appearance[seen] * stretch, axis=1).mean() + TINY
    appearance = appearance * stretch
    within = residuals(appearance, known_of[seen])
    widest = np.linalg.eigvalsh(within.T @ within / len(within))[-1]
    scale, context_scale = float(np.sqrt(settings.cluster_sharpness / (widest + 1e-4))), 1.15 * context.shape[1] ** 0.5
    appearance, context = appearance * scale, context * context_scale
    seeds = random.choice(len(seen), min(settings.clusters, 1 + len(seen) // 20), replace=False)
    experts = _Experts(0.3 * appearance[seeds], 0.2 * context[seeds], len(seen))
    steps = min(_STEPS, 40 + len(seen) // 50)
    for step in range(steps):
        batch = random.integers(len(seen), size=min(_BATCH, len(seen)))
        experts.learn(appearance[batch], context[batch], pace=min(1, 0.15 + 2 * (1 - step / steps)))
    log_sizes = np.log(experts.sizes / len(seen) + TINY)
    constants = -0.5 * (experts.centres**2).sum(axis=1), experts.bias - log_sizes, log_sizes
    return single(np.vstack([(experts.centres * stretch).T * scale, experts.gates.T * context_scale, *constants]))


def fit_neighbourhoods(smoothed: Floats, settings: Settings, random: np.random.Generator) -> Floats:
    """Broad, overlapping regions around random items, for classes that are too rare or too varied to be clusters.

    The weights are over smoothed embeddings, and scaled by bisection until the responsibilities are broad enough.
    """
    rows = random.permutation(len(smoothed))
    centres = smoothed[rows[: settings.neighbourhoods]].T
    cosines, wanted = smoothed[rows[-500:]] @ centres, np.log(max(2, settings.neighbourhood_breadth * centres.shape[1]))
    low, high = 1.0, 200.0
    for _ in range(8):
        middle = (low * high) ** 0.5
        shares = to_shares(cosines * middle)
        low, high = (middle, high) if -(shares * np.log(shares)).sum(axis=1).mean() > wanted else (low, middle)
    return single(centres * (low * high) ** 0.5)


class _Experts:
    """A mixture of experts, by online EM: context says which cluster to expect, and clusters explain appearance.

    Context is never itself explained, or clusters would form around common situations instead of classes.
    """

    def __init__(self, centres: Floats, gates: Floats, total: int) -> None:
        self.centres = centres
        self.gates = gates
        self.bias = -0.5 * (gates**2).sum(axis=1)
        self.sizes = np.full(len(centres), total / len(centres), np.float32)
        self._sums = centres * self.sizes[:, None]
        self._total = total

    def learn(self, appearance: Floats, context: Floats, pace: float) -> None:
        scale, even, ridge = self._total / len(appearance), self._total / len(self.sizes), 30
        gating = context @ self.gates.T + self.bias
        found = to_shares(appearance @ self.centres.T - 0.5 * (self.centres**2).sum(axis=1) + gating)
        expected = to_shares(gating)
        found_sizes, expected_sizes = found.sum(axis=0) * scale, expected.sum(axis=0) * scale
        self.sizes += 0.25 * pace * (found_sizes - self.sizes)
        self._sums += 0.25 * pace * (found.T @ appearance * scale - self._sums)
        self.centres = self._sums / (self.sizes[:, None] + 5)
        usual = expected.T @ context * scale / (expected_sizes[:, None] + 1e-3)
        pull = found.T @ context * scale - found_sizes[:, None] * usual - ridge * self.gates
        move = 0.15 * pace * pull / (self.sizes[:, None] + ridge)
        self.gates += move
        self.bias -= (move * usual).sum(axis=1)
        self.bias += 0.3 * pace * np.log((found_sizes + even / 2) / (expected_sizes + even / 2))
        self.bias += 0.2 * pace * np.log(even / (expected_sizes + 1))  # keeps the clusters of a like size
