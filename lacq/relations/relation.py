"""One relation: its sample of pairs, its posterior under any answers, and the questions worth asking."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
from scipy.special import logit

from kgstore.graph import Floats, Mask, Rows
from kgstore.rules.rule import Rule
from lacq.core.draws import generator
from lacq.core.items import Items
from lacq.core.maths import single
from lacq.core.query import AggregatedAnswer, Query
from lacq.core.strategy import Proposal
from lacq.model.likelihoods import precision_shift
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import LEVELS, PrecisionQuery, RecallQuery, RuleQuery
from lacq.relations.acquisition import ExpectedGains
from lacq.relations.candidates import RuleCandidates, is_redundant
from lacq.relations.features import PairFeatures
from lacq.relations.likelihoods import ShareLikelihood
from lacq.relations.posterior import Observations, RelationPosterior, RelationPrior, RuleAnswer
from lacq.relations.sample import PairSample
from lacq.relations.settings import RelationSettings
from rulelearn.task import Target

_EXAMPLES = 3000  # more add nothing but time
_NO_LABELS = -12.0  # added to the log-odds of a relation that has no example and no yes


@dataclass(frozen=True, eq=False)
class RelationFit:
    weights: Floats  # (features + 1,), with the intercept last
    rules: tuple[tuple[Rule, float], ...]
    deviation: float  # how far the log-odds may all be off
    offset: float  # how far they were raised, so that the labels are those from 0.5 up


class RelationModel:
    def __init__(
        self,
        target: Target,
        items: Items,
        features: PairFeatures,
        pool: PairSample,
        settings: RelationSettings,
        seed: int,
    ) -> None:
        self._name, self._items, self._features, self._settings = target.name, items, features, settings
        random = generator(seed, "relation", target.name)
        self._examples = np.sort(random.permutation(target.examples)[:_EXAMPLES])
        size = len(target.examples) + min(settings.size_per_object * len(items.graph), len(items) / 4)
        self._prior = RelationPrior(*features.prior(settings.deviations), size, settings)
        self.covered = cache(items.covered)
        self.posterior = lru_cache(maxsize=4)(self._posterior_of)
        self._gains = lru_cache(maxsize=1)(ExpectedGains)
        # The examples are fitted to pairs drawn by nearness, and that fit draws the pairs that matter.
        nearness = features.ranks.nearness(pool.rows)
        self._use(pool.thinned(nearness, settings.sample // 2, random))
        scores = features.scores(pool.rows, self._posterior_of(())[1].weights[0][:, None])[:, 0]
        likeness = np.exp(0.7 * (scores - scores.max()))  # tempered, since answers will move the relation
        importance = 2 * likeness / (likeness @ pool.weights) + nearness / (nearness @ pool.weights)
        self._use(pool.thinned(importance, settings.sample, random))

    def rule_proposals(
        self, kind: type[RuleQuery], aggregates: Sequence[AggregatedAnswer], asked: Collection[Query]
    ) -> list[Proposal]:
        """Best first."""
        rows, posterior = self.posterior(tuple(aggregates))
        candidates = RuleCandidates(self._name, self._items, rows)
        found = (candidates.recall if kind is RecallQuery else candidates.precision)(posterior.masses / posterior.size)
        queries = {kind(self._name, rule): covers for rule, covers in found}
        if not (fresh := [query for query in queries if not is_redundant(query, aggregates, asked)]):
            return []
        gains = self._gains(posterior).of_rules(single([queries[query] for query in fresh]), self._likelihood(kind))
        return [Proposal(fresh[at], float(gains[at])) for at in np.argsort(-gains, kind="stable")]

    def pair_proposals(
        self,
        aggregates: Sequence[AggregatedAnswer],
        is_open: Callable[[Query], bool],
        can_show: Callable[[Rows], Mask] | None = None,
    ) -> Iterator[Proposal]:
        """Best first, each allowing for those before it."""
        rows, posterior = self.posterior(tuple(aggregates))
        is_left = ~posterior.seen.is_example & (posterior.seen.said == 0) & (can_show(rows) if can_show else True)

        def query(position: int) -> ObjectQuery:
            return ObjectQuery(self._name, self._items.ids(rows[position]))

        for position, gain in self._gains(posterior).pairs_in_turn(is_left, lambda at: is_open(query(at))):
            yield Proposal(query(position), gain)

    def fit(self, aggregates: Sequence[AggregatedAnswer]) -> RelationFit:
        _, posterior = self.posterior(tuple(aggregates))
        seen, (weights, intercept) = posterior.seen, posterior.weights
        has_members = seen.is_example.any() or (seen.said > 0).any()
        offset = -_threshold(posterior) if has_members else 0.0
        rules = [(answer.rule, weight) for answer, weight in zip(seen.rules, posterior.rule_weights, strict=True)]
        intercept += offset if has_members else _NO_LABELS
        fit = RelationFit(single([*weights, intercept]), tuple(rules), posterior.size_deviation, offset)
        for answer in seen.rules:  # a rule that is said to hold always has the last word
            if not answer.likelihood.is_recall and answer.low >= LEVELS[0].low:
                log_odds = self._log_odds(fit, self.covered(answer.rule)[:: 1 + answer.coverage // 400])
                fit = replace(
                    fit, rules=(*fit.rules, (answer.rule, precision_shift(log_odds, answer.low, answer.high)))
                )
        return fit

    def _log_odds(self, fit: RelationFit, rows: Rows) -> Floats:
        log_odds = self._features.at(rows) @ fit.weights[:-1] + fit.weights[-1]
        for rule, weight in fit.rules:
            log_odds[np.isin(rows, self.covered(rule))] += weight
        return single(log_odds)

    def _use(self, sample: PairSample) -> None:
        self._sample = sample.including(self._examples)
        self._table = self._features.at(self._sample.rows)

    def _posterior_of(self, aggregates: tuple[AggregatedAnswer, ...]) -> tuple[Rows, RelationPosterior]:
        rows, seen = self._observed(aggregates)
        return rows, RelationPosterior(self._prior, seen)

    def _observed(self, aggregates: Sequence[AggregatedAnswer]) -> tuple[Rows, Observations]:
        """With the rows that they are of. A tie says nothing, and a no takes an example back."""
        of_pairs = [each for each in aggregates if isinstance(each.query, ObjectQuery) and each.low != 0.5]
        found = self._items.rows_of([each.query.subject for each in of_pairs])
        answered, signs = found[found >= 0], single([1 if each.low > 0.5 else -1 for each in of_pairs])[found >= 0]
        sample, table = self._sample.including(answered), self._table
        if len(sample.rows) > len(table):
            table = self._features.at(sample.rows)
        said = np.zeros(len(sample.rows), np.float32)
        said[sample.rows.searchsorted(answered)] = signs
        is_example = np.isin(sample.rows, self._examples) & (said >= 0)
        rules = [
            RuleAnswer(
                rule,
                self._likelihood(type(each.query), each.is_synthetic),
                each.low,
                each.high,
                np.isin(sample.rows, rows),
                len(rows),
            )
            for each in aggregates
            if isinstance(each.query, RuleQuery) and len(rows := self.covered(rule := each.query.rule))
        ]
        return sample.rows, Observations(table, sample.weights, is_example, said, rules)

    def _likelihood(self, kind: type[Query], is_synthetic: bool = True) -> ShareLikelihood:
        is_recall, settings = kind is not PrecisionQuery, self._settings
        noise = settings.recall_noise if is_recall else settings.precision_noise
        return ShareLikelihood(is_recall, noise[not is_synthetic])


def _threshold(posterior: RelationPosterior) -> float:
    """The log-odds above which there are as many pairs as the relation is thought to have.

    Annotations miss most pairs of a loose relation such as "near", so that no pair is likelier than not to have it.
    The threshold is never below the one that is best for F1, which is half the best F1 that can be expected.
    """
    order = np.argsort(-posterior.log_odds, kind="stable")
    counts = np.cumsum(posterior.seen.weights[order])
    by_size = np.interp(posterior.prior.settings.size_factor * posterior.size + 0.5, counts, posterior.log_odds[order])
    best_f1 = np.max(2 * np.cumsum(posterior.masses[order]) / (counts + posterior.size))
    return float(max(by_size, logit(best_f1 / 2)))
