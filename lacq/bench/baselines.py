"""The first paper's five methods, each in one pass over growing budgets."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.bench.measures import label_counts, measures
from lacq.bench.paper_protocol import PaperProtocol
from lacq.bench.papers.commonsense import lal, maml
from lacq.bench.papers.commonsense.inputs import Learner
from lacq.bench.papers.commonsense.network import NetworkSettings
from lacq.bench.papers.commonsense.recipe import PaperLearner, random_order
from lacq.bench.papers.commonsense.trainer import NOTHING, AcquiredLabels, NetworkTrainer
from lacq.bench.results import Row, digest
from lacq.core.draws import generator
from lacq.core.query import AggregatedAnswer, Query
from lacq.core.strategy import Fit
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import PrecisionQuery
from rulelearn.task import Target

METHODS = ("paper", "random", "entropy", "LAL", "MAML")
LEARNERS: tuple[Learner, ...] = ("MLP", "GCN")
BUDGETS = (0, 1, 5, 10, 50, 200, 500)

_MOST_CANDIDATES = 50_000  # that LAL scores for a target
_ALL_RULES = 1000  # so that the ranking cuts off no rule that has votes
_FEWEST_NEGATIVES = 10  # that LAL's forest starts with

Asked = Mapping[str, Rows]  # per target, the objects asked about


@dataclass(frozen=True, eq=False)
class TrainingLabels:
    """What a method has to learn from at one budget. `facts` go into its row."""

    trainer: NetworkTrainer
    labels: Mapping[str, AcquiredLabels]
    facts: Row

    @cached_property
    def fit(self) -> Fit:
        return self.trainer.fit(self.labels)


@dataclass(frozen=True, eq=False)
class Baselines:
    """Every method starts from the same examples, validation set and pre-trained network."""

    protocol: PaperProtocol
    budgets: Sequence[int]  # ascending, from 0
    training: NetworkSettings = field(default_factory=NetworkSettings)
    meta_training: maml.MetaTraining = field(default_factory=maml.MetaTraining)
    lal_settings: lal.LalSettings = field(default_factory=lal.LalSettings)
    _measured: dict[str, Row] = field(default_factory=dict)

    def rows(self, method: str, learner: Learner) -> list[Row]:
        """A row for each budget."""
        return [
            {"budget": budget, **self._measures(data), **data.facts}
            for budget, data in zip(self.budgets, self.training_labels(method, learner), strict=True)
        ]

    def training_labels(self, method: str, learner: Learner) -> Iterator[TrainingLabels]:
        methods = (self._paper, self._random, self._entropy, self._lal, self._maml)
        return methods[METHODS.index(method)](self.trainers[learner])

    @cached_property
    def trainers(self) -> dict[Learner, NetworkTrainer]:
        trial, targets, validation = self.protocol.trial, self.protocol.targets, list(self.protocol.validation.values())
        return {
            kind: NetworkTrainer(trial.items, targets, trial.seed, kind, validation, self.training) for kind in LEARNERS
        }

    def _measures(self, data: TrainingLabels) -> Row:
        """Methods have the same labels at budget 0 and once a pool is used up, and then share the work."""
        key = digest(data.trainer.learner, data.trainer.body is None, data.labels)
        if key not in self._measured:
            self._measured[key] = measures(self.protocol.trial, data.fit, self.protocol.targets)
        return self._measured[key]

    def _random(self, trainer: NetworkTrainer) -> Iterator[TrainingLabels]:
        return self._in_order(trainer, self._random_orders)

    def _lal(self, trainer: NetworkTrainer) -> Iterator[TrainingLabels]:
        return self._in_order(trainer, self._lal_orders)

    def _maml(self, trainer: NetworkTrainer) -> Iterator[TrainingLabels]:
        random = generator(trainer.seed, "MAML")
        body = maml.meta_train(trainer.pretrained, trainer.known, self.meta_training, random)
        return self._random(replace(trainer, body=body))

    def _entropy(self, trainer: NetworkTrainer) -> Iterator[TrainingLabels]:
        """The answer is yes or no, so its entropy is highest where the last network's probability is nearest a half."""
        asked = dict.fromkeys(self.protocol.hidden, NOTHING)
        data = self._with_answers(trainer, asked)
        yield data
        for budget in self.budgets[1:]:
            for name, rows in self._random_orders.items():
                if len(asked[name]) < len(rows):
                    chances = data.fit.probabilities[name][rows]
                    asked[name] = _extended(asked[name], rows, np.minimum(chances, 1 - chances), budget)
            data = self._with_answers(trainer, asked)
            yield data

    def _paper(self, trainer: NetworkTrainer) -> Iterator[TrainingLabels]:
        for budget in self.budgets:
            aggregates = {name: answered[:budget] for name, answered in self._rule_aggregates.items()}
            fill = {name: rows[: budget - len(aggregates[name])] for name, rows in self._random_orders.items()}
            labels = {}
            for name, rows in self.protocol.hidden.items():
                accepted = np.setdiff1d(self._recipe.labels(name, aggregates[name], rows).accepted, fill[name])
                labels[name] = replace(self.protocol.answers(name, fill[name]), accepted=accepted)
            seconds = _seconds(PrecisionQuery, aggregates) + _seconds(ObjectQuery, fill)
            yield TrainingLabels(trainer, labels, {"seconds": seconds, **self._counts(labels, aggregates)})

    def _in_order(self, trainer: NetworkTrainer, orders: Asked) -> Iterator[TrainingLabels]:
        for budget in self.budgets:
            yield self._with_answers(trainer, {name: rows[:budget] for name, rows in orders.items()})

    def _with_answers(self, trainer: NetworkTrainer, asked: Asked) -> TrainingLabels:
        labels = {name: self.protocol.answers(name, rows) for name, rows in asked.items()}
        return TrainingLabels(trainer, labels, {"seconds": _seconds(ObjectQuery, asked)})

    def _counts(
        self, labels: Mapping[str, AcquiredLabels], aggregates: Mapping[str, Sequence[AggregatedAnswer]]
    ) -> Row:
        """The paper's Figure 7: automatic labels against the hidden members, and those rejected at random."""
        outcomes, rejected = [], 0
        for name, rows in self.protocol.hidden.items():
            is_member = self.protocol.trial.pool_truth.named(name)[rows]
            is_labelled = np.isin(rows, np.concatenate([labels[name].accepted, labels[name].yes]))
            covered = [
                self.protocol.trial.items.covered(rule) for rule in self._recipe.rules(name)[: len(aggregates[name])]
            ]
            rejected += int(np.sum(is_member & ~is_labelled & np.isin(rows, np.concatenate([NOTHING, *covered]))))
            outcomes.append((is_labelled.astype(np.float32), is_member))
        return {**label_counts(outcomes), "rejected": rejected}

    @cached_property
    def _random_orders(self) -> Asked:
        return {name: random_order(rows, self.protocol.trial.seed, name) for name, rows in self.protocol.hidden.items()}

    @cached_property
    def _recipe(self) -> PaperLearner:
        return PaperLearner(
            self.protocol.trial.problem(self.protocol.targets, finders=["differentiable"], limit=_ALL_RULES)
        )

    @cached_property
    def _rule_aggregates(self) -> dict[str, list[AggregatedAnswer]]:
        def aggregate(query: PrecisionQuery) -> AggregatedAnswer:
            precision = self.protocol.precision(query.rule)
            return AggregatedAnswer(query, precision, precision)

        return {
            name: [aggregate(PrecisionQuery(name, rule)) for rule in self._recipe.rules(name)[: self.budgets[-1]]]
            for name in self.protocol.hidden
        }

    @cached_property
    def _lal_orders(self) -> Asked:
        """LAL chooses with its own forests, and both learners are trained on its choices, as in the paper."""
        trainer, hidden = self.trainers["MLP"], self.protocol.hidden
        share = 0.5 if self.protocol.is_balanced else 1 / max(2, len(hidden))
        policy = lal.Policy(trainer.known, share, self.lal_settings, generator(trainer.seed, "LAL"))
        rows = np.unique(np.concatenate(list(hidden.values())))
        rows = np.sort(generator(trainer.seed, "candidates").permutation(rows)[:_MOST_CANDIDATES])
        inputs = trainer.inputs.of_items(trainer.items, rows)
        return {target.name: self._lal_order(target, policy, rows, inputs) for target in self.protocol.targets}

    def _lal_order(self, target: Target, policy: lal.Policy, rows: Rows, inputs: Floats) -> Rows:
        trainer = self.trainers["MLP"]
        order = self._random_orders[target.name]
        order = order[np.isin(order, rows)]
        candidates = inputs[np.searchsorted(rows, order)]
        others = np.concatenate([NOTHING, *(other.examples for other in self.protocol.targets if other is not target)])
        negatives = generator(trainer.seed, "negatives", target.name).permutation(others)
        negatives = negatives[: 2 * max(len(target.examples), _FEWEST_NEGATIVES)]
        asked = NOTHING
        for budget in self.budgets[1:]:
            if len(asked) < len(order):
                labels = self.protocol.answers(target.name, asked)
                seen = trainer.labelled([np.append(negatives, labels.no), np.append(target.examples, labels.yes)])
                asked = _extended(asked, order, policy.gains(seen.inputs, seen.classes == 1, candidates), budget)
        return asked


def _extended(asked: Rows, rows: Rows, scores: Floats, budget: int) -> Rows:
    """Add the rows that score highest, the earlier first in a tie, up to the budget."""
    ranked = rows[np.argsort(-scores, kind="stable")[:budget]]
    return np.concatenate([asked, ranked[~np.isin(ranked, asked)]])[:budget]


def _seconds(kind: type[Query], asked: Mapping[str, Sized]) -> float:
    """The mean cost, for a target, of these questions."""
    return kind.seconds * fmean(map(len, asked.values()))
