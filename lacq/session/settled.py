"""Not asking what is known already."""

from collections.abc import Iterable, Mapping, Sequence

from kgstore.records import Answer, ClassSpec
from lacq.core.conflicts import compete
from lacq.core.query import AggregatedAnswer, Query
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import LEVELS, PrecisionQuery, RecallQuery
from lacq.session.answer_log import aggregate_answers

_ALWAYS, _NEVER = LEVELS[0].low, LEVELS[-1].high


def is_settled(
    query: Query, aggregates: Iterable[AggregatedAnswer], specs: Sequence[ClassSpec], answers: Iterable[Answer]
) -> bool:
    """Whether its target's answers, or the examples of a competing class or the answers about one, settle a query."""
    own = [spec for spec in specs if spec.name == query.target]
    rivals = {other.name: other for spec in own for other in specs if compete(spec, other)}
    return _is_implied(query, aggregates) or _is_taken(query, rivals, answers)


def _is_implied(query: Query, aggregates: Iterable[AggregatedAnswer]) -> bool:
    """What a class never does, it never does along with more. What it always does, it always does in part."""
    if not isinstance(query, RecallQuery):
        return False
    atoms = set(query.rule.body)
    return any(
        (aggregate.high <= _NEVER and atoms.issuperset(aggregate.query.rule.body))
        or (aggregate.low >= _ALWAYS and atoms.issubset(aggregate.query.rule.body))
        for aggregate in aggregates
        if isinstance(aggregate.query, RecallQuery)
    )


def _is_taken(query: Query, rivals: Mapping[str, ClassSpec], answers: Iterable[Answer]) -> bool:
    """Whether the object is a competing class, or the rule always means one."""
    theirs = (answer for answer in answers if answer.kind == query.kind and answer.target in rivals)
    if isinstance(query, ObjectQuery):
        said = {v.query.target: v.low for v in aggregate_answers(a for a in theirs if a.subject == query.ids)}
        return any(said.get(name, query.ids in spec.examples) >= _ALWAYS for name, spec in rivals.items())
    return isinstance(query, PrecisionQuery) and any(
        isinstance(aggregate.query, PrecisionQuery) and aggregate.query.rule.body == query.rule.body
        for aggregate in aggregate_answers(theirs)
        if aggregate.low >= _ALWAYS
    )
