"""Noticing that a class is far commoner than those that the model practised on."""

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Rows
from lacq.model.sketch import Sketches
from lacq.model.study import Study

MIN_EXAMPLES, FOLDS = 5, 5
SAMPLED = 3000
SURPRISE = 3  # how many times larger the class must seem before the estimate is believed


def lift_for_size(study: Study, examples: Rows, weights: Floats, log_odds: Floats) -> float:
    """What to add to the log-odds of the sampled pool so that the class is as large as its examples show it to be."""
    if len(examples) < MIN_EXAMPLES or not len(log_odds):
        return 0.0
    share = _least_share(_held_out_ranks(study, examples, weights))
    log_odds = log_odds[:: 1 + len(log_odds) // SAMPLED]
    if share < SURPRISE * expit(log_odds).mean():
        return 0.0
    lifts = np.linspace(0, 12, 49)
    return float(np.interp(share, expit(log_odds + lifts[:, None]).mean(axis=1), lifts))


def _held_out_ranks(study: Study, examples: Rows, weights: Floats) -> Floats:
    """For each example, the share of the pool that outscores it when the class is sketched without it."""
    survey, fold_of = study.survey, np.arange(len(examples)) % FOLDS
    sketches = Sketches.of(survey, [study.belief(examples[fold_of != fold]) for fold in range(FOLDS)])
    pool = np.flatnonzero(survey.in_pool)
    pool = pool[:: 1 + len(pool) // SAMPLED]
    others = sketches.scores(survey.points[pool], survey.shares[pool], survey.chart.spans, weights[None])
    own = sketches.scores(*survey.locate(examples), survey.chart.spans, weights[None])
    return np.asarray((others[:, fold_of] > own[np.arange(len(examples)), fold_of]).mean(axis=0))


def _least_share(ranks: Floats) -> float:
    """The members of a large, distinct class rank evenly from the top down to its share, and no further.

    Those of a small class that is hard to tell apart also rank low, but with a long tail, which counts against it.
    """
    middle, last = np.quantile(ranks, [0.5, 0.9])
    evenness = min(1.0, 1.8 * middle / max(last, 1e-6))
    return float(2 * middle * evenness**2 * max(0, 1 - (2 * last) ** 2) * (1 - 2 / len(ranks)))
