"""Which lessons rest on which, and keeping them in an order that has no cycle."""

from collections.abc import Sequence
from dataclasses import replace

from kgstore.errors import RuleError
from kgstore.records import Answer, Lesson
from kgstore.rules.rule import Kind, Rule
from lacq.core.query import Query
from lacq.questions import query_of
from lacq.questions.rules import RuleQuery


def uses(rule: Rule, lesson: Lesson) -> bool:
    return lesson.name in rule.names(Kind.CLASS if lesson.arity == 1 else Kind.RELATION)


def mentions(query: Query, lesson: Lesson) -> bool:
    return isinstance(query, RuleQuery) and uses(query.rule, lesson)


def reordered(rule: Rule, lessons: Sequence[Lesson], answers: Sequence[Answer]) -> list[Lesson]:
    """The lessons that must move to the end so that the rule's head comes after all that its body mentions.

    They are the head and whatever has an answer that rests on it. `lessons` come in their order.
    """
    head = next(lesson for lesson in lessons if lesson.name == rule.head)
    needed = [lesson for lesson in lessons if uses(rule, lesson) and lesson.order >= head.order]
    if not needed:
        return []
    moving = [head]
    for lesson in lessons:
        asked = [query_of(answer) for answer in answers if answer.target == lesson.name and answer.low is not None]
        if any(mentions(query, other) for other in moving if other.order < lesson.order for query in asked):
            moving.append(lesson)
    for lesson in needed:
        if lesson in moving:
            raise RuleError(f"{lesson.name!r} rests on {head.name!r}, so this rule would make a label support itself")
    shift = lessons[-1].order + 1 - head.order
    return [replace(lesson, order=lesson.order + shift) for lesson in moving]
