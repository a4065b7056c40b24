"""Maps of the pool. Each region of a map is one hypothesis about what a new class is."""

from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.maths import TINY, residuals, single, to_shares, unit
from lacq.model.space import Points

CLUSTERS, MIN_CLUSTER = 288, 20
STEPS, BATCH = 200, 2048
SHARPNESS = 0.9  # at 1, the variation within a class would be enough to split it
GATE_FIRMNESS, GATE_PACE, EVENING = 30, 0.15, 0.2

NEIGHBOURHOODS, NEIGHBOURS, SEARCHED = 640, 20, 12_000
BREADTH = 0.13  # the share of the neighbourhoods that an item is spread over
CONTEXT_WEIGHT = 0.45  # beside a look's 1

_CACHED_ROWS = 256  # their scores stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Atlas:
    """A softmax over regions. Look and context each have a constant in the last row, so either can be missing."""

    look: Floats  # (look size + 1, regions)
    context: Floats  # (context size + 1, regions)
    log_sizes: Floats  # (regions,)
    kin_weight: Floats  # (1,): how much of its kin's look is added to an item's own

    def shares(self, points: Points, out: Floats) -> None:
        """Fill a table shaped (points, regions) with how much of each point lies in each region."""
        look, has_context = points.look + self.kin_weight * points.kin, points.context.any(axis=1)
        inputs = np.column_stack([*map(single, (look, points.seen, points.context, has_context, np.ones(len(look))))])
        weights = np.vstack([self.look, self.context, self.log_sizes])
        for start in range(0, len(inputs), _CACHED_ROWS):
            some = slice(start, start + _CACHED_ROWS)
            to_shares(inputs[some] @ weights, out[some])


def fit_clusters(points: Points, known_of: Rows, random: np.random.Generator) -> Atlas:
    """Sharp regions, which find the classes that are common and look alike."""
    seen = np.flatnonzero(points.seen)
    look, context = (points.look + points.kin)[seen], points.context[seen]
    within = residuals(look, known_of[seen])
    look_scale = float(np.sqrt(SHARPNESS / (np.linalg.eigvalsh(within.T @ within / len(within))[-1] + 1e-4)))
    context_scale = 1.15 * context.shape[1] ** 0.5
    look, context = look * look_scale, context * context_scale
    seeds = random.choice(len(seen), min(CLUSTERS, 1 + len(seen) // MIN_CLUSTER), replace=False)
    experts = _Experts(0.3 * look[seeds], 0.2 * context[seeds], len(seen))
    steps = min(STEPS, 20 + len(seen) // 100)
    for step in range(steps):
        batch = random.integers(len(seen), size=min(BATCH, len(seen)))
        experts.learn(look[batch], context[batch], pace=min(1, 0.15 + 2 * (1 - step / steps)))
    log_sizes = np.log(experts.sizes / len(seen) + TINY)
    return Atlas(
        single(np.vstack([experts.centres.T * look_scale, -0.5 * (experts.centres**2).sum(axis=1)])),
        single(np.vstack([experts.gates.T * context_scale, experts.bias - log_sizes])),
        single(log_sizes),
        single([1]),
    )


class _Experts:
    """A mixture of experts, learned by online EM: context says which cluster to expect, and clusters explain looks.

    Context is never itself explained, or clusters would form around common situations instead of classes.
    """

    def __init__(self, centres: Floats, gates: Floats, total: int) -> None:
        self.centres = centres
        self.gates = gates
        self.bias = -0.5 * (gates**2).sum(axis=1)
        self.sizes = np.full(len(centres), total / len(centres), np.float32)
        self._sums = centres * self.sizes[:, None]
        self._total = total

    def learn(self, looks: Floats, contexts: Floats, pace: float) -> None:
        scale, even = self._total / len(looks), self._total / len(self.sizes)
        gating = contexts @ self.gates.T + self.bias
        found = to_shares(looks @ self.centres.T - 0.5 * (self.centres**2).sum(axis=1) + gating)
        expected = to_shares(gating)
        found_sizes, expected_sizes = found.sum(axis=0) * scale, expected.sum(axis=0) * scale
        self.sizes += 0.25 * pace * (found_sizes - self.sizes)
        self._sums += 0.25 * pace * (found.T @ looks * scale - self._sums)
        self.centres = self._sums / (self.sizes[:, None] + 5)
        usual = expected.T @ contexts * scale / (expected_sizes[:, None] + 1e-3)
        pull = found.T @ contexts * scale - found_sizes[:, None] * usual - GATE_FIRMNESS * self.gates
        move = GATE_PACE * pace * pull / (self.sizes[:, None] + GATE_FIRMNESS)
        self.gates += move
        self.bias -= (move * usual).sum(axis=1)
        self.bias += 0.3 * pace * np.log((found_sizes + even / 2) / (expected_sizes + even / 2))
        self.bias += EVENING * pace * np.log(even / (expected_sizes + 1))


def fit_neighbourhoods(points: Points, image_of: Rows, random: np.random.Generator) -> Atlas:
    """Broad, overlapping regions around random items, for classes that are too rare or too varied to be clusters."""
    rows = random.permutation(len(points))[:SEARCHED]
    joint = np.hstack([points.look[rows], CONTEXT_WEIGHT**0.5 * points.context[rows]])
    centres = joint[:NEIGHBOURHOODS]
    if len(rows) > 10 * NEIGHBOURS:  # move toward neighbours in other images, or a region would be one photograph
        likeness = np.where(image_of[rows[: len(centres)], None] == image_of[rows], -2, centres @ joint.T)
        centres = centres / 2 + joint[np.argpartition(-likeness, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]].mean(axis=1)
    size, some = points.look.shape[1], points[rows[-500:]]
    look, context = unit(centres[:, :size]).T, CONTEXT_WEIGHT * unit(centres[:, size:]).T
    scale = _scale_for_breadth(some.look @ look + some.context @ context)
    even = np.zeros(len(centres), np.float32)
    return Atlas(np.vstack([scale * look, even]), np.vstack([scale * context, even]), even, single([0]))


def _scale_for_breadth(likeness: Floats) -> float:
    """By bisection on the entropy of the shares."""
    wanted = np.log(max(2, BREADTH * likeness.shape[1]))
    low, high = 1.0, 200.0
    for _ in range(8):
        middle = (low * high) ** 0.5
        shares = to_shares(likeness * middle)
        low, high = (middle, high) if -(shares * np.log(shares)).sum(axis=1).mean() > wanted else (low, middle)
    return float((low * high) ** 0.5)
