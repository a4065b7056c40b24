"""lacq's own rows of the GQA benchmark. The product's loop asks every question."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from lacq.bench.measures import Predictions, label_quality, measures, outcome
from lacq.bench.recorded_answers import RecordedOracle
from lacq.bench.results import Row
from lacq.bench.trial import Trial
from lacq.core.draws import generator
from lacq.core.metrics import average_precision
from lacq.core.query import AggregatedAnswer, Query
from lacq.core.strategies import DEFAULT, build_strategy
from lacq.core.strategy import Problem, Strategy
from lacq.model.learner import Learner
from lacq.model.settings import PARTS, Settings
from lacq.questions import MIXES
from lacq.session.budget import Budget
from lacq.session.oracle import Oracle, SyntheticOracle
from lacq.session.session import Question, Respondent
from rulelearn.task import Target

LACQ, OBJECTS, AUTO = DEFAULT, "lacq, objects only", "lacq, auto"
EXACT, ALONE, TOGETHER = "lacq, exact search only", "lacq, sample alone", "lacq, sample together"
RECORDED, LISTED = "lacq, recorded answers", "lacq, recorded answers, listed classes"

RULE_BUDGETS = (0, 5, 15)
OBJECT_BUDGETS = (11, 34)  # the seconds of 5 and of 15 rule questions
AUTO_SECONDS = 42
ALONE_BUDGETS, ALONE_CLASSES = (0, 5), 10
RECORDED_BUDGETS = (0, 5)


@dataclass(frozen=True)
class _Transcriber:
    """Notes what an oracle is asked, since a skipped question costs time but leaves no answer."""

    oracle: Oracle
    asked: list[Query] = field(default_factory=list)

    @property
    def respondent(self) -> Respondent:
        return self.oracle.respondent

    def ask(self, question: Question) -> str:
        self.asked.append(question.query)
        return self.oracle.ask(question)


@dataclass(frozen=True)
class AskedQuestions:
    """Each target's questions in order, and all answers. A smaller budget would have asked the first of them."""

    asked: Sequence[Sequence[Query]]
    aggregates: Sequence[AggregatedAnswer]

    def first(self, budget: int) -> "AskedQuestions":
        asked = [queries[:budget] for queries in self.asked]
        kept = {query for queries in asked for query in queries}
        return AskedQuestions(asked, [aggregate for aggregate in self.aggregates if aggregate.query in kept])

    @property
    def seconds(self) -> float:
        """The mean for a target."""
        return sum(query.seconds for queries in self.asked for query in queries) / len(self.asked)


@dataclass(frozen=True, eq=False)
class Experiments:
    """One seed and one number of examples."""

    trial: Trial
    examples: int
    cache: Path

    def rows(self, method: str) -> list[Row]:
        """ALONE gives the rows of TOGETHER too."""
        runs = {LACQ: self._rules, OBJECTS: self._objects, AUTO: self._auto, EXACT: self._exact, ALONE: self._alone}
        return [{"method": method, **row} for row in runs[method]()]

    def recorded_rows(self, answers: Mapping[str, str], listed: Collection[str]) -> list[Row]:
        """Rule questions with recorded answers. All targets are taught, and LISTED scores only some of them."""
        oracle, rows = RecordedOracle(answers), list[Row]()
        asked = self.run_session(self._strategy, self._targets, "rules", Budget(RECORDED_BUDGETS[-1]), oracle)
        for budget in RECORDED_BUDGETS:
            fit = self._strategy.fit(asked.first(budget).aggregates)
            facts = {"budget": budget, "seconds": asked.first(budget).seconds, "unanswered": oracle.unanswered}
            rows.append({"method": RECORDED, **facts, **measures(self.trial, fit, self._targets)})
            if scores := [self.trial.average_precision(fit, each) for each in self._targets if each.name in listed]:
                rows.append({"method": LISTED, **facts, "map": sum(scores) / len(scores)})
        return rows

    def run_session(
        self, strategy: Strategy, targets: Sequence[Target], mix: str, budget: Budget, oracle: Oracle | None = None
    ) -> AskedQuestions:
        oracles = [_Transcriber(oracle or SyntheticOracle(self.trial.ground_truth)) for _ in targets]
        aggregates = [
            aggregate
            for target, own in zip(targets, oracles, strict=True)
            for aggregate in self.trial.ask(strategy, [target.name], MIXES[mix], budget, own)
        ]
        return AskedQuestions([own.asked for own in oracles], aggregates)

    def _rules(self) -> list[Row]:
        return self._curve(self._strategy, "rules", RULE_BUDGETS)

    def _objects(self) -> list[Row]:
        return self._curve(self._strategy, "objects", OBJECT_BUDGETS)

    def _exact(self) -> list[Row]:
        problem = replace(self.trial.problem(self._targets, finders=["exact"]), cache=self.cache)
        return self._curve(Learner(problem, PARTS["soft-rules"](Settings())), "rules", RULE_BUDGETS)

    def _auto(self) -> list[Row]:
        asked_questions = self.run_session(self._strategy, self._targets, "auto", Budget(None, AUTO_SECONDS))
        return [{"budget": None, **self._measures(self._strategy, asked_questions)}]

    def _alone(self) -> list[Row]:
        """Classifiers that never met cannot be compared by top-1 accuracy, so only the labels are scored."""
        order = generator(self.trial.seed, "alone").permutation(len(self._targets))
        sample = [self._targets[index] for index in order[:ALONE_CLASSES]]
        problems = (replace(self._problem, targets=(target,)) for target in sample)
        runs = {
            ALONE: [self._outcomes(build_strategy(DEFAULT, one), one.targets, one.targets) for one in problems],
            TOGETHER: [self._outcomes(self._strategy, self._targets, sample)],
        }
        rows = []
        for method, parts in runs.items():
            for budget in ALONE_BUDGETS:
                outcomes = [one for part in parts for one in part[budget]]
                mean = sum(average_precision(*one) for one in outcomes) / len(outcomes)
                rows.append({"method": method, "budget": budget, "map": mean, **label_quality(outcomes)})
        return rows

    def _outcomes(
        self, strategy: Strategy, learned: Sequence[Target], scored: Sequence[Target]
    ) -> dict[int, list[Predictions]]:
        asked_questions = self.run_session(strategy, learned, "rules", Budget(ALONE_BUDGETS[-1]))
        fits = ((budget, strategy.fit(asked_questions.first(budget).aggregates)) for budget in ALONE_BUDGETS)
        return {budget: [outcome(self.trial, fit, target) for target in scored] for budget, fit in fits}

    def _curve(self, strategy: Strategy, mix: str, budgets: Sequence[int]) -> list[Row]:
        asked_questions = self.run_session(strategy, self._targets, mix, Budget(budgets[-1]))
        return [{"budget": budget, **self._measures(strategy, asked_questions.first(budget))} for budget in budgets]

    def _measures(self, strategy: Strategy, asked_questions: AskedQuestions) -> Row:
        return {
            "seconds": asked_questions.seconds,
            **measures(self.trial, strategy.fit(asked_questions.aggregates), self._targets),
        }

    @cached_property
    def _targets(self) -> tuple[Target, ...]:
        return self.trial.targets(self.examples)

    @cached_property
    def _problem(self) -> Problem:
        return replace(self.trial.problem(self._targets), cache=self.cache)

    @cached_property
    def _strategy(self) -> Strategy:
        return build_strategy(DEFAULT, self._problem)
