"""What the GQA benchmark records about one fit."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from kgstore.graph import Floats, Mask
from lacq.bench.results import Row
from lacq.bench.trial import Trial
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.core.strategy import Fit
from rulelearn.task import Target

Predictions = tuple[Floats, Mask]  # one target's probabilities, and the truth

CALIBRATED_ABOVE, BINS = 0.1, 10


def measures(trial: Trial, fit: Fit, targets: Sequence[Target]) -> Row:
    """Accuracy on the test images, and the quality of the labels."""
    return {**asdict(trial.score(fit, targets)), **label_quality([outcome(trial, fit, target) for target in targets])}


def outcome(trial: Trial, fit: Fit, target: Target) -> Predictions:
    rows = trial.scored_rows(target)
    return fit.probabilities[target.name][rows], trial.pool_truth.named(target.name)[rows]


def label_quality(outcomes: Sequence[Predictions]) -> Row:
    return {"ece": calibration_error(outcomes), **label_counts(outcomes)}


def label_counts(outcomes: Sequence[Predictions]) -> Row:
    """Totals over the targets, of the labels at 0.5 or more."""
    members = sum(int(is_member.sum()) for _, is_member in outcomes)
    is_right = np.concatenate([is_member[chances >= LABEL_THRESHOLD] for chances, is_member in outcomes])
    recovered = int(is_right.sum())
    return {"recovered": recovered, "false_positives": len(is_right) - recovered, "misses": members - recovered}


def calibration_error(outcomes: Sequence[Predictions]) -> float | None:
    """Expected calibration error over all targets' objects above 0.1, in bins a tenth wide."""
    chances = np.concatenate([chances[chances > CALIBRATED_ABOVE] for chances, _ in outcomes])
    is_member = np.concatenate([is_member[chances > CALIBRATED_ABOVE] for chances, is_member in outcomes])
    bins = np.minimum(chances * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, chances - is_member)).sum() / len(chances)) if len(chances) else None
