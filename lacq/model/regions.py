"""The chance that a class is each region of the pool, and how far a question is expected to move it."""

from collections.abc import Callable

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.core.maths import TINY, single
from lacq.model.pool_model import Embeddings
from lacq.model.sample import PoolSample


def region_prior(sample: PoolSample, examples: Embeddings, weights: Floats | float = 1.0) -> Floats:
    """Each example has an equal vote, so that a wrong one can mislead only by its share."""
    return sample.model.normalised((examples.responsibilities.sum(axis=0) + 0.01 * sample.region_sizes) * weights)


def region_posterior(sample: PoolSample, prior: Floats, log_likelihood: Floats) -> Floats:
    peaks = [log_likelihood[regions].max(initial=-np.inf) for regions in sample.model.mixtures]
    sizes = [regions.stop - regions.start for regions in sample.model.mixtures]
    return single(sample.model.normalised(prior * np.exp(log_likelihood - np.repeat(peaks, sizes)) + 1e-20))


def expected_moves(sample: PoolSample, chances: Floats, replies: Callable[[Rows], Floats], top: int = 64) -> Floats:
    """For each question, how far its answer is expected to move the class's centre: squared, relative to its length.

    `replies` gives the chance of each reply for some regions, shaped (replies, regions, questions).
    Only the `top` likeliest regions of each mixture count.
    """
    moves = []
    for mixture in sample.model.mixtures:
        regions = mixture.start + np.argsort(-chances[mixture], kind="stable")[:top]
        if len(regions):
            moves.append(centre_moves(chances[regions], sample.region_centres[regions], replies(regions)))
    return single(np.mean(moves, axis=0))


def centre_moves(chances: Floats, centres: Floats, replies: Floats) -> Floats:
    """`expected_moves` among any hypotheses, with `replies` shaped (replies, hypotheses, questions)."""
    weights = chances / chances.sum()
    pulls = (centres - weights @ centres) * weights[:, None]
    moved = ((pulls @ pulls.T @ replies) * replies).sum(axis=1) / (weights @ replies)
    return single(moved.sum(axis=0) / (weights @ (centres**2).sum(axis=1) + TINY))
