"""The strategy that learns relations."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from kgstore.graph import Floats, Mask, Rows
from lacq.core.draws import generator
from lacq.core.labels import Labels, override
from lacq.core.query import AggregatedAnswer, Kinds, Query
from lacq.core.strategy import Fit, Preview, Problem, Proposal
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import RuleQuery
from lacq.relations.candidates import is_about_place, role_of
from lacq.relations.classifier import RelationClassifier
from lacq.relations.encoder import PairEncoder
from lacq.relations.features import PairFeatures
from lacq.relations.relation import RelationFit, RelationModel
from lacq.relations.sample import PairSample
from lacq.relations.settings import RelationSettings
from rulelearn.patterns import X, Y

_PREVIEWED = 300_000  # pairs


class RelationLearner:
    """Describes the pairs once, without labels. Each relation is then learned on its own, as they do not compete."""

    def __init__(self, problem: Problem, settings: RelationSettings | None = None) -> None:
        items, settings, random = problem.items, settings or RelationSettings(), generator(problem.seed, "pairs")
        self._items, self._targets = items, {target.name: target for target in problem.targets}
        encoder = PairEncoder.fitted(items.graph, items.appearance, random)
        ranks = PairFeatures(encoder, items).ranks
        pool = PairSample.by_nearness(ranks, settings.first_sample, random)
        nearness = ranks.nearness(pool.rows) * pool.weights
        features = PairFeatures(encoder.with_class_pairs(items.graph, items.objects[pool.rows], nearness), items, ranks)
        self.features = features
        self._model = cache(
            lambda name: RelationModel(self._targets[name], items, features, pool, settings, problem.seed)
        )

    def propose(
        self, target: str, aggregates: Sequence[AggregatedAnswer], kinds: Kinds, asked: Collection[Query]
    ) -> Proposal | None:
        """Who does it is asked first, and then what it is done to. Places gain less, and come last."""
        model, offers = self._model(target), list[Proposal]()
        for kind in kinds:
            if issubclass(kind, RuleQuery):
                offers += model.rule_proposals(kind, aggregates, asked)
            elif kind is ObjectQuery:
                offers += islice(model.pair_proposals(aggregates, lambda query: query not in asked), 1)
        for role in sorted({X, Y}.difference(map(role_of, asked))):
            if opening := [offer for offer in offers if role_of(offer.query) == role]:
                return opening[0]
        offers = [offer for offer in offers if not is_about_place(offer.query)] or offers
        return max(offers, key=lambda offer: offer.gain / offer.query.seconds, default=None)

    def propose_batch(
        self,
        target: str,
        aggregates: Sequence[AggregatedAnswer],
        asked: Collection[Query],
        can_show: Callable[[Rows], Mask],
        is_open: Callable[[Query], bool],
    ) -> Iterator[Proposal]:
        return self._model(target).pair_proposals(
            aggregates, lambda each: each not in asked and is_open(each), can_show
        )

    def preview(self, target: str, aggregates: Sequence[AggregatedAnswer]) -> Preview:
        own, count = _about(target, aggregates), len(self._items)
        rows = np.arange(count) if count <= _PREVIEWED else np.unique(generator(0).integers(count, size=_PREVIEWED))
        fit = self._model(target).fit(own)
        chances, is_sampled = np.zeros(count, np.float32), np.zeros(count, bool)
        chances[rows], is_sampled[rows] = self._classified({target: fit}, rows)[1][:, 0], True
        labels = Labels.of(replace(self._items, pool=is_sampled), self._targets[target], chances, own)
        return Preview(labels, count / len(rows), fit.deviation, fit.offset)

    def fit(self, aggregates: Sequence[AggregatedAnswer]) -> Fit:
        fits = {name: self._model(name).fit(_about(name, aggregates)) for name in self._targets}
        classifier, table = self._classified(fits, np.arange(len(self._items), dtype=np.int32))
        probabilities = dict(zip(fits, table.T, strict=True))
        for name, chances in probabilities.items():
            override(self._items, self._targets[name], chances, aggregates)
        deviations = {name: fit.deviation for name, fit in fits.items()}
        return Fit(probabilities, classifier, {}, deviations, {name: fit.offset for name, fit in fits.items()})

    def _classified(self, fits: Mapping[str, RelationFit], rows: Rows) -> tuple[RelationClassifier, Floats]:
        weights = np.column_stack([fit.weights for fit in fits.values()])
        rules = tuple(each for fit in fits.values() for each in fit.rules)
        classifier = RelationClassifier(tuple(fits), self.features.encoder, weights, rules)
        covered = [self._model(rule.head).covered(rule) for rule, _ in rules]
        return classifier, classifier.of_features(self.features, covered, rows)


def _about(target: str, aggregates: Sequence[AggregatedAnswer]) -> list[AggregatedAnswer]:
    return [each for each in aggregates if each.query.target == target]
