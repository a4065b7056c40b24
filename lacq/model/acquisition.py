"""What each question is expected to gain: the fall in the labels' squared error, as a share of the class's size."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np
from scipy.special import expit, ndtr

from kgstore.graph import Floats
from lacq.core.maths import TINY, single
from lacq.core.query import Query
from lacq.core.strategy import Proposal
from lacq.model.posterior import ClassPosterior
from lacq.model.regions import expected_moves
from lacq.model.rules import RuleTable
from lacq.questions.common_sense import is_about
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import PrecisionQuery, RecallQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.similarity.pairs import best_pair


def object_proposals(posterior: ClassPosterior, skipped: Collection[Query]) -> Iterator[Proposal]:
    """An answer settles its item, and moves the others on the boundary by their covariance with it."""
    sample, boundary = posterior.location.sample, posterior.boundary
    chances = ndtr(boundary.margins)
    slopes = np.exp(-(boundary.margins**2)) / (2 * np.pi * (1 + boundary.variances))  # of the chance, squared
    doubts = chances * (1 - chances)
    size = max(float(expit(posterior.sample_log_odds)[posterior.location.prior.is_open].sum()), 1.0)
    for some in np.array_split(np.argsort(np.abs(boundary.margins), kind="stable"), 1 + len(chances) // 50):
        taught = slopes @ np.square(boundary.spreads @ boundary.spreads[some].T) * slopes[some] / (doubts[some] + 1e-6)
        gains = (taught + sample.settings.gains[0] * doubts[some] / sample.scale) / size
        for index in np.argsort(-gains, kind="stable"):
            ids = sample.items.ids(sample.rows[boundary.positions[some[index]]])
            yield Proposal(ObjectQuery(posterior.location.rules.name, ids), float(gains[index]))
    is_further = posterior.is_open.copy()  # reached only after hundreds of skips
    is_further[boundary.positions] = False
    for row in sample.rows[is_further]:
        yield Proposal(ObjectQuery(posterior.location.rules.name, sample.items.ids(row)), 0.0)


def recall_proposals(posterior: ClassPosterior, skipped: Collection[Query]) -> Iterator[Proposal]:
    """An answer moves the class between regions, which decide less the more examples there are."""
    location, rules, sample = posterior.location, posterior.location.rules, posterior.location.sample
    examples = max(len(location.prior.examples), 1) ** (0.5 if sample.has_appearance else 2)
    gains = []
    for table in rules.tables:
        replies = partial(table.recall_replies, about_the_world=location.about_the_world)
        gains.append(expected_moves(sample, location.regions, replies) / examples + _shift_gains(table, posterior))
    # Only episodes on known classes show how much the regions matter.
    scale = sample.settings.gains[1] * max(location.prior.calibration_weight, 0.05)
    bodies, gain_of = [body for table in rules.tables for body in table.bodies], scale * np.concatenate(gains)
    is_telling = np.concatenate([table.is_telling for table in rules.tables])
    for index in np.argsort(-gain_of, kind="stable"):
        if is_telling[index] and not is_about(bodies[index], rules.name):
            yield Proposal(RecallQuery(rules.name, rules.rule(bodies[index])), float(gain_of[index]))


def similarity_proposals(posterior: ClassPosterior, skipped: Collection[Query]) -> Iterator[Proposal]:
    """An answer moves the class's centre."""
    location, known, belief = posterior.location, posterior.location.prior.known, posterior.location.belief
    passed = list(filter(None, map(known.indices, skipped)))
    asked = [*belief.compared, *passed]
    while pair := best_pair(belief, asked, passed):
        query = SimilarityQuery(location.rules.name, known.names[pair.first], known.names[pair.second])
        share = pair.fall / (belief.centre @ belief.centre + belief.variance.sum())
        yield Proposal(query, location.sample.settings.gains[2] * float(share))
        asked.append((pair.first, pair.second))


def scaled(proposals: Iterator[Proposal], factor: float) -> Iterator[Proposal]:
    return (Proposal(each.query, factor * each.gain) for each in proposals)


def _shift_gains(table: RuleTable, posterior: ClassPosterior) -> Floats:
    """A rule is also worth asking about if it splits the likeliest items, and the examples leave its rate in doubt."""
    location = posterior.location
    chances = expit(posterior.sample_log_odds) * posterior.is_open
    stakes = chances**2
    total = stakes.sum() + TINY
    for query, *_ in location.rule_aggregates:  # much of what it covers is corrected already
        stakes[location.rules.entry(query.rule.body).covers.indices] *= 0.3
    rates, split = table.covers @ chances / (chances.sum() + TINY), table.covers @ stakes / total
    doubt = 1 / (location.rule_deviation**-2 + len(location.prior.examples) * rates * (1 - rates))
    noise = location.sample.settings.recall_noise**2 / (rates * (1 - rates) + 0.05)
    return single(0.3 * split * (1 - split) * doubt**2 / (doubt + noise))


PROPOSALS: dict[type[Query], Callable[[ClassPosterior, Collection[Query]], Iterator[Proposal]]] = {
    RecallQuery: recall_proposals,
    PrecisionQuery: lambda *_: iter(()),  # one idea covers so much that its precision is nearly always "never"
    SimilarityQuery: similarity_proposals,
    ObjectQuery: object_proposals,
}
"""For each kind, every question that could be asked, best first. They are told which were skipped."""
