"""The figures behind the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

import numpy as np

from kgstore.progress import Progress
from kgstore.records import Answer, ClassSpec
from lacq.api.learn import ground_truth_for
from lacq.api.summary import simulated_quality
from lacq.core.labels import Labels
from lacq.questions import BY_KIND, query_of
from lacq.questions.rules import LEVELS, RuleQuery
from lacq.session.answer_log import aggregate_answers
from lacq.training.group import TrainingGroup
from lacq.training.trainer import Trainer

_MOST_STEPS = 7  # each is a refit


@dataclass(frozen=True)
class ReplayPoint:
    """A class's labels after its first few answers."""

    name: str
    questions: int
    seconds: float
    labelled: int
    average_precision: float | None


@dataclass(frozen=True)
class CheckedAnswer:
    """What people said to one rule question, beside what the withheld names say."""

    text: str
    votes: tuple[int, ...]  # per level
    people: float
    oracle: float
    oracle_level: int


@dataclass(frozen=True)
class AnswerTiming:
    """The measured time of people's answers of one kind."""

    kind: str
    answers: int
    mean: float
    spread: float


def seconds_of(answers: Sequence[Answer]) -> float:
    """As measured for people, and else the kind's nominal cost."""
    return sum(
        a.seconds if a.source == "person" and a.seconds is not None else BY_KIND[a.kind].seconds for a in answers
    )


def replay(
    trainer: Trainer, specs: Sequence[ClassSpec], answers: Sequence[Answer], progress: Progress
) -> list[ReplayPoint]:
    """Refit each class as it stood along the way. `answers` are all that are in force."""
    groups = trainer.prepare([spec.name for spec in specs])
    by_class = {
        name: [answer for answer in answers if answer.target == name] for c in groups.values() for name in c.names
    }
    plan = [(group, count) for group in dict.fromkeys(groups.values()) for count in _counts(group, by_class)]
    steps = {}
    for done, (group, count) in enumerate(plan, start=1):
        so_far = {name: by_class[name][:count] for name in group.names}
        fit = group.strategy.fit(aggregate_answers(answer for given in so_far.values() for answer in given))
        for spec, target in zip(group.inputs.specs, group.targets, strict=True):
            given = so_far[spec.name]
            if spec in specs and by_class[spec.name]:
                labels = Labels.of(group.items, target, fit.probabilities[spec.name], aggregate_answers(given))
                quality = simulated_quality(trainer.workspace.snapshot(), spec, labels)
                ranking = quality.average_precision if quality else None
                steps[spec.name, len(given)] = ReplayPoint(
                    spec.name, len(given), seconds_of(given), labels.labelled, ranking
                )
        progress("Replaying the answers", done, len(plan))
    return list(steps.values())


def comparisons(trainer: Trainer, specs: Sequence[ClassSpec], answers: Sequence[Answer]) -> list[CheckedAnswer]:
    """People's rule answers that withheld names can check, from the oracle's highest to its lowest."""
    seeds = {spec.name: spec.seed for spec in specs if spec.simulated}
    answers = [answer for answer in answers if answer.source == "person" and answer.target in seeds]
    ground_truths = {
        seed: ground_truth_for(trainer.workspace, seed) for seed in {seeds[answer.target] for answer in answers}
    }
    found = []
    for aggregate in aggregate_answers(answers):
        query = aggregate.query
        ground_truth = ground_truths[seeds[query.target]]
        is_checkable = isinstance(query, RuleQuery) and query.target in ground_truth.labelled.names
        if is_checkable and (level := query.simulate_answer(ground_truth)):
            values = [answer.value for answer in answers if query_of(answer) == query]
            votes = tuple(values.count(each.value) for each in LEVELS)
            middles = (aggregate.low + aggregate.high) / 2, (level.low + level.high) / 2
            found.append(CheckedAnswer(query.text, votes, *middles, LEVELS.index(level)))
    return sorted(found, key=lambda comparison: -comparison.oracle)


def timings(answers: Sequence[Answer]) -> list[AnswerTiming]:
    timed = [(answer.kind, answer.seconds) for answer in answers if answer.source == "person"]
    by_kind = {kind: [seconds for of, seconds in timed if of == kind and seconds is not None] for kind in BY_KIND}
    return [AnswerTiming(kind, len(times), fmean(times), pstdev(times)) for kind, times in by_kind.items() if times]


def _counts(group: TrainingGroup, by_class: dict[str, list[Answer]]) -> list[int]:
    most = max(len(by_class[name]) for name in group.names)
    return np.unique(np.linspace(0, most, _MOST_STEPS).round().astype(int)).tolist() if most else []
