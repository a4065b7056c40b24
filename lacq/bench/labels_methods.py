"""Teaching each target alone from one example: by lacq's own loop, and as a user would without it."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from kgstore.graph import Floats, Mask
from lacq.bench.labels_data import LabelledData
from lacq.bench.results import Row
from lacq.core.draws import generator
from lacq.core.estimates import LEAST_GAIN, MORE_ANSWERS, Interval, LabelEstimate, estimate_labels
from lacq.core.ground_truth import GroundTruth
from lacq.core.items import Items, object_items
from lacq.core.labels import Labels
from lacq.core.maths import single, unit
from lacq.core.metrics import Quality, quality_of
from lacq.core.strategy import Problem, TextVectors
from lacq.model.learner import Learner
from lacq.model.names import NameEvidence
from lacq.model.sample import PoolSample, sample_of
from lacq.model.settings import Settings
from lacq.questions.objects import ObjectQuery
from lacq.session.answer_log import MemoryAnswerLog, aggregate_answers
from lacq.session.budget import Budget
from lacq.session.grids import grid_size
from lacq.session.oracle import SyntheticOracle, run_session
from lacq.session.session import Question, Session
from lacq.workspace.embedding.recipe import TEXT_MODEL
from rulelearn.patterns import object_patterns
from rulelearn.task import Target


@dataclass(frozen=True)
class _SlippingOracle(SyntheticOracle):
    seed: int = 0
    wrong_share: float = 0.0

    def ask(self, question: Question) -> str:
        key, query = super().ask(question), question.query
        return {"y": "n", "n": "y"}[key] if _is_wrong(self.seed, query.target, query.subject, self.wrong_share) else key


@dataclass(frozen=True, eq=False)
class LabelsTrial:
    """One seed. Each method yields a row for each target and budget."""

    data: LabelledData
    seed: int
    budgets: Sequence[int]
    settings: Settings

    def lacq(
        self, text: TextVectors | None, *, examples: int = 1, wrong_share: float = 0.0, grids: bool = False
    ) -> Iterator[Row]:
        items, snapshot = self.items, self.data.snapshot
        oracle = _SlippingOracle(
            GroundTruth(snapshot, snapshot, self.data.known), seed=self.seed, wrong_share=wrong_share
        )
        for name in self.data.targets:
            target = Target(name, np.array([self.example(name)][:examples], int))
            learner = Learner(Problem(items, (target,), {}, self.seed, text=text), sample=self.sample)
            answer_log, qualities, estimates = MemoryAnswerLog(items.graph), {}, {}
            for budget in self.budgets:
                left = Budget(budget - len(answer_log.answers()))
                session = Session({name: learner}, answer_log, oracle.respondent, (ObjectQuery,), left)
                if grids:
                    _ask_in_grids(session, oracle, name, budget)
                else:
                    run_session(session, oracle)
                aggregates = aggregate_answers(answer_log.answers())
                fit = learner.fit(aggregates)
                qualities[budget] = self.quality(name, fit.probabilities[name], target.examples)
                labels = Labels.of(items, target, fit.probabilities[name], aggregates)
                estimates[budget] = estimate_labels(labels, fit.deviations[name])
            for budget, quality in qualities.items():
                checks = _checks(estimates[budget], quality, qualities.get(budget + MORE_ANSWERS))
                yield scored_row(name, budget, quality) | checks

    def regression(self, vectors: Floats, *, wrong_share: float = 0.0) -> Iterator[Row]:
        """Logistic regression that asks about its least certain box. Sixty known boxes start it off as negatives."""
        pool, order, vectors = self.items.pool, self.data.order, unit(single(vectors))
        vectors = unit(vectors - vectors.mean(axis=0))
        is_negative = ~pool[order] | pool.all()
        assumed = order[np.random.default_rng(self.seed).permutation(np.flatnonzero(is_negative))[:60]].tolist()
        for name in self.data.targets:
            truth, yes, no = self.data.snapshot.named(name), [self.example(name)], list[int]()
            for asked in range(self.budgets[-1] + 1):
                sizes = [len(yes), len(no), len(assumed)]
                weights = np.repeat([(len(no) + 20) / len(yes), 1, 20 / len(assumed)], sizes)
                model = LogisticRegression(C=10, max_iter=500)
                model.fit(vectors[yes + no + assumed], np.repeat([1, 0, 0], sizes), sample_weight=weights)
                chances = expit(vectors @ single(model.coef_[0]) + model.intercept_[0])
                chances[yes], chances[no] = 1.001, -0.001
                if asked in self.budgets:
                    yield scored_row(name, asked, self.quality(name, chances, yes[:1]))
                row = int(np.where(pool, np.abs(chances - 0.5), 1).argmin())
                (yes if truth[row] != _is_wrong(self.seed, name, self.items.ids(row), wrong_share) else no).append(row)

    def name_alone(self) -> Iterator[Row]:
        """The image-text model's softmax over the name and the vocabulary."""
        items = replace(self.items, appearance=self.data.appearance(self.data.vectors[TEXT_MODEL]))
        evidence = NameEvidence.of(self.data.text, self.data.targets, Settings())
        for name, log_odds in zip(self.data.targets, evidence.log_odds(items, np.arange(len(items))).T, strict=True):
            yield scored_row(name, 0, self.quality(name, np.nan_to_num(expit(log_odds.astype(float))), []))

    def example(self, name: str) -> int:
        assert self.items.appearance
        eligible = (self.data.snapshot.named(name) & self.items.appearance.present)[self.data.order]
        random = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        return int(self.data.order[random.choice(np.flatnonzero(eligible))])

    def quality(self, name: str, chances: Floats, examples: Sequence[int] | np.ndarray) -> Quality:
        is_scored: Mask = self.items.pool.copy()
        is_scored[examples] = False
        return quality_of(chances[is_scored], self.data.snapshot.named(name)[is_scored])

    @cached_property
    def items(self) -> Items:
        graph = self.data.snapshot.showing(self.data.known)
        return object_items(graph, object_patterns(graph), self.data.appearance(self.data.joined))

    @cached_property
    def sample(self) -> PoolSample:
        return sample_of(self.items, self.settings, self.seed)


def _ask_in_grids(session: Session, oracle: SyntheticOracle, name: str, budget: int) -> None:
    """As the page does, except that a grid is cut short at the budget."""
    while (given := len(session.answers())) < budget:
        grid = session.next_grid(name, min(grid_size(given), budget - given), lambda rows: rows >= 0)
        if not grid:
            return
        for question in map(Question, grid.queries):
            session.answer(question, oracle.ask(question))


def _is_wrong(seed: int, name: str, ids: tuple[str, ...], share: float) -> bool:
    """Every method gets the same answer about a box."""
    return generator(seed, "wrong", name, *ids).random() < share


def scored_row(name: str, budget: int, quality: Quality) -> Row:
    return {"target": name, "budget": budget, "f1": _f1(quality), "ap": quality.average_precision}


def _f1(quality: Quality) -> float:
    return 2 * quality.true_positives / (2 * quality.true_positives + quality.false_positives + quality.misses)


def _checks(estimate: LabelEstimate, quality: Quality, later: Quality | None) -> Row:
    """Whether each interval holds the truth, its width, and whether advice to stop would be right."""

    def holds(interval: Interval | None, truth: float | None) -> bool | None:
        return None if interval is None or truth is None else interval.low - 1e-9 <= truth <= interval.high + 1e-9

    return {
        "precision_held": holds(estimate.precision, quality.precision),
        "missed_held": holds(estimate.missed, quality.misses),
        "precision_width": estimate.precision and estimate.precision.high - estimate.precision.low,
        "recall_width": estimate.recall.high - estimate.recall.low,
        "advised": estimate.is_sure,
        "could_stop": later and _f1(later) - _f1(quality) < LEAST_GAIN,
    }
