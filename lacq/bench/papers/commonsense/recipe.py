"""The paper's method, as a `Strategy`: ask about the most frequent rules, and accept what they cover at random."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgstore.graph import Floats, Rows
from kgstore.rules.rule import Rule
from lacq.bench.papers.commonsense.trainer import AcquiredLabels, NetworkTrainer
from lacq.core.draws import generator
from lacq.core.labels import Labels
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.core.query import AggregatedAnswer, Kinds, Query
from lacq.core.strategy import Fit, Preview, Problem, Proposal
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import LEVELS, PrecisionQuery
from rulelearn.task import Target

# The paper's four-point scale, at the middles of "rarely" to "always". "Never" is 0 as well.
_MIDDLES = [(level.low + level.high) / 2 for level in LEVELS[-2::-1]]
_ACCEPTANCES = [0.0, 0.33, 0.66, 1.0]


def acceptance(aggregate: AggregatedAnswer) -> float:
    """The chance that an object which the rule covers is accepted. An exact precision is used as it is."""
    if aggregate.low == aggregate.high:
        return aggregate.low
    return float(np.interp((aggregate.low + aggregate.high) / 2, _MIDDLES, _ACCEPTANCES))


@dataclass(frozen=True, eq=False)
class PaperLearner:
    """Precision questions, then random objects; one MLP learns from the labels."""

    problem: Problem

    def propose(
        self, target: str, aggregates: Sequence[AggregatedAnswer], kinds: Kinds, asked: Collection[Query]
    ) -> Proposal | None:
        query = next((query for query in self._queries(target, kinds) if query not in asked), None)
        # The paper estimates no gain. This one shares a common budget evenly among the targets.
        return Proposal(query, query.seconds / (1 + len(asked))) if query else None

    def preview(self, target: str, aggregates: Sequence[AggregatedAnswer]) -> Preview:
        own = [aggregate for aggregate in aggregates if aggregate.query.target == target]
        chances = self.fit(aggregates).probabilities[target]
        return Preview(Labels.of(self.problem.items, Target(target, self._examples[target]), chances, own), 1.0)

    def fit(self, aggregates: Sequence[AggregatedAnswer]) -> Fit:
        about = {
            name: [aggregate for aggregate in aggregates if aggregate.query.target == name] for name in self._examples
        }
        return self._trainer.fit({name: self.labels(name, own, self.hidden(name)) for name, own in about.items()})

    def rules(self, target: str) -> list[Rule]:
        """The rules that the differentiable learner picked for the examples, the most often picked first."""
        picked = [candidate for candidate in self.problem.candidates.get(target, ()) if candidate.votes]
        return [candidate.rule for candidate in sorted(picked, key=lambda candidate: -candidate.votes)]

    def hidden(self, target: str) -> Rows:
        """The pool without the target's examples."""
        return np.setdiff1d(np.flatnonzero(self.problem.items.pool), self._examples[target], assume_unique=True)

    def labels(self, target: str, aggregates: Sequence[AggregatedAnswer], hidden: Rows) -> AcquiredLabels:
        """Each hidden item has one fixed random number, so further answers never take back an acceptance."""
        items = self.problem.items
        answered = [aggregate for aggregate in aggregates if isinstance(aggregate.query, ObjectQuery)]
        rows = items.rows_of([aggregate.query.subject for aggregate in answered])
        is_yes = np.array([aggregate.low >= LABEL_THRESHOLD for aggregate in answered], dtype=bool)
        is_accepted = generator(self.problem.seed, "acceptance", target).random(len(items)) < self.chances(aggregates)
        is_accepted[rows[rows >= 0]] = False
        return AcquiredLabels(rows[is_yes & (rows >= 0)], rows[~is_yes & (rows >= 0)], hidden[is_accepted[hidden]])

    def chances(self, aggregates: Iterable[AggregatedAnswer]) -> Floats:
        """Each item's chance of acceptance, from the most precise rule that covers it."""
        chances = np.zeros(len(self.problem.items))
        for aggregate in aggregates:
            if isinstance(aggregate.query, PrecisionQuery):
                covered = self.problem.items.covered(aggregate.query.rule)
                chances[covered] = np.maximum(chances[covered], acceptance(aggregate))
        return chances

    def _queries(self, target: str, kinds: Kinds) -> Iterator[Query]:
        if PrecisionQuery in kinds:
            yield from (PrecisionQuery(target, rule) for rule in self.rules(target))
        if ObjectQuery in kinds:
            rows = random_order(self.hidden(target), self.problem.seed, target)
            yield from (ObjectQuery(target, self.problem.items.ids(row)) for row in rows)

    @cached_property
    def _examples(self) -> dict[str, Rows]:
        return {target.name: target.examples for target in self.problem.targets}

    @cached_property
    def _trainer(self) -> NetworkTrainer:
        return NetworkTrainer(self.problem.items, self.problem.targets, self.problem.seed)


def random_order(hidden: Rows, seed: int, target: str) -> Rows:
    """The order in which the Random baseline asks, and the recipe once its rules have run out."""
    return generator(seed, "random questions", target).permutation(hidden)
