"""Storing replies and taking them back. None of it waits for a model, so no failure there can lose an answer."""

from dataclasses import dataclass

import numpy as np

from kgstore.errors import InputError
from kgstore.records import Answer
from lacq.core.items import item_rows
from lacq.questions import query_of
from lacq.questions.objects import NO, YES, ObjectQuery
from lacq.service.annotation import AnnotationService
from lacq.service.opinions import by_query, opinions_on
from lacq.service.tickets import StaleError
from lacq.session.steps import SKIPPED, Respondent, last_step, record, take_back

UNANSWERED = "-"  # in place of a key, for an object that was not seen


@dataclass(frozen=True)
class Step:
    """What one person answered at once. Its time, `at`, names it."""

    at: str
    size: int
    yes: int
    no: int
    unsure: int
    disputed: int
    seconds: float | None

    @classmethod
    def of(cls, own: list[Answer], everyones: list[Answer]) -> "Step":
        values, said = [answer.value for answer in own], by_query(everyones)
        disputed = sum(opinions_on(said.get(query_of(answer), [answer])).is_disputed for answer in own)
        times = [answer.seconds for answer in own if answer.seconds is not None]
        yes, no, unsure = map(values.count, (YES.value, NO.value, SKIPPED))
        return cls(own[0].at, len(own), yes, no, unsure, disputed, sum(times) if times else None)


def reply(
    service: AnnotationService, name: str, by: str, ticket: str, key: str, seconds: float | None = None
) -> Step | None:
    """Commit the reply to a ticket: a key, or one for each of its objects. A repeat adds nothing, and gives None."""
    with service.recording(name, by) as (log, specs):
        queries, after = service.tickets.redeem(ticket, name)
        keys = [key] if len(queries) == 1 else list(key)
        if len(keys) != len(queries):
            raise InputError(f"this question needs {len(queries)} keys, one for each object")
        answered = [(query, each) for query, each in zip(queries, keys, strict=True) if each != UNANSWERED]
        given = {query: each for query, each in answered if query}
        if answered and not given:
            raise StaleError("an ingest has removed what this question was about")
        new = record(log, Respondent(by), given, specs, seconds=seconds, after=after)
        return Step.of(new, service.answers(name)) if new else None


def judge(
    service: AnnotationService, name: str, by: str, ids: tuple[str, ...], key: str, seconds: float | None = None
) -> Answer:
    """Say whether one object, or one pair, is of the class."""
    with service.recording(name, by) as (log, specs):
        graph, (spec,) = service.workspace.snapshot().nameless, service.trainer.class_specs([name])
        rows = graph.rows_of(ids).astype(int)
        if len(ids) != spec.arity or rows.min() < 0 or item_rows(graph, rows[np.newaxis])[0] < 0:
            raise InputError(f"{', '.join(map(repr, ids))} is nothing that {name!r} could label")
        query = ObjectQuery(name, ids)
        record(log, Respondent(by), {query: key}, specs, seconds=seconds)
        return next(answer for answer in _own(service, name, by) if query_of(answer) == query)


def undo_last(service: AnnotationService, name: str, by: str, number: int) -> list[Answer]:
    """Take back this person's last step, and return it. Naming one of its answers makes a repeat harmless."""
    with service.recording(name, by) as (log, specs):
        step = last_step(_own(service, name, by), log.answers())
        if any(answer.number == number for answer in step):
            take_back(log, step, specs, service.workspace.known())
            return step
        if any(answer.number == number for answer in service.answers(name)):
            raise StaleError("only your own last answer can be withdrawn")
        return []


def undo_step(service: AnnotationService, name: str, by: str, at: str) -> None:
    """Take back whatever is still in force of any step of this person's."""
    with service.recording(name, by) as (log, specs):
        take_back(
            log, [answer for answer in _own(service, name, by) if answer.at == at], specs, service.workspace.known()
        )


def _own(service: AnnotationService, name: str, by: str) -> list[Answer]:
    return list(filter(Respondent(by).gave, service.answers(name)))
