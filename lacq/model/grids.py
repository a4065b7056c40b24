"""Choosing items to ask about together.

With C the covariance of the boundary's latent values, an answer about item j is expected to change it by
-w_j C_j C_j^T, where w_j = phi(m_j)^2 / ((1 + C_jj) Phi(m_j) (1 - Phi(m_j))) at the margin m_j. That does not depend on
the answer, so each choice can allow for those before it: a look-alike of a chosen item has little left to teach.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtr

from kgstore.graph import Mask, Rows
from lacq.core.query import Query
from lacq.core.strategy import Proposal
from lacq.model.posterior import ClassPosterior
from lacq.questions.objects import ObjectQuery


def batch_proposals(
    posterior: ClassPosterior,
    asked: Collection[Query],
    can_show: Callable[[Rows], Mask],
    is_open: Callable[[Query], bool],
) -> Iterator[Proposal]:
    """Greedily, by the gain that `object_proposals` gives an item once those before it are answered."""
    sample, name = posterior.location.sample, posterior.location.rules.name
    size = max(float(expit(posterior.sample_log_odds)[posterior.location.prior.is_open].sum()), 1.0)
    boundary = _without(posterior, asked, can_show).boundary
    if not len(boundary.positions):
        return
    chances = ndtr(boundary.margins)
    doubts, densities = chances * (1 - chances), np.exp(-(boundary.margins**2)) / (2 * np.pi)
    slopes = densities / (1 + boundary.variances)  # of the chance, squared
    covariance, is_left = boundary.spreads @ boundary.spreads.T, np.ones(len(chances), dtype=bool)
    while is_left.any():
        weights = densities / ((1 + covariance.diagonal()) * (doubts + 1e-6))
        gains = (slopes @ np.square(covariance) * weights + sample.settings.gains[0] * doubts / sample.scale) / size
        for best in np.flatnonzero(is_left)[np.argsort(-gains[is_left], kind="stable")]:
            is_left[best] = False
            query = ObjectQuery(name, sample.items.ids(sample.rows[boundary.positions[best]]))
            if is_open(query):
                yield Proposal(query, float(gains[best]))
                covariance -= np.outer(weights[best] * covariance[best], covariance[best])
                break


def _without(posterior: ClassPosterior, asked: Collection[Query], can_show: Callable[[Rows], Mask]) -> ClassPosterior:
    """So that its boundary holds only what may be asked."""
    sample = posterior.location.sample
    passed = sample.items.rows_of([query.subject for query in asked if isinstance(query, ObjectQuery)])
    is_closed = ~can_show(sample.rows)
    is_closed[sample.positions(passed[passed >= 0])] = True
    closed = sample.rows[is_closed & posterior.is_open]
    return replace(posterior, answered=np.concatenate([posterior.answered, closed])) if len(closed) else posterior
