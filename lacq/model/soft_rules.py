"""Rules over soft evidence, which add to the log-odds l that a class's scorer gives. With p = sigmoid(l):

    c(X) <- looks_j(X)            log(f(X) + floor), where f sums the predicates j under learned attentions
    c(X) <- resembles(X)          u . appearance(X), a predicate that is invented for the class
    c(X) <- blends(X,Y), c(Y)     log(1 + 20 sum_Y blends(X,Y) p(Y)), with a negative weight: Y may be what X shows
    c(X) <- repeats(X,Y), c(Y)    log(1 + 10 sum_Y repeats(X,Y) p(Y))

They reorder the items. A slope and a shift then restore the scale of l, which examples and answers have set.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from kgstore.graph import Floats, Mask, incidence
from lacq.core.maths import TINY, single
from lacq.model.settings import SoftRuleSettings
from lacq.model.soft_evidence import SoftEvidence
from rulelearn.beliefs import fit_attentions, member_weights

_FLOOR = 0.3  # of f: some members have none of the class's predicates
_GAINS = 20, 10  # of blends and of repeats
_LEAST_BLENDING = 0.05  # below this, features do not show what is near a box, and a look-alike there is no rival
_RARE = 0.03  # the largest share of the pool at which a class has the rule about blends
_STEADY = 0.1  # a variance of log-odds, which keeps the slope near 1 in a tiny pool


@dataclass(frozen=True, eq=False)
class SoftRules:
    """Every array has a row per class."""

    ratios: Floats  # (classes, predicates): each one's attention over its rate in the pool
    directions: Floats  # (classes, appearance dimensions): u
    weights: Floats  # (classes, 4): of the rules
    centres: Floats  # what the first two give a typical doubtful item, and so are taken to give one without features
    slopes: Floats
    shifts: Floats
    is_thresholded: Mask  # see `SoftRuleSettings`

    @classmethod
    def none(cls, classes: int, dimensions: int) -> "SoftRules":
        """Rules that leave the log-odds as they are."""
        ratios, directions, weights = (single(np.zeros((classes, size))) for size in (0, dimensions, 4))
        zeros = single(np.zeros(classes))
        return cls(ratios, directions, weights, zeros, zeros + 1, zeros, zeros > 0)

    def applied(self, evidence: SoftEvidence, log_odds: Floats) -> Floats:
        """The new log-odds, shaped (items, classes) as the old are."""
        return single(
            self.slopes * (log_odds + self.of_item(evidence) + self.of_links(evidence, log_odds)) + self.shifts
        )

    def of_item(self, evidence: SoftEvidence) -> Floats:
        """The first two rules."""
        scores = evidence.appearance @ (self.directions.T * self.weights[:, 1]) - self.centres
        if self.ratios.size:
            scores += self.weights[:, 0] * np.log(self.predicates(evidence) @ self.ratios.T + _FLOOR)
        return single(scores * evidence.has_features[:, None])

    def of_links(self, evidence: SoftEvidence, log_odds: Floats) -> Floats:
        """The last two."""
        chances, terms = self.chances(log_odds), zip((evidence.blends, evidence.repeats), _GAINS, strict=True)
        blends, repeats = (np.log1p(gain * (link @ chances)) for link, gain in terms)
        return single(self.weights[:, 2] * blends + self.weights[:, 3] * repeats)

    def chances(self, log_odds: Floats) -> Floats:
        return single(log_odds > 0 if self.is_thresholded.all() else expit(log_odds.clip(-30)))  # no denormal numbers

    def predicates(self, evidence: SoftEvidence) -> sparse.csr_array:
        table = evidence.predicates
        if not (self.is_thresholded.all() and table.nnz):
            return table
        seen = np.flatnonzero(np.diff(table.indptr))
        return incidence(seen, np.asarray(table[seen].argmax(axis=1)), table.shape)


def fit_soft_rules(
    evidence: SoftEvidence, log_odds: Floats, shifts: Floats, is_open: Mask, confirmed: SoftEvidence,
    settings: SoftRuleSettings,
) -> SoftRules:  # fmt: skip
    """One class's, from its beliefs and its `confirmed` members. The arrays are shaped (items,).

    `shifts` are what answers about rules add to `log_odds`. `is_open` marks the pool items that nobody has judged.
    """
    zero, column = single([0]), log_odds[:, None]
    blends = settings.blends * (evidence.blending > _LEAST_BLENDING)
    weights = single([[settings.looks, settings.resembles, blends, settings.repeats]])
    ratios, directions = (single(np.zeros((1, table.shape[1]))) for table in (evidence.predicates, evidence.appearance))
    rules = SoftRules(ratios, directions, weights, zero, zero + 1, zero, np.array([settings.is_thresholded]))
    if np.count_nonzero(log_odds[is_open] > 0) > _RARE * is_open.sum():
        weights[0, 2] = 0  # the members of a common class are often each other's neighbours, as cars in a street are
    if not is_open.any():
        return replace(rules, weights=0 * weights)
    if (is_seen := is_open & evidence.has_features).any():
        chances = rules.chances(column + shifts[:, None] + rules.of_links(evidence, column))[:, 0] * is_seen
        rules = _trained(rules, evidence, is_seen, chances, confirmed, settings.steps)
        doubt = _doubt(log_odds) * is_seen
        rules = replace(rules, centres=single(doubt @ rules.of_item(evidence) / doubt.sum()))
    slope, shift = _rank_matching(log_odds[is_open], rules.applied(evidence, column)[is_open, 0])
    return replace(rules, slopes=single([slope]), shifts=single([shift]))


def _trained(
    rules: SoftRules, evidence: SoftEvidence, is_seen: Mask, chances: Floats, confirmed: SoftEvidence, steps: int
) -> SoftRules:
    believed, certain = member_weights(chances, evidence.image_of), single(confirmed.has_features)
    predicates, weights = rules.predicates(evidence), np.append(believed, certain)
    rates = single(is_seen) @ predicates / is_seen.sum()
    ratios = fit_attentions(sparse.vstack([predicates, rules.predicates(confirmed)], "csr"), rates, weights, steps)
    mean = (believed @ evidence.appearance + certain @ confirmed.appearance) / (weights.sum() + TINY)
    direction = evidence.discriminant.direction(mean) * bool(steps and weights.any())
    return replace(rules, ratios=ratios[None], directions=direction[None])


def _rank_matching(before: Floats, after: Floats) -> tuple[float, float]:
    """A slope and a shift that give `after` the spread of `before` at its doubtful ranks, and as many values over 0."""
    ranked = np.sort([before, after]).astype(np.float64)
    weights = _doubt(ranked[0]) / _doubt(ranked[0]).sum()
    variances = np.square(ranked - (ranked @ weights)[:, None]) @ weights + _STEADY
    slope, threshold = float(np.sqrt(variances[0] / variances[1])), float(np.clip(0, ranked[0, 0], ranked[0, -1]))
    return slope, threshold - slope * float(np.interp(threshold, *ranked))


def _doubt(log_odds: Floats) -> Floats:
    """p (1 - p), which never rounds to zero."""
    log_odds = log_odds.clip(-30, 30)
    return np.asarray(expit(log_odds) * expit(-log_odds))
