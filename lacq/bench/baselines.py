"""The first paper's five methods, each in one pass over growing budgets."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.bench.measures import label_counts, measures
from lacq.bench.paper_protocol import Arena
from lacq.bench.papers.commonsense import lal, maml
from lacq.bench.papers.commonsense.inputs import Learner
from lacq.bench.papers.commonsense.network import NetworkSettings
from lacq.bench.papers.commonsense.recipe import PaperLearner, random_order
from lacq.bench.papers.commonsense.trainer import NOTHING, Trainer, WonLabels
from lacq.bench.results import Row, digest
from lacq.core.draws import generator
from lacq.core.query import Query, Verdict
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
class Harvest:
    """What a method has to learn from at one budget. `facts` go into its row."""

    trainer: Trainer
    labels: Mapping[str, WonLabels]
    facts: Row

    @cached_property
    def fit(self) -> Fit:
        return self.trainer.fit(self.labels)


@dataclass(frozen=True, eq=False)
class Baselines:
    """Every method starts from the same examples, validation set and pre-trained network."""

    arena: Arena
    budgets: Sequence[int]  # ascending, from 0
    training: NetworkSettings = field(default_factory=NetworkSettings)
    meta_training: maml.MetaTraining = field(default_factory=maml.MetaTraining)
    practice: lal.LalSettings = field(default_factory=lal.LalSettings)
    _measured: dict[str, Row] = field(default_factory=dict)

    def rows(self, method: str, learner: Learner) -> list[Row]:
        """A row for each budget."""
        return [
            {"budget": budget, **self._measures(lesson), **lesson.facts}
            for budget, lesson in zip(self.budgets, self.lessons(method, learner), strict=True)
        ]

    def lessons(self, method: str, learner: Learner) -> Iterator[Harvest]:
        methods = (self._paper, self._random, self._entropy, self._lal, self._maml)
        return methods[METHODS.index(method)](self.trainers[learner])

    @cached_property
    def trainers(self) -> dict[Learner, Trainer]:
        trial, targets, validation = self.arena.trial, self.arena.targets, list(self.arena.validation.values())
        return {kind: Trainer(trial.items, targets, trial.seed, kind, validation, self.training) for kind in LEARNERS}

    def _measures(self, lesson: Harvest) -> Row:
        """Methods have the same labels at budget 0 and once a pool is used up, and then share the work."""
        key = digest(lesson.trainer.learner, lesson.trainer.body is None, lesson.labels)
        if key not in self._measured:
            self._measured[key] = measures(self.arena.trial, lesson.fit, self.arena.targets)
        return self._measured[key]

    def _random(self, trainer: Trainer) -> Iterator[Harvest]:
        return self._in_order(trainer, self._random_orders)

    def _lal(self, trainer: Trainer) -> Iterator[Harvest]:
        return self._in_order(trainer, self._lal_orders)

    def _maml(self, trainer: Trainer) -> Iterator[Harvest]:
        random = generator(trainer.seed, "MAML")
        body = maml.meta_train(trainer.pretrained, trainer.known, self.meta_training, random)
        return self._random(replace(trainer, body=body))

    def _entropy(self, trainer: Trainer) -> Iterator[Harvest]:
        """The answer is yes or no, so its entropy is highest where the last network's probability is nearest a half."""
        asked = dict.fromkeys(self.arena.hidden, NOTHING)
        lesson = self._lesson(trainer, asked)
        yield lesson
        for budget in self.budgets[1:]:
            for name, rows in self._random_orders.items():
                if len(asked[name]) < len(rows):
                    chances = lesson.fit.probabilities[name][rows]
                    asked[name] = _extended(asked[name], rows, np.minimum(chances, 1 - chances), budget)
            lesson = self._lesson(trainer, asked)
            yield lesson

    def _paper(self, trainer: Trainer) -> Iterator[Harvest]:
        for budget in self.budgets:
            verdicts = {name: answered[:budget] for name, answered in self._rule_verdicts.items()}
            fill = {name: rows[: budget - len(verdicts[name])] for name, rows in self._random_orders.items()}
            labels = {}
            for name, rows in self.arena.hidden.items():
                accepted = np.setdiff1d(self._recipe.labels(name, verdicts[name], rows).accepted, fill[name])
                labels[name] = replace(self.arena.answers(name, fill[name]), accepted=accepted)
            seconds = _seconds(PrecisionQuery, verdicts) + _seconds(ObjectQuery, fill)
            yield Harvest(trainer, labels, {"seconds": seconds, **self._counts(labels, verdicts)})

    def _in_order(self, trainer: Trainer, orders: Asked) -> Iterator[Harvest]:
        for budget in self.budgets:
            yield self._lesson(trainer, {name: rows[:budget] for name, rows in orders.items()})

    def _lesson(self, trainer: Trainer, asked: Asked) -> Harvest:
        labels = {name: self.arena.answers(name, rows) for name, rows in asked.items()}
        return Harvest(trainer, labels, {"seconds": _seconds(ObjectQuery, asked)})

    def _counts(self, labels: Mapping[str, WonLabels], verdicts: Mapping[str, Sequence[Verdict]]) -> Row:
        """The paper's Figure 7: the automatic labels against the hidden members, and those lost to a lot."""
        outcomes, rejected = [], 0
        for name, rows in self.arena.hidden.items():
            is_member = self.arena.trial.pool_truth.named(name)[rows]
            is_labelled = np.isin(rows, np.concatenate([labels[name].accepted, labels[name].yes]))
            covered = [self.arena.trial.items.covered(rule) for rule in self._recipe.rules(name)[: len(verdicts[name])]]
            rejected += int(np.sum(is_member & ~is_labelled & np.isin(rows, np.concatenate([NOTHING, *covered]))))
            outcomes.append((is_labelled.astype(np.float32), is_member))
        return {**label_counts(outcomes), "rejected": rejected}

    @cached_property
    def _random_orders(self) -> Asked:
        return {name: random_order(rows, self.arena.trial.seed, name) for name, rows in self.arena.hidden.items()}

    @cached_property
    def _recipe(self) -> PaperLearner:
        return PaperLearner(self.arena.trial.problem(self.arena.targets, finders=["differentiable"], limit=_ALL_RULES))

    @cached_property
    def _rule_verdicts(self) -> dict[str, list[Verdict]]:
        def verdict(query: PrecisionQuery) -> Verdict:
            precision = self.arena.precision(query.rule)
            return Verdict(query, precision, precision)

        return {
            name: [verdict(PrecisionQuery(name, rule)) for rule in self._recipe.rules(name)[: self.budgets[-1]]]
            for name in self.arena.hidden
        }

    @cached_property
    def _lal_orders(self) -> Asked:
        """LAL chooses with its own forests, and both learners are trained on its choices, as in the paper."""
        trainer, hidden = self.trainers["MLP"], self.arena.hidden
        share = 0.5 if self.arena.is_balanced else 1 / max(2, len(hidden))
        policy = lal.Policy(trainer.known, share, self.practice, generator(trainer.seed, "LAL"))
        rows = np.unique(np.concatenate(list(hidden.values())))
        rows = np.sort(generator(trainer.seed, "candidates").permutation(rows)[:_MOST_CANDIDATES])
        inputs = trainer.inputs.of_items(trainer.items, rows)
        return {target.name: self._lal_order(target, policy, rows, inputs) for target in self.arena.targets}

    def _lal_order(self, target: Target, policy: lal.Policy, rows: Rows, inputs: Floats) -> Rows:
        trainer = self.trainers["MLP"]
        order = self._random_orders[target.name]
        order = order[np.isin(order, rows)]
        candidates = inputs[np.searchsorted(rows, order)]
        others = np.concatenate([NOTHING, *(other.examples for other in self.arena.targets if other is not target)])
        negatives = generator(trainer.seed, "negatives", target.name).permutation(others)
        negatives = negatives[: 2 * max(len(target.examples), _FEWEST_NEGATIVES)]
        asked = NOTHING
        for budget in self.budgets[1:]:
            if len(asked) < len(order):
                labels = self.arena.answers(target.name, asked)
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
