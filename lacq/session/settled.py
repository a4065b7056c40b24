"""Not asking what is known already."""

from collections.abc import Iterable, Mapping, Sequence

from kgstore.records import Answer, ClassSpec
from lacq.core.conflicts import compete
from lacq.core.query import AggregatedAnswer, Query
from lacq.questions.implication import is_implied
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import LEVELS, PrecisionQuery, RecallQuery
from lacq.session.answer_log import aggregate_answers

_ALWAYS = LEVELS[0].low


def is_settled(
    query: Query, aggregates: Iterable[AggregatedAnswer], specs: Sequence[ClassSpec], answers: Iterable[Answer]
) -> bool:
    """Whether its target's answers, or the examples of a competing class or the answers about one, settle a query."""
    own = [spec for spec in specs if spec.name == query.target]
    rivals = {other.name: other for spec in own for other in specs if compete(spec, other)}
    return _is_implied(query, aggregates) or _is_taken(query, rivals, answers)


def _is_implied(query: Query, aggregates: Iterable[AggregatedAnswer]) -> bool:
    return isinstance(query, RecallQuery) and any(
        is_implied(query.rule.body, aggregate.query.rule.body, aggregate.low, aggregate.high)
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
