"""A person's turn at a class: the question, the reply, and how far the class has come."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kgstore.errors import InputError
from kgstore.records import Answer
from lacq.api.learn import kinds_for
from lacq.core.estimates import LabelEstimate
from lacq.core.query import Choice, Query
from lacq.questions import query_of
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import RuleQuery
from lacq.service.annotation import AnnotationService, ClassState
from lacq.service.opinions import Opinions, awaiting, by_query, opinions_on
from lacq.service.samples import Sample, samples_for
from lacq.session.answer_log import in_force
from lacq.session.session import Question, Respondent, Session
from lacq.workspace.workspace import digest

SECOND_OPINIONS = "others"  # beside the values of `--questions`: ask what others have answered
_GLANCE = 0.2  # seconds; whoever answers sooner would only wait for work done ahead


class StaleError(InputError):
    """What a page asks to act on is no longer there."""


@dataclass(frozen=True)
class Assignment:
    """Who is answering about which class, and what they want to be asked."""

    name: str
    by: str
    questions: str = "auto"


@dataclass(frozen=True)
class Card:
    """A question as it is shown. A reply names it by its `ticket`."""

    ticket: str
    kind: str
    text: str
    choices: tuple[Choice, ...]
    rule: str | None
    coverage: int | None
    samples: list[Sample]


@dataclass(frozen=True)
class Standing:
    """`labelled` and `precision` repeat the estimate's count and median."""

    labelled: int
    precision: float | None
    estimate: LabelEstimate
    answers: int
    seconds: float  # that those answers took
    awaiting: int  # questions that only others have answered
    last: Answer | None  # this person's, which undo would withdraw
    opinions: Opinions | None  # on the question of `last`


@dataclass(frozen=True)
class Turn:
    question: Card | None
    is_worth_asking: bool
    standing: Standing


def next_turn(service: AnnotationService, assignment: Assignment) -> Turn:
    with _seated(service, assignment) as desk:
        return desk.turn()


def answer(
    service: AnnotationService, assignment: Assignment, ticket: str, key: str, seconds: float | None = None
) -> Turn:
    """Commit a reply, then ask on. Sending the same reply again adds nothing."""
    with _seated(service, assignment) as desk:
        desk.session.answer(desk.question_with(ticket), key, seconds=seconds)
        return desk.turn()


def judge(
    service: AnnotationService, assignment: Assignment, ids: tuple[str, ...], key: str, seconds: float | None = None
) -> Answer:
    """Say whether one object, or one pair, is of the class: a correction, or a reply in a spot check."""
    with _seated(service, assignment) as desk:
        items = desk.table.group.items
        if len(ids) != items.arity or items.rows_of([ids])[0] < 0:
            raise InputError(f"{', '.join(map(repr, ids))} is nothing that {assignment.name!r} could label")
        return desk.session.answer(Question(ObjectQuery(assignment.name, ids)), key, seconds=seconds)


def undo(service: AnnotationService, assignment: Assignment, number: int) -> Turn:
    """Withdraw this person's last answer and ask its question again. Naming its number makes a repeat harmless."""
    with _seated(service, assignment) as desk:
        last = desk.last()
        if last and last.number == number:
            desk.session.undo()
            return desk.turn(query_of(last))
        if any(given.number == number for given in desk.session.answers()):
            raise StaleError("only your own last answer can be withdrawn")
        return desk.turn()


@contextmanager
def _seated(service: AnnotationService, assignment: Assignment) -> Iterator["_TurnContext"]:
    with service.table(assignment.name) as table:
        yield _TurnContext(service, table, assignment)


class _TurnContext:
    """One request's view of a table."""

    def __init__(self, service: AnnotationService, table: ClassState, assignment: Assignment) -> None:
        self.table = table
        self._service, self._picture_builder = service, service.picture_builder()
        self._is_checking = assignment.questions == SECOND_OPINIONS
        kinds = kinds_for(
            service.workspace, "auto" if self._is_checking else assignment.questions, table.group.inputs.scope.arity
        )
        if assignment.questions == "auto" and self._picture_builder.photographed.mean() <= 0.5:
            kinds = tuple(kind for kind in kinds if kind is not ObjectQuery)  # from a diagram, one can only guess
        self.session = table.session(Respondent(assignment.by), kinds)
        table.reading.pop(self.session.respondent, None)

    def turn(self, again: Query | None = None) -> Turn:
        question = self._question(again) if again else self._next()
        if question is None:
            return Turn(None, False, self._standing())
        is_repeat = self._is_checking or again is not None
        standing = self._standing()
        turn = Turn(self._card(question), is_repeat or not standing.estimate.is_sure, standing)
        if not self._is_checking:
            self.table.reading[self.session.respondent] = question
            self._service.background.submit(_work_ahead, self.table, self.session, question, time.monotonic() + _GLANCE)
        return turn

    def _standing(self) -> Standing:
        answers, last = self.session.answers(), self.last()
        heard = in_force(self.table.answer_log.answers())
        estimate = self._service.trainer.live_estimate(self.table.group, self.table.name, heard)
        return Standing(
            labelled=estimate.labelled,
            precision=estimate.precision.median if estimate.precision else None,
            estimate=estimate,
            answers=sum(given.low is not None for given in answers),
            seconds=sum(given.seconds or 0 for given in answers),
            awaiting=len(awaiting(self.session.respondent, answers)),
            last=last,
            opinions=opinions_on(by_query(answers)[query_of(last)]) if last else None,
        )

    def last(self) -> Answer | None:
        own = (
            given for given in self.session.answers() if Respondent(given.by, given.source) == self.session.respondent
        )
        return max(own, key=lambda given: given.number, default=None)

    def question_with(self, ticket: str) -> Question:
        """A reply can only be to a question of ours, since a made-up rule's coverage could reveal a withheld name."""
        if ticket in self.table.shown:
            return self.table.shown[ticket]
        upcoming = self._next()  # the service has restarted since, or the class has new examples
        for query in [*by_query(self.session.answers()), *([upcoming.query] if upcoming else [])]:
            if _ticket(query) == ticket:
                return self._question(query)
        raise StaleError("this question is no longer being asked")

    def _next(self) -> Question | None:
        if not self._is_checking:
            return self.session.next_question()
        return next(map(self._question, awaiting(self.session.respondent, self.session.answers())), None)

    def _question(self, query: Query) -> Question:
        return Question(query, self.table.answer_log.coverage(query.rule) if isinstance(query, RuleQuery) else None)

    def _card(self, question: Question) -> Card:
        query, ticket = question.query, _ticket(question.query)
        self.table.shown[ticket] = question
        samples = samples_for(query, self.table.group, self._picture_builder)
        rule = str(question.rule) if question.rule else None
        return Card(ticket, query.kind, query.text, query.choices, rule, question.coverage, samples)


def _ticket(query: Query) -> str:
    return digest([query.kind, query.target, query.subject])


def _work_ahead(table: ClassState, session: Session, question: Question, start: float) -> None:
    """It only fills caches, so it needs no lock. A failure recurs, and is reported, when the question is needed."""
    time.sleep(max(0, start - time.monotonic()))
    for _ in session.work_ahead(question):
        if table.reading.get(session.respondent) is not question:
            return
