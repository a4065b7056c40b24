"""Not asking what is known already."""

from collections.abc import Iterable, Mapping, Sequence

from kgstore.records import Answer, Lesson
from lacq.budget import Budget
from lacq.journal import Journal, in_force, verdicts_of
from lacq.lifelong.contest import compete
from lacq.questions import Kinds
from lacq.questions.objects import ObjectQuery
from lacq.questions.query import Query, Verdict
from lacq.questions.rules import LEVELS, PrecisionQuery, RecallQuery
from lacq.session import Question, Respondent, Session
from lacq.strategy import Strategy

_ALWAYS, _NEVER = LEVELS[0].low, LEVELS[-1].high


class SparingSession(Session):
    """Passes over each question that an example, or an answer about any class, already settles."""

    def __init__(
        self,
        strategies: Mapping[str, Strategy],
        journal: Journal,
        respondent: Respondent,
        kinds: Kinds,
        budget: Budget,
        lessons: Sequence[Lesson],
    ) -> None:
        super().__init__(strategies, journal, respondent, kinds, budget)
        self._rivals = {
            lesson.name: {other.name: other for other in lessons if compete(lesson, other)}
            for lesson in lessons
            if lesson.name in strategies
        }
        self._heard: list[Answer] = []

    def next_question(self) -> Question | None:
        is_synthetic = self.respondent.source == "synthetic"
        self._heard = [a for a in in_force(self._journal.answers()) if is_synthetic or a.source != "synthetic"]
        return super().next_question()

    def _question(
        self, target: str, verdicts: tuple[Verdict, ...], kinds: Kinds, asked: frozenset[Query]
    ) -> Question | None:
        while question := super()._question(target, verdicts, kinds, asked):
            if not (
                _is_implied(question.query, verdicts) or _is_taken(question.query, self._rivals[target], self._heard)
            ):
                break
            asked |= {question.query}
        return question


def _is_implied(query: Query, verdicts: Iterable[Verdict]) -> bool:
    """What a class never does, it never does along with more. What it always does, it always does in part."""
    if not isinstance(query, RecallQuery):
        return False
    atoms = set(query.rule.body)
    return any(
        (verdict.high <= _NEVER and atoms.issuperset(verdict.query.rule.body))
        or (verdict.low >= _ALWAYS and atoms.issubset(verdict.query.rule.body))
        for verdict in verdicts
        if isinstance(verdict.query, RecallQuery)
    )


def _is_taken(query: Query, rivals: Mapping[str, Lesson], answers: Iterable[Answer]) -> bool:
    """Whether the object is a competing class, or the rule always means one."""
    theirs = (answer for answer in answers if answer.kind == query.kind and answer.target in rivals)
    if isinstance(query, ObjectQuery):
        said = {v.query.target: v.low for v in verdicts_of(a for a in theirs if a.subject == query.ids)}
        return any(said.get(name, query.ids in lesson.examples) >= _ALWAYS for name, lesson in rivals.items())
    return isinstance(query, PrecisionQuery) and any(
        isinstance(verdict.query, PrecisionQuery) and verdict.query.rule.body == query.rule.body
        for verdict in verdicts_of(theirs)
        if verdict.low >= _ALWAYS
    )
