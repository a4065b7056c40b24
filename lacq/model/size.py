"""Noticing that a class is far commoner than those that the model practised on."""

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Rows
from lacq.model.sample import THINNED
from lacq.model.sketch import Sketches
from lacq.model.study import Study

MIN_EXAMPLES, FOLDS = 5, 5
MIN_SHARE = 0.04  # smaller classes are left to practice
CLIFF = 1.5  # how much steeper than on either side the scores must fall at the class's edge
_STEP = 1.4  # the ratio of ranks over which a fall is measured


def lift_for_size(study: Study, examples: Rows, weights: Floats, log_odds: Floats) -> float:
    """What to add to the log-odds of the sampled pool so that a large class is labelled in full.

    A distinct one shows an edge in the scores. Where names are missing at a known rate, the examples tell its size too.
    Neither is believed unless they rank low enough among the pool to leave room for so many.
    """
    if len(examples) < MIN_EXAMPLES or len(log_odds) * MIN_SHARE < MIN_EXAMPLES:
        return 0.0
    room = 2 * float(np.median(_held_out_ranks(study, examples, weights)))
    unnamed = study.groundwork.practice.unnamed.ratio * len(examples) / (len(log_odds) * study.sample.scale)
    thinned = log_odds[:: 1 + len(log_odds) // THINNED]
    share = max(_edge(thinned, near=room), min(unnamed, room))
    log_odds = log_odds if unnamed else thinned
    lifts = np.linspace(0, 12, 49)
    return float(np.interp(share, expit(log_odds + lifts[:, None]).mean(axis=1), lifts)) if share else 0.0


def _held_out_ranks(study: Study, examples: Rows, weights: Floats) -> Floats:
    """For each example, the share of the pool that outscores it when the class is sketched without it."""
    sample, fold_of = study.sample, np.arange(len(examples)) % FOLDS
    sketches = Sketches.of(sample, [study.belief(examples[fold_of != fold]) for fold in range(FOLDS)])
    others = sketches.scores(sample.thinned_pool, weights[None])
    own = sketches.scores(study.locate(examples), weights[None])
    return np.asarray((others[:, fold_of] > own[np.arange(len(examples)), fold_of]).mean(axis=0))


def _edge(log_odds: Floats, near: float) -> float:
    """The share of the pool, within a factor of two of `near`, at which the scores fall off a cliff; or 0."""
    shares = near * np.geomspace(0.5, 2, 15)
    shares = shares[(shares >= MIN_SHARE) & (shares * _STEP**1.5 < 1)]
    if not len(shares):
        return 0.0
    ranks = shares[:, None] * _STEP ** np.array([-1.5, -0.5, 0.5, 1.5])
    before, fall, after = -np.diff(np.quantile(log_odds, 1 - ranks), axis=1).T
    is_cliff = fall > CLIFF * np.maximum(before, after) + 0.1
    return float(shares[np.argmax(fall * is_cliff)]) if is_cliff.any() else 0.0
