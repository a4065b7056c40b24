"""What a class's answers make of its prior.

p(region, centre, shifts, weights | answers) is built up by the chain rule, so that each answer counts once:
first where the class lies, then how it departs from that under each rule, and then item by item.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logsumexp, softmax, xlog1py, xlogy

from kgstore.graph import Floats, Mask, Rows
from kgstore.rules.rule import Body
from lacq.core.maths import TINY, single
from lacq.core.query import AggregatedAnswer
from lacq.model.likelihoods import object_log_likelihood, precision_shift, recall_shift
from lacq.model.pool_model import Embeddings
from lacq.model.prior import ClassPrior
from lacq.model.probit import Gaussian
from lacq.model.regions import region_posterior
from lacq.model.rules import ClassRules
from lacq.model.scorer import Scorer
from lacq.questions.rules import PrecisionQuery, RuleQuery

_FEW = 8  # examples; among more, some are atypical or wrong
_BOUNDARY = 400
_CLUSTERS = 32  # the likeliest, each of which gets a weight of its own


@dataclass(frozen=True, eq=False)
class ItemAnswers:
    """Some items, and whether each was said to be of the class."""

    rows: Rows
    is_yes: Mask
    embeddings: Embeddings


class Location:
    """Where a class lies, and its log-odds by that and by the answers about rules."""

    def __init__(
        self, prior: ClassPrior, rules: ClassRules, aggregates: Sequence[AggregatedAnswer], items: ItemAnswers
    ) -> None:
        self.prior, self.rules, self.sample = prior, rules, prior.sample
        self.rule_aggregates = [(v.query, v.low, v.high) for v in aggregates if isinstance(v.query, RuleQuery)]
        log_likelihood = object_log_likelihood(self.sample, items.embeddings.responsibilities, items.is_yes)
        is_counted = any(each.is_synthetic for each in aggregates)
        of_rules, self.about_the_world = self._rule_log_likelihood(
            0 if is_counted else self.sample.settings.about_the_world
        )
        log_likelihood += of_rules
        # A class of many examples spans several regions, so an answer says less about any one of them.
        self.regions = region_posterior(self.sample, prior.regions, log_likelihood / max(len(prior.examples), 1) ** 0.5)
        self.belief = prior.known.belief(prior.examples, aggregates)
        self.scorer = prior.scorer(self.regions, self.belief)
        self.shifts: dict[Body, float] = {}
        self.sample_log_odds = self._unshifted(self.sample.embeddings, prior.sample_side_scores)
        # Precision answers come last, so that a rule that is stated to hold always has the last word.
        for query, low, high in sorted(self.rule_aggregates, key=lambda each: isinstance(each[0], PrecisionQuery)):
            (self._shift_for_precision if isinstance(query, PrecisionQuery) else self._shift_for_recall)(
                query.rule.body, low, high
            )

    @property
    def rule_deviation(self) -> float:
        """Without features, regions say little and patterns must do the work."""
        return self.sample.settings.rule_deviation * (1 if self.sample.has_appearance else 4)

    @property
    def example_weight(self) -> float:
        """How much an example counts toward a rule's rate. The prior holds the first already."""
        return 1 - 1 / max(len(self.prior.examples), 1)

    def log_odds(self, rows: Rows, embeddings: Embeddings) -> Floats:
        """Of any items."""
        if len(at := self.sample.positions(rows)) == len(rows):
            return self.sample_log_odds[at]
        log_odds = self._unshifted(embeddings, self.prior.side_scores(rows))
        for body, shift in self.shifts.items():
            log_odds[np.isin(rows, self.rules.covered(body))] += shift
        return log_odds

    def _rule_log_likelihood(self, share: float) -> tuple[Floats, float]:
        """For each region, and the posterior chance that the answers speak of the world, whose prior is `share`.

        Either all of a class's recall answers do, or all count annotations.
        """
        readings = np.log(single([[1 - share], [share]]) + TINY) + np.zeros_like(self.prior.regions)
        for query, *interval in self.rule_aggregates:
            entry = self.rules.entry(query.rule.body)
            if isinstance(query, PrecisionQuery):
                readings += np.log(entry.precision_replies(interval)[0, :, 0])
            else:
                readings += np.log(entry.readings(entry.rates, interval))[:, 0, :, 0]
        return single(np.logaddexp(*readings)), float(softmax(logsumexp(readings, b=self.prior.regions, axis=1))[1])

    def _unshifted(self, embeddings: Embeddings, side_scores: Floats) -> Floats:
        return self.scorer.paired_log_odds(self.sample.model, embeddings, side_scores)[:, 0]

    def _shift_for_recall(self, body: Body, low: float, high: float) -> None:
        """Move part of the class into or out of the rule, keeping its size."""
        entry, masses = self.rules.entry(body), expit(self.sample_log_odds) * self.sample.in_pool + TINY
        rate = float(masses[entry.covers.indices].sum() / masses.sum())

        examples = self.prior.example_rows
        hits = self.rules.hits(body, examples)

        def likelihood(rates: Floats) -> Floats:
            """The examples also measure the rate, and the more there are, the less a loose answer can move it."""
            counted, judged = entry.readings(rates[:, None], (low, high), sharpness=2)
            said = (counted + self.about_the_world * (judged - counted))[0, :, 0]
            shown = xlogy(hits, rates) + xlog1py(len(examples) - hits, -np.minimum(rates, 1 - 1e-6))
            return single(said * softmax(self.example_weight * shown))

        shift = recall_shift(rate, self.rule_deviation, likelihood)
        self._shift(body, shift, everywhere=-float(np.log1p(rate * np.expm1(shift))))

    def _shift_for_precision(self, body: Body, low: float, high: float) -> None:
        covered = self.rules.covered(body)
        if len(in_pool := covered[self.sample.items.pool[covered]]):
            rows = in_pool[:: 1 + len(in_pool) // 400]
            log_odds = self.log_odds(rows, self.sample.embed(rows))
            self._shift(body, precision_shift(log_odds, low, high * len(covered) / len(in_pool)))

    def _shift(self, body: Body, amount: float, everywhere: float = 0.0) -> None:
        self.shifts[body] = self.shifts.get(body, 0) + amount
        self.sample_log_odds[self.rules.entry(body).covers.indices] += amount
        self.sample_log_odds += everywhere
        self.scorer = self.scorer.scaled(1, everywhere)


@dataclass(frozen=True, eq=False)
class Boundary:
    """The unanswered items of the sample that are nearest to being labelled the other way."""

    positions: Rows
    spreads: Floats  # (items, weights): their latent values' covariance is spreads @ spreads.T
    variances: Floats
    margins: Floats  # the chance of a yes is Phi(margin)
    prior_variances: Floats


@dataclass(frozen=True, eq=False)
class ClassPosterior:
    """A yes has the chance Phi(latent value), which is the location's log-odds plus features @ w."""

    location: Location
    weights: Gaussian
    answered: Rows
    members: Rows  # the examples, and the items that were said to be of the class

    @classmethod
    def of(cls, location: Location) -> "ClassPosterior":
        weights = Gaussian.standard(len(_Features(location).scales))
        return cls(location, weights, np.zeros(0, np.int64), location.prior.example_rows)

    def given(self, answers: ItemAnswers) -> "ClassPosterior":
        location, settings = self.location, self.location.sample.settings
        log_odds = location.log_odds(answers.rows, answers.embeddings)
        features = self._features.of(answers.embeddings, log_odds, location.prior.side_scores(answers.rows))
        signs = np.where(answers.is_yes, 1.0, -1.0)
        weights = self.weights.given(features, log_odds, signs, settings.answer_error)
        answered, members = np.append(self.answered, answers.rows), np.union1d(self.members, answers.rows[signs > 0])
        return replace(self, weights=weights, answered=answered, members=members)

    def keeping_examples(self) -> "ClassPosterior":
        """With a yes about each of a few examples that would not be labelled.

        Answers about one kind of member could otherwise rule out another kind that an example shows. The other
        examples are in the prior already, and to count them again would overstate the probabilities.
        """
        prior, sample = self.location.prior, self.location.sample
        rows = prior.example_rows
        if len(rows) > _FEW or not sample.has_appearance:
            return self
        log_odds = self.scorer.paired_log_odds(sample.model, prior.examples, prior.side_scores(rows))[:, 0]
        at = np.flatnonzero((log_odds < 0) & ~np.isin(rows, self.answered))
        return self.given(ItemAnswers(rows[at], np.ones(len(at), bool), prior.examples[at])) if len(at) else self

    @cached_property
    def scorer(self) -> Scorer:
        """The class's pair of rows. With `shifts`, it gives `sample_log_odds` for any item."""
        return self._features.added_to(self.location.scorer, self.weights.mean, self._slope).scaled(self._sharpening)

    @property
    def shifts(self) -> dict[Body, float]:
        return {body: shift * self._slope * self._sharpening for body, shift in self.location.shifts.items()}

    @property
    def sample_log_odds(self) -> Floats:
        return single(self._latent * self._sharpening)

    @cached_property
    def is_open(self) -> Mask:
        is_open = self.location.prior.is_open.copy()
        is_open[self.location.sample.positions(self.answered)] = False
        return is_open

    @cached_property
    def boundary(self) -> Boundary:
        location, sample = self.location, self.location.sample
        at = np.flatnonzero(self.is_open)
        if len(at) > _BOUNDARY:
            at = np.sort(at[np.argpartition(np.abs(self._latent[at]), _BOUNDARY)[:_BOUNDARY]])
        inputs = sample.embeddings[at], location.sample_log_odds[at], location.prior.sample_side_scores[at]
        features = self._features.of(*inputs)
        spreads = features @ self.weights.root
        variances, prior_variances = (np.einsum("ij,ij->i", rows, rows) for rows in (spreads, features))
        return Boundary(at, spreads, variances, self._latent[at] / np.sqrt(1 + variances), prior_variances)

    @cached_property
    def deviation(self) -> float:
        """How unsure the labels are as a whole: the standard deviation of the boundary's mean log-odds."""
        return float(np.linalg.norm(self._nearness @ self.boundary.spreads)) * self._sharpening

    @cached_property
    def _features(self) -> "_Features":
        return _Features(self.location)

    @property
    def _slope(self) -> float:
        return float(1 + self._features.scales[-3] * self.weights.mean[-3])

    @cached_property
    def _latent(self) -> Floats:
        location, sample = self.location, self.location.sample
        change = self._features.added_to(location.scorer[:1], self.weights.mean, 0)
        moved = change.log_odds(sample.model, sample.embeddings, location.prior.sample_side_scores)[:, 0]
        return single(self._slope * location.sample_log_odds + moved)

    @cached_property
    def _nearness(self) -> Floats:
        nearness = np.exp(-0.5 * self.boundary.margins**2) + TINY
        return single(nearness / nearness.sum())

    @cached_property
    def _sharpening(self) -> float:
        """From latent values to log-odds. With no answer they are the prior's, and they sharpen as doubt falls."""
        boundary = self.boundary
        before, after = (1 + self._nearness @ each for each in (boundary.prior_variances, boundary.variances))
        return float(np.sqrt(before / after))


class _Features:
    """What answers about items may reweigh: embeddings, the likeliest clusters, the log-odds, the name's score and 1.

    Each is scaled by its weight's prior deviation. The clusters vary as hypotheses do, of which only one is true.
    """

    def __init__(self, location: Location) -> None:
        model, deviations = location.sample.model, location.sample.settings.deviations
        by_block = deviations.appearance, deviations.context, 0, deviations.smoothed
        by_column = np.repeat(by_block, [block.stop - block.start for block in model.blocks])
        self._columns = np.flatnonzero(by_column)
        self._clusters = np.argsort(-location.regions[model.mixtures[0]], kind="stable")[:_CLUSTERS]
        self._chances = location.regions[self._clusters]
        rest = deviations.clusters * np.sqrt(self._chances), [deviations.slope, deviations.name, deviations.constant]
        self.scales = single(np.concatenate([by_column[self._columns], *rest]))
        self.scales[:-1] /= max(len(location.prior.examples), 1) ** 0.25  # more examples, a surer prior

    def of(self, embeddings: Embeddings, log_odds: Floats, side_scores: Floats) -> Floats:
        clusters = embeddings.responsibilities[:, self._clusters]
        clusters -= (clusters @ self._chances)[:, None]
        parts = embeddings.vectors[:, self._columns], clusters, log_odds, side_scores, np.ones_like(log_odds)
        return single(np.column_stack(parts) * self.scales)

    def added_to(self, scorer: Scorer, weights: Floats, slope: float) -> Scorer:
        """slope * scorer + features @ weights, where the slope stands for the weight of the log-odds."""
        of_columns, of_clusters, (_, of_name, constant) = np.split(weights * self.scales, [len(self._columns), -3])
        scorer = scorer.scaled(slope, constant)
        scorer.directions[:, self._columns] += of_columns
        scorer.clusters[:, self._clusters] += of_clusters - self._chances * of_clusters.sum()
        return replace(scorer, side_weights=scorer.side_weights + of_name)
