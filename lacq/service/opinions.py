"""Who said what, and where people disagree."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from kgstore.records import Answer
from lacq.core.query import Query
from lacq.questions import query_of
from lacq.session.answer_log import aggregate_answers
from lacq.session.steps import Respondent


@dataclass(frozen=True)
class Opinions:
    """Everyone's answers to one question. `low` and `high` are their average, which is what the model is given."""

    text: str
    answers: tuple[Answer, ...]
    low: float | None
    high: float | None
    is_disputed: bool


def by_query(answers: Iterable[Answer]) -> dict[Query, list[Answer]]:
    grouped: dict[Query, list[Answer]] = defaultdict(list)
    for answer in answers:
        grouped[query_of(answer)].append(answer)
    return dict(grouped)


def opinions_on(answers: list[Answer]) -> Opinions:
    """`answers` are all about one query. A skip is no opinion, so it disputes nothing."""
    low, high = next(((aggregate.low, aggregate.high) for aggregate in aggregate_answers(answers)), (None, None))
    values = {answer.value for answer in answers if answer.low is not None}
    return Opinions(answers[0].text, tuple(answers), low, high, len(values) > 1)


def opinions(answers: Iterable[Answer]) -> list[Opinions]:
    """The disputed questions first, then the newest."""
    found = map(opinions_on, by_query(answers).values())
    return sorted(found, key=lambda said: (not said.is_disputed, -said.answers[-1].number))


def awaiting(respondent: Respondent, answers: Iterable[Answer]) -> list[Query]:
    """What others have answered and this respondent has not: those with the fewest opinions first."""
    voices = {
        query: sum(answer.low is not None for answer in given)
        for query, given in by_query(answers).items()
        if not any(map(respondent.gave, given))
    }
    return sorted((query for query in voices if voices[query]), key=voices.__getitem__)
