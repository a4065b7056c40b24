"""How far a class has come: its counts, and its estimates now and after each earlier step."""

from dataclasses import dataclass
from itertools import accumulate, compress

import numpy as np

from kgstore.records import Answer
from lacq.core.estimates import Interval, LabelEstimate
from lacq.core.labels import EXAMPLE, Labels
from lacq.questions import query_of
from lacq.questions.objects import ObjectQuery
from lacq.service.annotation import AnnotationService, ClassState
from lacq.service.opinions import Opinions, awaiting, by_query, opinions_on
from lacq.service.replies import Step
from lacq.session.answer_log import aggregate_answers, in_force
from lacq.session.exclusive_answers import with_implied
from lacq.session.steps import Respondent, last_step

_REPLAYED = 8  # estimates that are worked out again for a history which this service did not see


@dataclass(frozen=True)
class Counts:
    """`labelled` leaves out the examples, as it does on the command line."""

    name: str
    labelled: int
    examples: int

    @classmethod
    def of(cls, name: str, labels: Labels) -> "Counts":
        return cls(name, labels.labelled, int(np.count_nonzero(labels.sources == EXAMPLE)))


@dataclass(frozen=True)
class Standing:
    """`labelled` and `precision` repeat the estimate's count and median."""

    labelled: int
    examples: int
    precision: float | None
    estimate: LabelEstimate
    answers: int
    seconds: float  # that those answers took
    awaiting: int  # questions that only others have answered
    step: Step | None  # this person's last, which undo would take back
    last: Answer | None  # of that step
    opinions: Opinions | None  # on the question of `last`


@dataclass(frozen=True)
class Point:
    answers: int
    precision: Interval | None
    recall: Interval


def counts(service: AnnotationService, name: str | None) -> list[Counts]:
    """Of one class, or of all, after retraining on any new answers."""
    with service.lease, service.training:
        fits = service.trainer.train_and_publish([name] if name else [])
        return [Counts.of(each, fits[each].labels()) for each in ([name] if name else fits)]


def standing(service: AnnotationService, state: ClassState, respondent: Respondent) -> Standing:
    history = service.answer_log.answers()
    heard = in_force(history)
    answers = [answer for answer in heard if answer.target == state.name and answer.source != "synthetic"]
    step = last_step(list(filter(respondent.gave, answers)), history)
    estimate = service.trainer.live_estimate(state.group, state.name, heard)
    state.estimates[_prefix_keys([answer for answer in heard if answer.target == state.name])[-1]] = estimate
    return Standing(
        labelled=estimate.labelled,
        examples=_examples(state, heard),
        precision=estimate.precision.median if estimate.precision else None,
        estimate=estimate,
        answers=sum(answer.low is not None for answer in answers),
        seconds=sum(answer.seconds or 0 for answer in answers),
        awaiting=len(awaiting(respondent, answers)),
        step=Step.of(step, answers) if step else None,
        last=step[-1] if step else None,
        opinions=opinions_on(by_query(answers)[query_of(step[-1])]) if step else None,
    )


def history(service: AnnotationService, name: str) -> list[Point]:
    """The estimate after each step of the answers in force. Where those were not seen, only a few are replayed."""
    with service.lease:
        with service.class_state(name) as state:
            heard = in_force(service.answer_log.answers())
        own, others = ([a for a in heard if (a.target == name) == is_own] for is_own in (True, False))
        keys, points, last = _prefix_keys(own), list[Point](), 0
        for end in range(len(own) + 1):
            if 0 < end < len(own) and own[end].at == own[end - 1].at:
                continue
            if keys[end] not in state.estimates and (end in (0, len(own)) or end - last >= len(own) / _REPLAYED):
                state.estimates[keys[end]] = service.trainer.live_estimate(state.group, name, [*others, *own[:end]])
            if estimate := state.estimates.get(keys[end]):
                points.append(Point(sum(a.low is not None for a in own[:end]), estimate.precision, estimate.recall))
                last = end
        return points


def _prefix_keys(answers: list[Answer]) -> list[int]:
    return list(accumulate((answer.number for answer in answers), lambda key, number: hash((key, number)), initial=0))


def _examples(state: ClassState, heard: list[Answer]) -> int:
    """An example that anyone has denied counts as an answer, as it does in `Labels`."""
    items, examples = state.group.items, state.group.targets[state.group.names.index(state.name)].examples
    said = [answer for answer in heard if answer.kind == ObjectQuery.kind and len(answer.subject) == items.arity]
    said = list(compress(said, np.isin(items.rows_of([answer.subject for answer in said]), examples)))
    votes = aggregate_answers(vote for vote in with_implied(said, state.specs) if vote.target == state.name)
    return len(examples) - sum(vote.low < 1 for vote in votes)
