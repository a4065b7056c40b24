"""Not asking what is known already."""

from collections.abc import Iterable, Mapping, Sequence

from kgstore.records import Answer, Lesson
from lacq.core.conflicts import compete
from lacq.core.query import Query, Verdict
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import LEVELS, PrecisionQuery, RecallQuery
from lacq.session.answer_log import verdicts_of

_ALWAYS, _NEVER = LEVELS[0].low, LEVELS[-1].high


def is_settled(query: Query, verdicts: Iterable[Verdict], lessons: Sequence[Lesson], answers: Iterable[Answer]) -> bool:
    """Whether its target's verdicts, or the examples of a competing class or the answers about one, settle a query."""
    own = [lesson for lesson in lessons if lesson.name == query.target]
    rivals = {other.name: other for lesson in own for other in lessons if compete(lesson, other)}
    return _is_implied(query, verdicts) or _is_taken(query, rivals, answers)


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
