"""A person's turn at a class: what to ask them, with its pictures."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from kgstore.graph import Mask, Rows
from kgstore.rules import english
from kgstore.rules.nouns import Noun
from lacq.api.learn import kinds_for
from lacq.core.query import Choice, Query
from lacq.questions import query_of
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import RuleQuery
from lacq.service import replies
from lacq.service.annotation import AnnotationService, ClassState
from lacq.service.opinions import awaiting
from lacq.service.pictures import LARGE, TILE, Picture
from lacq.service.progress import Standing, standing
from lacq.service.samples import Sample, samples_for
from lacq.session.answer_log import aggregate_answers
from lacq.session.grids import SIZES, Grid, grid_size
from lacq.session.session import Question, work_until
from lacq.session.steps import Respondent

SECOND_OPINIONS = "others"  # beside the values of `--questions`: ask what others have answered
GRID = "grid"
_TRIES = 4  # at filling a grid, where photographs turn out to be unreadable
_CUT_AHEAD = 6  # the next grid depends on the answers, so this many times its photographs are prepared


@dataclass(frozen=True)
class Assignment:
    """Who is answering about which class, and what they want to be asked."""

    name: str
    by: str
    questions: str = "auto"
    grids: bool = False  # whether objects are asked about several at a time


@dataclass(frozen=True)
class Card:
    """A question as it is shown. A reply names it by its `ticket`. A grid's one sample holds its objects."""

    ticket: str
    kind: str
    text: str
    choices: tuple[Choice, ...]
    seconds: float  # the fixed cost by which it was chosen
    rule: str | None
    coverage: int | None
    samples: list[Sample]


@dataclass(frozen=True)
class Turn:
    question: Card | None
    is_worth_asking: bool
    standing: Standing


def next_turn(service: AnnotationService, assignment: Assignment, again: Sequence[Query] = ()) -> Turn:
    """`again` is asked in place of anything new, if it can be."""
    with service.class_state(assignment.name) as state:
        card = _Asker(service, state, assignment).card(again)
        now = standing(service, state, Respondent(assignment.by))
    is_repeat = assignment.questions == SECOND_OPINIONS or bool(again)
    return Turn(card, card is not None and (is_repeat or not now.estimate.is_sure), now)


def answer(
    service: AnnotationService, assignment: Assignment, ticket: str, key: str, seconds: float | None = None
) -> Turn:
    """Commit a reply, then ask on. Sending the same reply again adds nothing."""
    with service.lease:
        replies.reply(service, assignment.name, assignment.by, ticket, key, seconds)
        return next_turn(service, assignment)


def undo(service: AnnotationService, assignment: Assignment, number: int) -> Turn:
    """Take back this person's last step, and ask it again."""
    with service.lease:
        step = replies.undo_last(service, assignment.name, assignment.by, number)
        return next_turn(service, assignment, list(map(query_of, step)))


def _grid_text(name: str, arity: int) -> str:
    if arity == 2:
        return f"{english.object_question(name, arity)} Click every yes."
    return f"Click {'all the' if Noun(name).plural else 'every'} {Noun(name).text}"


class _Asker:
    """Chooses one person's next question, while they hold the class's lock."""

    def __init__(self, service: AnnotationService, state: ClassState, assignment: Assignment) -> None:
        self._service, self._assignment, self._group = service, assignment, state.group
        self._builder, self._items = service.picture_builder(), state.group.items
        mix = "auto" if assignment.questions == SECOND_OPINIONS else assignment.questions
        kinds = kinds_for(service.workspace, mix, self._items.arity)
        # From a diagram one can mostly only guess, so that takes a request.
        self._asks_objects = ObjectQuery in kinds and (mix != "auto" or bool(self._builder.photographed.any()))
        self._session = state.session(Respondent(assignment.by), tuple(k for k in kinds if k is not ObjectQuery))
        self._answered = sum(a.kind == ObjectQuery.kind and a.low is not None for a in self._session.answers())
        self._size = grid_size(self._answered) if assignment.grids else 1
        self._drawn: dict[Query, Picture] = {}
        self._avoid = service.people.reserved_by_others(assignment.name, assignment.by)

    def card(self, again: Sequence[Query]) -> Card | None:
        if 0 < len(again) <= (SIZES[-1] if self._assignment.grids else 1) and (step := self._repeated(again)):
            return self._shown(step)
        if self._assignment.questions == SECOND_OPINIONS:
            step = self._second_opinion()
        else:
            step = self._best(self._avoid) or (self._best(()) if self._avoid else None)
        return self._shown(step) if step else None

    def _best(self, avoid: Collection[Query]) -> Question | Grid | None:
        question, grid = self._session.next_question(avoid), self._grid(avoid) if self._asks_objects else None
        if question and grid:
            return grid if grid.gain / grid.seconds > question.gain / question.query.seconds else question
        return question or grid

    def _grid(self, avoid: Collection[Query]) -> Grid | None:
        unreadable = set[Query]()
        for _ in range(_TRIES):
            grid = self._session.next_grid(self._assignment.name, self._size, self._can_show, {*avoid, *unreadable})
            shown = self._readable(grid.queries if grid else (), self._size)
            if not grid or len(shown) == len(grid.queries):
                return grid
            unreadable.update(query for query in grid.queries if query not in shown)
        return Grid(shown, grid.gain * len(shown) / len(grid.queries)) if grid and shown else None

    def _second_opinion(self) -> Question | Grid | None:
        waiting = awaiting(self._session.respondent, self._session.answers())
        objects = [query for query in waiting if isinstance(query, ObjectQuery)]
        steps = [[query] for query in waiting if not isinstance(query, ObjectQuery)]
        steps += [list(objects[at : at + self._size]) for at in range(0, len(objects), self._size)]
        places = {query: place for place, query in enumerate(waiting)}
        steps.sort(key=lambda step: places[step[0]])
        return next(filter(None, map(self._repeated, steps)), None)

    def _repeated(self, queries: Sequence[Query]) -> Question | Grid | None:
        query = queries[0]
        if not isinstance(query, ObjectQuery):
            return Question(
                query, self._service.answer_log.coverage(query.rule) if isinstance(query, RuleQuery) else None
            )
        return Grid(shown) if (shown := self._readable(queries, len(queries))) else None

    def _shown(self, step: Question | Grid) -> Card:
        service, assignment = self._service, self._assignment
        queries = step.queries if isinstance(step, Grid) else (step.query,)
        released = service.people.reserve(assignment.name, assignment.by, queries)
        if assignment.questions != SECOND_OPINIONS:
            work = self._cut_ahead(step) if isinstance(step, Grid) else self._session.work_ahead(step, self._avoid)
            service.background.submit(work_until, released, work)
        if isinstance(step, Question):
            query, rule = step.query, str(step.rule) if step.rule else None
            about = query.kind, query.text, query.choices, query.seconds, rule, step.coverage
            said = aggregate_answers(a for a in self._session.answers() if a.kind == ObjectQuery.kind)
            samples = samples_for(query, self._group, self._builder, [a.query.subject for a in said if a.low == 1])
            return Card(service.tickets.issue(queries), *about, samples)
        first, samples = queries[0], [Sample("", len(queries), [self._drawn[query] for query in queries])]
        text = _grid_text(first.target, self._items.arity) if assignment.grids else first.text
        kind = GRID if assignment.grids else first.kind
        return Card(service.tickets.issue(queries), kind, text, first.choices, step.seconds, None, None, samples)

    def _can_show(self, rows: Rows) -> Mask:
        return np.asarray(self._builder.recognisable[self._items.objects[rows]].all(axis=1))

    def _readable(self, queries: Sequence[Query], size: int) -> tuple[Query, ...]:
        """Those of the objects that can be shown, in a grid of this size. Their photographs are cut now, and kept."""
        rows = self._items.rows_of([query.subject for query in queries])
        at = np.flatnonzero((rows >= 0) & self._can_show(rows)).tolist()
        framing = LARGE if size <= SIZES[0] else TILE
        pictures = self._builder.pictures(self._items.objects[rows[at]], self._items.arity, framing)
        self._drawn.update((queries[place], picture) for place, picture in zip(at, pictures, strict=True))
        return tuple(queries[place] for place in compress(at, self._builder.readable(pictures)))

    def _cut_ahead(self, grid: Grid) -> Iterator[None]:
        if not (self._assignment.grids and self._builder.photographed.any()):
            return
        size = grid_size(self._answered + len(grid.queries))
        later = self._session.next_grid(self._assignment.name, _CUT_AHEAD * size, self._can_show, grid.queries)
        for query in later.queries if later else ():
            yield
            self._readable([query], size)
