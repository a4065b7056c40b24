"""Choosing settings by learning known classes from a few examples, as if they were new."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, replace
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit

from kgstore.graph import Floats, Rows
from lacq.maths import unit
from lacq.similarity.anchors import Anchors, Spread
from lacq.similarity.belief import Belief, believe
from lacq.similarity.pool import ROUNDS, Calibration, PoolSample
from lacq.similarity.space import fit_spaces

FOLDS, MOST_CLASSES, MOST_POINTS = 4, 60, 40
SHOTS = (2, 2, 2, 8)  # a draw of examples for each, in each fold
LEAST_POINTS = 12
SHRINKAGES = (0.1, 0.25, 0.45, 0.7, 0.95)
# Answers move a centre along the anchors' axes, and practice asks nothing, so `along` is kept from going too low.
SPREADS = tuple(Spread(along, across) for along, across in product((0.2, 0.45, 1.0), (0.02, 0.05, 0.15, 0.5)))
BOLDNESSES = (3.0, 1.5, 0.5)
NEAR_ENOUGH = 1.01  # practice pools are small and understate what a pool is worth, so a near tie goes to the bolder
_SHARPNESSES = np.geomspace(0.2, 6, 9, dtype=np.float32)[:, None, None]


@dataclass(frozen=True)
class Tuning:
    """The defaults stand where there are too few known classes to practise on."""

    shrinkage: float = 0.7
    spread: Spread = field(default=Spread(across=0.15))
    calibration: Calibration = field(default=Calibration())
    boldness: float = 1.0


@dataclass(frozen=True, eq=False)
class _Drill:
    """Some known classes as targets, in a space that was fitted to the others."""

    anchors: Anchors
    points: Floats  # (targets, points, dimensions)

    def draws(self, spread: Spread) -> Iterator[tuple[list[Belief], Floats, Rows]]:
        """Beliefs from a few points of each target, the remaining points, and their targets."""
        anchors = Anchors(self.anchors.centres, self.anchors.counts, spread)
        for draw, shots in enumerate(SHOTS):
            examples, rest = np.split(np.roll(self.points, -2 * draw, axis=1), [shots], axis=1)
            target_of = np.repeat(np.arange(len(rest)), rest.shape[1])
            yield [believe(anchors, own) for own in examples], rest.reshape(len(target_of), -1), target_of


def practise(vectors: Floats, class_of: Rows, axes: Floats, random: np.random.Generator) -> Tuning:
    """Settings for the known classes' vectors, which are in random order. `axes` are as for `fit_spaces`."""
    counts = np.bincount(class_of)
    classes = random.permutation(np.flatnonzero(counts >= LEAST_POINTS))[:MOST_CLASSES]
    if len(classes) < 2 * FOLDS:
        return Tuning()
    members = {known: np.flatnonzero(class_of == known)[:MOST_POINTS] for known in classes}
    by_shrinkage: dict[float, list[_Drill]] = {shrinkage: [] for shrinkage in SHRINKAGES}
    for targets in np.array_split(classes, FOLDS):
        kept = np.concatenate([members[known] for known in classes if known not in targets])
        kept_class = np.unique_inverse(class_of[kept])[1]
        held = vectors[np.array([members[known][: counts[targets].min()] for known in targets])]
        for shrinkage, space in zip(SHRINKAGES, fit_spaces(vectors[kept], kept_class, axes, SHRINKAGES), strict=True):
            by_shrinkage[shrinkage].append(
                _Drill(Anchors.of(space.points(vectors[kept]), kept_class), space.points(held))
            )
    shrinkage = min(SHRINKAGES, key=lambda shrinkage: _loss(by_shrinkage[shrinkage], Spread()))
    drills = by_shrinkage[shrinkage]
    spread = min(SPREADS, key=lambda spread: _loss(drills, spread))
    untrained, _ = _calibrated(drills, Tuning(shrinkage, spread), rounds=0)
    tried = [_calibrated(drills, replace(untrained, boldness=boldness), rounds=ROUNDS) for boldness in BOLDNESSES]
    least = min(loss for _, loss in tried)
    return next(settings for settings, loss in tried if loss <= NEAR_ENOUGH * least)


def _loss(drills: list[_Drill], spread: Spread) -> float:
    """The log loss of telling the targets apart, at the sharpness that suits these settings best."""
    total = 0.0
    for drill in drills:
        for beliefs, points, target_of in drill.draws(spread):
            scores = unit(np.array([belief.centre for belief in beliefs], dtype=np.float32)) @ points.T
            logs = log_softmax(_SHARPNESSES * scores, axis=1)[:, target_of, np.arange(len(points))]
            total -= float(logs.mean(axis=1).max())
    return total


def _calibrated(drills: list[_Drill], settings: Tuning, rounds: int) -> tuple[Tuning, float]:
    """Regress membership, with half of the targets learned and the rest unnamed in the pool; and give the loss."""
    inputs, priors, truths = [], [], []
    for drill in drills:
        for draw, (beliefs, points, target_of) in enumerate(drill.draws(settings.spread)):
            named = np.arange(draw % 2, len(beliefs), 2)
            pool = PoolSample(points, 1 / max(len(beliefs), 3), settings.calibration, settings.boldness)
            directions = unit(pool.lines([beliefs[target] for target in named], rounds).weights)
            for target, direction in zip(named, directions, strict=True):
                reach = beliefs[target].reach
                along = (points - pool.mean) @ direction
                inputs.append(np.column_stack([reach * along, np.full(len(points), -(reach**2))]))
                priors.append(np.full(len(points), logit(1 / len(beliefs))))
                truths.append(target_of == target)
    table, prior, truth = np.vstack(inputs), np.concatenate(priors), np.concatenate(truths)
    smoothed = np.where(truth, 0.999, 0.001)  # keeps the fit finite where practice is flawless

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = table @ weights + prior
        return float((np.logaddexp(0, logits) - smoothed * logits).mean()), (expit(logits) - smoothed) @ table / len(
            table
        )

    found = minimize(loss, astuple(settings.calibration), jac=True, bounds=[(1e-3, None), (0, None)])
    return replace(settings, calibration=Calibration(*found.x.tolist())), float(found.fun)
