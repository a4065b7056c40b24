"""Maps of the pool. Each region of a map is one hypothesis about what a new class is."""

from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.model.maths import TINY, residuals, single, to_shares, unit
from lacq.model.space import Points

CLUSTERS, NEIGHBOURHOODS = 288, 640
STEPS, BATCH = 240, 2048
HEAT, KIN, L2, EQ, GR, CW, PERP, NN, STAY = 0.9, 1.0, 30, 0.2, 0.15, 0.6, 0.06, 20, 0.5


@dataclass(frozen=True, eq=False)
class Atlas:
    """A softmax over regions. Each side has its constant in the last row, so that either can be missing."""

    look: Floats  # (look size + 1, regions)
    context: Floats  # (context size + 1, regions)
    log_sizes: Floats  # (regions,)

    def shares(self, points: Points) -> Floats:
        """Shaped (points, regions): how much of each point lies in each region."""
        has_context = points.context.any(axis=1)
        inputs = [points.look + KIN * points.kin, points.seen, points.context, has_context, np.ones(len(points))]
        return to_shares(np.column_stack([*map(single, inputs)]) @ np.vstack([self.look, self.context, self.log_sizes]))


def fit_clusters(points: Points, known_of: Rows, random: np.random.Generator) -> Atlas:
    """A mixture of experts, by online EM: context says which cluster to expect, and clusters must explain looks.

    Context is never itself explained, or clusters would form around common situations instead of classes.
    """
    seen = np.flatnonzero(points.seen)
    look, context = (points.look + KIN * points.kin)[seen], points.context[seen]
    within = residuals(look, known_of[seen])
    # Any sharper, and the variation within a class would be enough to split it.
    sharpness = np.float32(np.sqrt(HEAT / (np.linalg.eigvalsh(within.T @ within / len(within))[-1] + 1e-4)))
    reach = np.float32(np.sqrt(context.shape[1]) * 1.15)
    look, context = look * sharpness, context * reach
    total, count = len(look), min(CLUSTERS, 1 + len(look) // 20)
    seeds = random.choice(total, count, replace=False)
    centres, gates = 0.3 * look[seeds], 0.2 * context[seeds]
    bias, sizes = -0.5 * (gates**2).sum(axis=1), np.full(count, total / count, np.float32)
    sums, slack = centres * sizes[:, None], total / count / 2
    steps = min(STEPS, 20 + total // 100)
    for step in range(steps):
        batch = random.integers(total, size=min(BATCH, total))
        looks, contexts, scale = look[batch], context[batch], total / len(batch)
        gating = contexts @ gates.T + bias
        found = to_shares(looks @ centres.T - 0.5 * (centres**2).sum(axis=1) + gating)
        expected = to_shares(gating)
        found_sizes, expected_sizes = found.sum(axis=0) * scale, expected.sum(axis=0) * scale
        pace = min(1, 0.15 + 2 * (1 - step / steps))
        sizes += 0.25 * pace * (found_sizes - sizes)
        sums += 0.25 * pace * (found.T @ looks * scale - sums)
        centres = sums / (sizes[:, None] + 5)
        usual = expected.T @ contexts * scale / (expected_sizes[:, None] + 1e-3)
        pull = found.T @ contexts * scale - found_sizes[:, None] * usual - L2 * gates
        move = GR * pace * pull / (sizes[:, None] + L2)
        gates += move
        bias += 0.3 * pace * np.log((found_sizes + slack) / (expected_sizes + slack)) - (move * usual).sum(axis=1)
        bias += EQ * pace * np.log(total / count / (expected_sizes + 1))  # keeps the clusters of like size
    log_sizes = np.log(sizes / total + TINY)
    return Atlas(
        single(np.vstack([centres.T * sharpness, -0.5 * (centres**2).sum(axis=1)])),
        single(np.vstack([gates.T * reach, bias - log_sizes])),
        single(log_sizes),
    )


def fit_neighbourhoods(points: Points, image_of: Rows, random: np.random.Generator) -> Atlas:
    """Broad, overlapping regions around random items, for classes that are too rare or too varied to be clusters."""
    rows = random.permutation(len(points))[:12000]
    joint = np.hstack([points.look[rows] + KIN * points.kin[rows], CW * points.context[rows]])
    centres = joint[:NEIGHBOURHOODS]
    likeness = centres @ joint.T
    if len(rows) > 10 * NN:  # move toward neighbours in other images, or a region would be about one photograph
        apart = np.where(image_of[rows[: len(centres)], None] == image_of[rows], -2, likeness)
        centres = STAY * centres + joint[np.argpartition(-apart, NN, axis=1)[:, :NN]].mean(axis=1)
    size = points.look.shape[1]
    look, context = unit(centres[:, :size]), CW**2 * unit(centres[:, size:])
    trial = points[rows[-500:]]
    sharpness = _sharpness((trial.look + KIN * trial.kin) @ look.T + trial.context @ context.T)
    even = np.zeros(len(centres), np.float32)
    return Atlas(np.vstack([sharpness * look.T, even]), np.vstack([sharpness * context.T, even]), even)


def _sharpness(likeness: Floats) -> float:
    """The factor at which an item is spread over the wanted number of regions."""
    wanted = np.log(max(2, PERP * likeness.shape[1]))
    low, high = 1.0, 200.0
    for _ in range(8):
        middle = (low * high) ** 0.5
        shares = to_shares(likeness * middle)
        low, high = (middle, high) if -(shares * np.log(shares)).sum(axis=1).mean() > wanted else (low, middle)
    return float((low * high) ** 0.5)
