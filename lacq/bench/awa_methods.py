"""Running lacq, and the second paper's methods, on one split of Animals with Attributes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from kgstore.graph import Rows, Snapshot
from lacq.bench.awa_split import AwaData, Split
from lacq.bench.papers.semantic.embedding import Reference, Samples
from lacq.bench.papers.semantic.methods import SCORERS, Experiment, fit_references
from lacq.bench.results import Row
from lacq.core.draws import generator
from lacq.core.metrics import average_precision
from lacq.core.query import AggregatedAnswer
from lacq.core.strategies import WITHOUT_SCENES, build_strategy
from lacq.core.strategy import Fit, Problem
from lacq.questions.similarity import SimilarityQuery
from lacq.session.answer_log import MemoryAnswerLog, aggregate_answers
from lacq.session.budget import Budget
from lacq.session.oracle import Oracle, SyntheticOracle, run_session
from lacq.session.session import Question, Respondent, Session

BUDGETS = (0, 2, 5, 10, 15, 20, 25, 30)  # questions a class
WRONG_SHARE = 0.2
LACQ, LACQ_WRONG, LACQ_NO_POOL = "lacq", f"lacq, {WRONG_SHARE:.0%} wrong answers", "lacq, no pool"


@dataclass(frozen=True)
class NoisyOracle:
    """Gives the opposite of another oracle's answer to a seeded share of the questions."""

    oracle: Oracle
    seed: int

    @property
    def respondent(self) -> Respondent:
        return self.oracle.respondent

    def ask(self, question: Question) -> str:
        key, query = self.oracle.ask(question), question.query
        is_wrong = generator(self.seed, "wrong", query.target, *query.subject).random() < WRONG_SHARE
        return {"1": "2", "2": "1"}.get(key, key) if is_wrong else key


def lacq_cells(split: Split) -> list[Row]:
    """A cell for each of lacq's rows at each of `BUDGETS`."""
    exact = SyntheticOracle(split.data.ground_truth)
    return [
        *_runs(split, {LACQ: exact, LACQ_WRONG: NoisyOracle(exact, split.seed)}, with_pool=True),
        *_runs(split, {LACQ_NO_POOL: exact}, with_pool=False),
    ]


def _runs(split: Split, oracles: dict[str, Oracle], *, with_pool: bool) -> Iterator[Row]:
    problem, truth = split.problem(with_pool=with_pool)
    strategy, test = build_strategy(WITHOUT_SCENES, problem), split.data.samples(split.test)
    for method, oracle in oracles.items():
        answer_log, strategies = MemoryAnswerLog(problem.items.graph), dict.fromkeys(split.data.targets, strategy)
        run_session(Session(strategies, answer_log, oracle.respondent, (SimilarityQuery,), Budget(BUDGETS[-1])), oracle)
        aggregates = aggregate_answers(answer_log.answers())
        for budget in BUDGETS:
            fit = strategy.fit(list(_first(aggregates, budget)))
            top1 = float((fit.classifier.appearance_scores(test.vectors).argmax(axis=1) == test.labels).mean())
            mean_precision = _mean_precision(fit, problem, truth) if with_pool else None
            yield {"method": method, "budget": budget, "top1": top1, "map": mean_precision}


def _first(aggregates: Sequence[AggregatedAnswer], count: int) -> Iterator[AggregatedAnswer]:
    """What a run with this budget would have gathered, since no question depends on the budget."""
    seen: Counter[str] = Counter()
    for aggregate in aggregates:
        seen[aggregate.query.target] += 1
        if seen[aggregate.query.target] <= count:
            yield aggregate


def _mean_precision(fit: Fit, problem: Problem, truth: Snapshot) -> float:
    examples = np.concatenate([target.examples for target in problem.targets])
    rows = np.setdiff1d(np.flatnonzero(problem.items.pool), examples)
    return fmean(average_precision(own[rows], truth.named(name)[rows]) for name, own in fit.probabilities.items())


class Paper:
    """The paper's methods for one seed. The anchors' models serve every number of examples."""

    def __init__(self, data: AwaData, seed: int) -> None:
        self._data = data
        rows = data.anchor_rows(seed)
        vectors = data.samples(rows).vectors
        self._mean = vectors.mean(axis=0)
        self._length = np.sqrt(vectors.var(axis=0).sum())
        self._references: Sequence[Reference] = fit_references(self._samples(rows), seed)

    def cells(self, split: Split) -> list[Row]:
        """A cell for each method and budget. `judged` is the accuracy by which a method chooses where to stop."""
        examples, validation, test = map(self._samples, (split.examples, split.validation, split.test))
        experiment = Experiment(self._references, examples, validation, test, self._confirm, split.seed)
        cells: list[Row] = [
            {"method": method, "budget": 0, "top1": embedding.accuracy(test), "judged": 0}
            for method, embedding in (("LME", experiment.lme()), ("LME-Transfer", experiment.lme_transfer()))
        ]
        for scorer in SCORERS:
            embeddings = experiment.with_feedback(scorer, [budget * len(split.examples) for budget in BUDGETS])
            for budget, embedding in zip(BUDGETS, embeddings, strict=True):
                judged = embedding.accuracy(experiment.judge(scorer))
                cells.append({"method": scorer, "budget": budget, "top1": embedding.accuracy(test), "judged": judged})
        return cells

    def _confirm(self, target: int, first: int, second: int) -> bool:
        query = SimilarityQuery(self._data.targets[target], self._data.anchors[first], self._data.anchors[second])
        return query.simulate_answer(self._data.ground_truth) == query.choices[0]

    def _samples(self, by_class: list[Rows]) -> Samples:
        """Centred and scaled by the anchors, so that the same penalties suit any features."""
        samples = self._data.samples(by_class)
        return Samples((samples.vectors - self._mean) / self._length, samples.labels)
