"""Which classes depend on which, and keeping them in an order that has no cycle."""

from collections.abc import Sequence
from dataclasses import replace

from kgstore.errors import RuleError
from kgstore.records import Answer, ClassSpec
from kgstore.rules.rule import Kind, Rule
from lacq.core.query import Query
from lacq.questions import query_of
from lacq.questions.rules import RuleQuery


def uses(rule: Rule, spec: ClassSpec) -> bool:
    return spec.name in rule.names_read(Kind.CLASS if spec.arity == 1 else Kind.RELATION)


def spells_out(rule: Rule, spec: ClassSpec) -> bool:
    """Whether the body has this very name, and does not just read it as `@on` reads `riding`."""
    return spec.name in rule.names(Kind.CLASS if spec.arity == 1 else Kind.RELATION)


def mentions(query: Query, spec: ClassSpec) -> bool:
    return isinstance(query, RuleQuery) and uses(query.rule, spec)


def reordered(rule: Rule, specs: Sequence[ClassSpec], answers: Sequence[Answer]) -> list[ClassSpec]:
    """The classes that must move to the end so that the rule's head comes after all that its body mentions.

    They are the head and whatever has an answer that rests on it. `specs` come in their order.
    An everyday predicate does without a relation that rests on the head.
    """
    head = next(spec for spec in specs if spec.name == rule.head)
    needed = [spec for spec in specs if uses(rule, spec) and spec.order >= head.order]
    if not needed:
        return []
    moving = [head]
    for spec in specs:
        asked = [query_of(answer) for answer in answers if answer.target == spec.name and answer.low is not None]
        if any(mentions(query, other) for other in moving if other.order < spec.order for query in asked):
            moving.append(spec)
    for spec in needed:
        if spec in moving and spells_out(rule, spec):
            raise RuleError(f"{spec.name!r} rests on {head.name!r}, so this rule would make a label support itself")
    if all(spec in moving for spec in needed):
        return []
    shift = specs[-1].order + 1 - head.order
    return [replace(spec, order=spec.order + shift) for spec in moving]
