"""How good a class's labels are likely to be, from their probabilities alone. Every screen and command shows this."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from lacq.core.labels import EXAMPLE, MODEL, Labels
from lacq.core.metrics import LABEL_THRESHOLD

CONFIDENCE = 0.8
MORE_ANSWERS, LEAST_GAIN = 25, 0.02  # a class is sure once so many more answers would add less than this to its F1

_DRAWS = 1000
_EDGES = np.linspace(-16, 16, 129)  # of the bins of log-odds; 0 is one, so no bin is on both sides of the threshold


@dataclass(frozen=True)
class EstimateSettings:
    """The true log-odds are taken to be slope * log-odds + shift, with both unknown. Fitted to `bench labels`."""

    slope: tuple[float, float] = (0.05, 0.3)  # the mean and the deviation of its logarithm
    shift: tuple[float, float] = (0.4, 0.55)  # its deviation: the least, and the factor of the model's own
    sure_below: float = 0.012  # the expected loss in F1 that further answers could make good


@dataclass(frozen=True)
class Interval:
    """A median, and the range that holds the truth with the chance CONFIDENCE."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: np.ndarray) -> "Interval":
        tail = (1 - CONFIDENCE) / 2
        return cls(*np.quantile(draws, [0.5, tail, 1 - tail], method="nearest").tolist())


@dataclass(frozen=True)
class LabelEstimate:
    """Examples are left out of all of it. What a person said about an object is taken to be right."""

    labelled: int
    is_exact: bool  # whether `labelled` was counted in the whole pool, and not in a sample
    precision: Interval | None  # None without labels
    recall: Interval
    missed: Interval  # members without a label
    is_sure: bool


def estimate_labels(
    labels: Labels,
    deviation: float | None,
    scale: float = 1.0,
    settings: EstimateSettings | None = None,
    *,
    offset: float = 0.0,
) -> LabelEstimate:
    """`deviation` and `offset` are a fit's, if it has them. Each of the model's labels stands for `scale` of them."""
    settings, random = settings or EstimateSettings(), np.random.default_rng(0)
    is_guess, is_labelled = labels.sources == MODEL, labels.probabilities >= LABEL_THRESHOLD
    confirmed = int(np.count_nonzero(is_labelled & ~is_guess & (labels.sources != EXAMPLE)))
    guesses = labels.probabilities[is_guess]
    counts = np.histogram(logit(guesses).clip(_EDGES[0], _EDGES[-1]), _EDGES)[0]
    centres = (_EDGES[1:] + _EDGES[:-1]) / 2
    slopes = random.lognormal(*settings.slope, (_DRAWS, 1))
    least, factor = settings.shift
    shifts = random.normal(0, np.hypot(least, factor * (3 if deviation is None else deviation)), (_DRAWS, 1))
    chances = expit(slopes * (centres - offset + shifts))
    members = scale * random.binomial(counts, chances)
    labelled = confirmed + round(scale * np.count_nonzero(guesses >= LABEL_THRESHOLD))
    right, missed = confirmed + members[:, centres > 0].sum(axis=1), members[:, centres < 0].sum(axis=1)
    return LabelEstimate(
        labelled=labelled,
        is_exact=scale == 1,
        precision=Interval.of(np.minimum(right / labelled, 1)) if labelled else None,
        recall=Interval.of(np.where(right + missed > 0, right / np.maximum(right + missed, 1), 1)),
        missed=Interval.of(missed.round().astype(int)),
        is_sure=bool(labelled) and _gain(scale * counts, chances, centres - offset, labelled) < settings.sure_below,
    )


def _gain(counts: np.ndarray, chances: np.ndarray, centres: np.ndarray, labelled: int) -> float:
    """What further answers are expected to add to F1: they settle the least certain labels, and place the threshold."""
    wrong = np.where(centres > 0, 1 - chances, chances)
    nearest = np.argsort(np.abs(centres), kind="stable")
    asked = np.diff(np.minimum(np.cumsum(counts[nearest]), MORE_ANSWERS), prepend=0)
    misplaced = (wrong - np.minimum(chances, 1 - chances)) @ counts
    return float(np.mean((wrong[:, nearest] @ asked + misplaced) / (labelled + chances @ counts)))
