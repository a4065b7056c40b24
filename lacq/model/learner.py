"""The default strategy."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np
from scipy.special import expit

from kgstore.errors import InputError
from kgstore.graph import Floats, Mask, Rows
from kgstore.rules.rule import Kind
from lacq.core.labels import Labels, override
from lacq.core.looks import NO_LOOKS
from lacq.core.maths import exclusive_probabilities, single, stacked_rows, unit
from lacq.core.query import AggregatedAnswer, Kinds, Query
from lacq.core.strategies import DEFAULT, WITHOUT_SCENES
from lacq.core.strategy import Fit, Preview, Problem, Proposal
from lacq.model.acquisition import PROPOSALS, scaled
from lacq.model.calibration import EpisodicCalibration
from lacq.model.classifier import PoolClassifier, side_scores
from lacq.model.example_scenes import ExampleScenes
from lacq.model.grids import batch_proposals
from lacq.model.known_classes import KnownClasses
from lacq.model.names import NameEvidence
from lacq.model.noun_posterior import NounPosterior, is_about_nouns
from lacq.model.nouns import NounEvidence, SampleNouns
from lacq.model.pool_model import APPEARANCE
from lacq.model.posterior import ClassPosterior, ItemAnswers, Location
from lacq.model.prior import ClassPrior
from lacq.model.rules import ClassRules, RuleTable
from lacq.model.sample import PoolSample, sample_of
from lacq.model.settings import Settings
from lacq.model.soft_evidence import SoftEvidence
from lacq.model.soft_rules import SoftRules, fit_soft_rules
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import RecallQuery
from lacq.questions.similarity import SimilarityQuery
from rulelearn.chains import evenly
from rulelearn.task import Target

_BATCH = 128  # answers about items. Each batch updates the posterior of those before it, so a step's cost is bounded

Aggregates = tuple[AggregatedAnswer, ...]


class Learner:
    """Models the pool once, without labels. A class's examples and name give a prior, and its answers a posterior."""

    kind = DEFAULT

    def __init__(self, problem: Problem, settings: Settings | None = None, sample: PoolSample | None = None) -> None:
        """A `sample` that another learner made of the same items, settings and seed saves making it again."""
        self.sample = sample = sample or sample_of(problem.items, settings or Settings(), problem.seed, problem.cache)
        self._problem, self._items = problem, problem.items
        self._examples = {target.name: target.examples for target in problem.targets}
        self._known = KnownClasses.of(sample, self._examples)
        self._calibration = EpisodicCalibration(sample, self._known)
        self._names = NameEvidence.of(problem.text, list(self._examples), sample.settings)
        self._name_log_odds = self._names.log_odds(self._items, sample.rows)
        looks = problem.text.looks if problem.text and self._items.appearance else None
        self._nouns = looks and SampleNouns(sample, self._names.vocabulary, looks)
        kept = lru_cache(maxsize=2 * len(self._examples) + 16)
        self._rules, self._prior, self._posterior = (
            cache(self._rules_of),
            kept(self._prior_of),
            kept(self._posterior_of),
        )
        self._noun_posterior = kept(self._noun_posterior_of)
        self._soft_rules = kept(self._soft_rules_of)
        self._side_evidence = lru_cache(maxsize=2)(self._side_evidence_of)
        self._batches: dict[str, tuple[object, Aggregates, ClassPosterior]] = {}  # each class's latest full ones

    def propose(
        self, target: str, aggregates: Sequence[AggregatedAnswer], kinds: Kinds, asked: Collection[Query]
    ) -> Proposal | None:
        if kinds == (SimilarityQuery,) and not self._known.names and not self._nouns:
            raise InputError(
                "similarity questions need at least two known classes whose objects have features; "
                "ingest more named objects, or use --questions objects"
            )
        posterior = self.posterior(target, aggregates)
        skipped = set(asked).difference(aggregate.query for aggregate in aggregates) if SimilarityQuery in kinds else ()
        offers = [PROPOSALS[kind](posterior, skipped) for kind in kinds]
        if self._nouns and {RecallQuery, SimilarityQuery}.intersection(kinds):
            factor = self.sample.settings.nouns.scene_gain
            offers = [
                some if kind is ObjectQuery else scaled(some, factor) for kind, some in zip(kinds, offers, strict=True)
            ]
            examples, shown = tuple(posterior.location.prior.example_rows.tolist()), len(posterior.answered)
            nouns = self._noun_posterior(target, examples, self._about_nouns(aggregates))
            offers += [nouns.look_proposals(target, shown)] * (RecallQuery in kinds)
            offers += [nouns.comparison_proposals(target, shown)] * (SimilarityQuery in kinds)
        best = (next((offer for offer in some if offer.query not in asked), None) for some in offers)
        return max(filter(None, best), key=lambda offer: offer.gain / offer.query.seconds, default=None)

    def propose_batch(
        self,
        target: str,
        aggregates: Sequence[AggregatedAnswer],
        asked: Collection[Query],
        can_show: Callable[[Rows], Mask],
        is_open: Callable[[Query], bool],
    ) -> Iterator[Proposal]:
        return batch_proposals(self.posterior(target, aggregates), asked, can_show, is_open)

    def preview(self, target: str, aggregates: Sequence[AggregatedAnswer]) -> Preview:
        posteriors, sample = self._posteriors(aggregates), self.sample
        chances, sampled = np.zeros(len(self._items), np.float32), np.zeros(len(self._items), bool)
        chances[sample.rows] = self._sample_probabilities(posteriors)[:, list(posteriors).index(target)]
        sampled[sample.rows] = sample.in_pool
        own = [aggregate for aggregate in aggregates if aggregate.query.target == target]
        labels = Labels.of(replace(self._items, pool=sampled), Target(target, self._examples[target]), chances, own)
        return Preview(labels, sample.scale, posteriors[target].deviation)

    def fit(self, aggregates: Sequence[AggregatedAnswer]) -> Fit:
        posteriors, pool = self._posteriors(aggregates), np.flatnonzero(self._items.pool)
        names, scenes, _ = self._side_evidence(
            frozenset(
                pair
                for name, each in posteriors.items()
                for pair in self._refuted(name, each.location.prior.example_rows)
            )
        )
        rules = tuple(
            (self._rules(name).rule(body), shift)
            for name, each in posteriors.items()
            for body, shift in each.shifts.items()
            if shift
        )
        looks = self._nouns.table if self._nouns else NO_LOOKS
        classifier = PoolClassifier(
            kind=self.kind,
            classes=tuple(posteriors),
            arity=self._items.arity,
            model=self.sample.model,
            scorer=stacked_rows([each.scorer for each in posteriors.values()]),
            names=names,
            scenes=scenes,
            nouns=stacked_rows([each.location.prior.nouns for each in posteriors.values()]),
            looks=looks.of_phrases(sorted({phrase for rule, _ in rules for phrase in rule.names(Kind.LOOK)})),
            rules=rules,
            soft_rules=stacked_rows([self._soft_rules(each)[0] for each in posteriors.values()]),
            appearance=self._appearance_classifier(posteriors),
        )
        probabilities = {name: np.zeros(len(self._items), np.float32) for name in posteriors}
        for (name, chances), in_pool in zip(
            probabilities.items(), classifier.probabilities(self._items, pool).T, strict=True
        ):
            chances[pool] = in_pool
            override(self._items, Target(name, self._examples[name]), chances, aggregates)
        resembles = {name: self._known.nearest(each.location.belief) for name, each in posteriors.items()}
        return Fit(probabilities, classifier, resembles, {name: each.deviation for name, each in posteriors.items()})

    def posterior(self, target: str, aggregates: Sequence[AggregatedAnswer]) -> ClassPosterior:
        """`aggregates` are about this target. An answer that people split evenly on says nothing."""
        of_items = tuple(v for v in aggregates if isinstance(v.query, ObjectQuery) and v.low != 0.5)
        others = tuple(v for v in aggregates if not isinstance(v.query, ObjectQuery))
        refuted = {v.query.subject for v in of_items if v.low < 0.5} & self._example_ids[target].keys()
        examples = tuple(row for ids, row in self._example_ids[target].items() if ids not in refuted)
        if not examples:  # the first yes serves as one
            rows = self._items.rows_of([v.query.subject for v in of_items[:_BATCH] if v.low > 0.5])
            examples = tuple(rows[rows >= 0][:1].tolist())
        return self._posterior(target, examples, others, of_items)

    def _posteriors(self, aggregates: Sequence[AggregatedAnswer]) -> dict[str, ClassPosterior]:
        about: dict[str, list[AggregatedAnswer]] = {name: [] for name in self._examples}
        for aggregate in aggregates:
            about.get(aggregate.query.target, []).append(aggregate)
        return {name: self.posterior(name, own) for name, own in about.items()}

    def _posterior_of(
        self, target: str, examples: tuple[int, ...], others: Aggregates, of_items: Aggregates
    ) -> ClassPosterior:
        """Only the first batch of answers about items bears on where the class lies. By then that is settled."""
        last = max(len(of_items) - 1, 0) // _BATCH * _BATCH
        basis, counted, posterior = self._batches.get(target, (None, (), None))
        if posterior is None or basis != (examples, others) or counted != of_items[:last][: len(counted)]:
            counted, posterior = of_items[:_BATCH], self._first_posterior(target, examples, others, of_items[:_BATCH])
        for start in range(len(counted), last, _BATCH):
            posterior = posterior.given(self._item_answers(examples, of_items[start : start + _BATCH]))
        if not last:
            return posterior
        self._batches[target] = (examples, others), of_items[:last], posterior
        return posterior.given(self._item_answers(examples, of_items[last:]))

    def _first_posterior(
        self, target: str, examples: tuple[int, ...], others: Aggregates, of_items: Aggregates
    ) -> ClassPosterior:
        answers = self._item_answers(examples, of_items)
        of_nouns = self._about_nouns(others)
        rest = [each for each in others if each not in of_nouns]
        location = Location(self._prior(target, examples, of_nouns), self._rules(target), rest, answers)
        given, is_member = location.prior.given_labels
        is_unasked = ~np.isin(given, answers.rows)
        rows, is_yes = np.append(given[is_unasked], answers.rows), np.append(is_member[is_unasked], answers.is_yes)
        posterior = ClassPosterior.of(location).given(ItemAnswers(rows, is_yes, self.sample.embed(rows)))
        return posterior.keeping_examples() if len(answers.rows) else posterior

    def _item_answers(self, examples: tuple[int, ...], aggregates: Aggregates) -> ItemAnswers:
        """An example counts as one already, and an item that has gone is passed over."""
        rows = self._items.rows_of([aggregate.query.subject for aggregate in aggregates])
        is_new = (rows >= 0) & ~np.isin(rows, examples)
        is_yes = np.array([aggregate.low > 0.5 for aggregate in aggregates], bool)
        return ItemAnswers(rows[is_new], is_yes[is_new], self.sample.embed(rows[is_new]))

    def _prior_of(self, target: str, examples: tuple[int, ...], of_nouns: Aggregates) -> ClassPrior:
        rows, column = np.array(examples, int), list(self._examples).index(target)
        names, scenes, of_sample = self._side_evidence(frozenset(self._refuted(target, rows)))
        nouns, of_sample = NounEvidence.none(len(names.vocabulary)), of_sample[:, [column]]
        if self._nouns and of_nouns:
            nouns = self._noun_posterior(target, examples, of_nouns).evidence
            of_sample += nouns.scores(self._nouns.of_sample, self.sample.embeddings.has_appearance)

        def sides(rows: Rows) -> Floats:
            if len(at := self.sample.positions(rows)) == len(rows):
                return of_sample[at]
            return side_scores(names, scenes, nouns, self._items, rows)[:, [column]]

        return ClassPrior(self.sample, self._known, self._calibration, rows, sides, nouns)

    def _about_nouns(self, aggregates: Sequence[AggregatedAnswer]) -> Aggregates:
        table = self._nouns.table if self._nouns else NO_LOOKS
        return tuple(each for each in aggregates if is_about_nouns(each.query, table, self._known.names))

    def _noun_posterior_of(self, target: str, examples: tuple[int, ...], of_nouns: Aggregates) -> NounPosterior:
        assert self._nouns and self._problem.text
        rows, unasked = np.array(examples, int), self._posterior(target, examples, (), ())
        names, *_ = self._side_evidence(frozenset(self._refuted(target, rows)))
        members, trust = (
            expit(unasked.sample_log_odds) * unasked.is_open,
            names.trusts[list(self._examples).index(target)],
        )
        return NounPosterior(self._nouns, rows, members, self._problem.text.names[target], float(trust), of_nouns)

    def _refuted(self, target: str, standing: Rows) -> list[tuple[str, int]]:
        return [(target, row) for row in np.setdiff1d(self._examples[target], standing).tolist()]

    def _side_evidence_of(self, refuted: frozenset[tuple[str, int]]) -> tuple[NameEvidence, ExampleScenes, Floats]:
        """From every class's examples but the refuted ones, and with the sample's `side_scores`."""
        items, sample = self._items, self.sample
        examples = [
            np.setdiff1d(own, [row for name, row in refuted if name == target])
            for target, own in self._examples.items()
        ]
        of_examples = [self._names.log_odds(items, rows)[:, at] for at, rows in enumerate(examples)]
        names = self._names.trusted(self._name_log_odds[sample.in_pool], of_examples, sample.settings)
        scenes = ExampleScenes.of(items, examples)
        return names, scenes, names.scores(self._name_log_odds) + scenes.scores(items, sample.rows, len(examples))

    def _rules_of(self, target: str) -> ClassRules:
        return ClassRules(target, self._common_rules, self._problem.candidates.get(target, ()))

    def _sample_probabilities(self, posteriors: dict[str, ClassPosterior]) -> Floats:
        return exclusive_probabilities(np.column_stack([self._soft_rules(each)[1] for each in posteriors.values()]))

    def _soft_rules_of(self, posterior: ClassPosterior) -> tuple[SoftRules, Floats]:
        """With the sample's log-odds under them."""
        sample, evidence, members = self.sample, self._soft_evidence, evenly(np.sort(posterior.members), _BATCH)
        sides = posterior.location.prior.sample_side_scores
        scored = posterior.scorer.paired_log_odds(sample.model, sample.embeddings, sides)
        shifts = posterior.sample_log_odds - scored[:, 0]
        confirmed = self._evidence_of(
            members, sample.model.projection.without_siblings(self._items, members).appearance
        )
        rules = fit_soft_rules(evidence, scored[:, 0], shifts, posterior.is_open, confirmed, sample.settings.soft_rules)
        return rules, rules.applied(evidence, scored)[:, 0] + shifts

    def _evidence_of(self, rows: Rows, appearance: Floats) -> SoftEvidence:
        return SoftEvidence.of(self._items, rows, appearance, self._names.vocabulary)

    def _appearance_classifier(self, posteriors: dict[str, ClassPosterior]) -> Floats:
        """The nearest centre by cosine. Each is the mean of the labelled pool and of the believed centre."""
        sample, known, block = self.sample, self._known, self.sample.model.blocks[APPEARANCE]
        vectors, chances = sample.embeddings.vectors[:, block], self._sample_probabilities(posteriors)
        chances = chances * sample.in_pool[:, None]
        beliefs = [each.location.belief for each in posteriors.values()]
        believed = single([(belief.centre * known.scale + known.origin)[block] for belief in beliefs])
        worths = single([5 + belief.examples for belief in beliefs])[:, None]
        centres = (worths * believed + chances.T @ vectors) / (worths + chances.sum(axis=0)[:, None])
        origin = (single(sample.in_pool) @ vectors + 20 * known.origin[block]) / (sample.in_pool.sum() + 20)
        weights = unit(centres - origin).T
        return single(np.vstack([weights, -origin @ weights]))

    @cached_property
    def _soft_evidence(self) -> SoftEvidence:
        sample = self.sample
        return self._evidence_of(sample.rows, sample.embeddings.vectors[:, sample.model.blocks[APPEARANCE]])

    @cached_property
    def _common_rules(self) -> RuleTable:
        return RuleTable.common(self.sample)

    @cached_property
    def _example_ids(self) -> dict[str, dict[tuple[str, ...], int]]:
        return {name: {self._items.ids(row): row for row in rows.tolist()} for name, rows in self._examples.items()}


class AppearanceLearner(Learner):
    """The same model without the graph, for data that has features and no scenes. Its only rules are looks."""

    kind = WITHOUT_SCENES

    def __init__(self, problem: Problem) -> None:
        appearance = problem.items.appearance
        if appearance is None or not appearance.present.any():
            raise InputError("these objects have no features to compare; add them with `lacq ingest PATH --features F`")
        for target in problem.targets:
            if len(target.examples) and not appearance.present[target.examples].any():
                raise InputError(
                    f"no example of {target.name!r} has features; give examples that do, or ingest features for them"
                )
        cache = problem.cache and problem.cache / self.kind
        super().__init__(replace(problem, candidates={}, cache=cache), Settings(patterns=0))
