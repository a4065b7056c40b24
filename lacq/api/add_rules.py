"""Stating rules, which records them as answers."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from kgstore.errors import InputError, RuleError
from kgstore.records import Lesson
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind, Rule
from lacq.api.class_specs import plan_lessons
from lacq.api.rules import RuleCheck, check_rule
from lacq.core.dependencies import reordered, uses
from lacq.questions.rules import LEVELS, PrecisionQuery, RuleQuery
from lacq.session.answer_log import in_force
from lacq.session.budget import Budget
from lacq.session.session import Question, Respondent
from lacq.session.terminal import current_user
from lacq.training.executor import Executor
from lacq.training.trainer import Course
from lacq.workspace.workspace import Workspace

Statements = dict[RuleQuery, str]
"""The key of the level that is given for each question."""

_KEY_OF = {level.value: level.key for level in LEVELS}


@dataclass(frozen=True)
class RulesAdded:
    """The rules that were stated, those left out with the reason, and how many objects each class now labels."""

    added: tuple[RuleCheck, ...]
    left_out: dict[str, str]
    labelled: dict[str, int]


def add_rule(
    workspace: Workspace, rule: str, answer: str = "always", *, by: str | None = None, executor: Executor | None = None
) -> RulesAdded:
    """State how often what a rule covers is of its class, as if asked."""
    parsed = parse_rule(rule)
    keys: Statements = {PrecisionQuery(parsed.head, parsed): level_key(answer)}
    report = state(Course(workspace, executor=executor), keys, Respondent(by or current_user()))
    if report.left_out:
        raise RuleError(report.left_out[str(parsed)])
    return report


def level_key(answer: str) -> str:
    key = _KEY_OF.get(answer.casefold(), answer)
    if key not in _KEY_OF.values():
        raise InputError(f"{answer!r} is not a level; the levels are {', '.join(_KEY_OF)}")
    return key


def state(course: Course, keys: Statements, respondent: Respondent) -> RulesAdded:
    """A rule waits for those that define what it mentions."""
    checks, left_out = dict[Rule, RuleCheck](), {}
    waiting = list(dict.fromkeys(query.rule for query in keys))
    while waiting:
        heads = {(rule.head, rule.arity) for rule in waiting}
        ready = [rule for rule in waiting if not _awaited(rule, heads - {(rule.head, rule.arity)})]
        usable = {}
        for rule in ready or waiting:
            try:
                usable[rule] = _admitted(course, rule, heads)
            except RuleError as error:
                left_out[str(rule)] = str(error)
        _answer(course, {query: key for query, key in keys.items() if query.rule in usable}, respondent)
        checks |= usable
        waiting = [rule for rule in waiting if ready and rule not in ready]
    results = course.results([rule.head for rule in checks]) if checks else {}
    labelled = {name: result.labels(name).labelled for name, result in results.items()}
    return RulesAdded(tuple(checks.values()), left_out, labelled)


def _awaited(rule: Rule, heads: Collection[tuple[str, int]]) -> list[str]:
    return sorted(name for name, arity in heads if uses(rule, Lesson(name, (), arity)))


def _admitted(course: Course, rule: Rule, heads: Collection[tuple[str, int]]) -> RuleCheck:
    """Check a rule, and move a head that was taught before to where it can see what the body mentions."""
    workspace, lessons = course.workspace, course.lessons()
    if circular := _awaited(rule, heads):
        raise RuleError(f"the body mentions {circular[0]!r}, which is itself being defined")
    head = next((lesson for lesson in lessons if lesson.name == rule.head), None)
    if head and head.arity != rule.arity:
        raise RuleError(f"{rule.head!r} was taught as a {'class' if head.arity == 1 else 'relation'}")
    check = check_rule(workspace, rule)
    if not check.coverage:
        raise RuleError(check.absent[0] if check.absent else "the rule covers nothing in this data")
    if head and (moved := reordered(rule, lessons, in_force(workspace.store.answers()))):
        workspace.store.put_lessons(moved)
    return check


def _answer(course: Course, keys: Statements, respondent: Respondent) -> None:
    workspace, taught = course.workspace, {lesson.name for lesson in course.lessons()}
    for arity in (1, 2):
        if new := sorted({query.target for query in keys if query.rule.arity == arity} - taught):
            workspace.store.put_lessons(plan_lessons(workspace, new, examples=(), arity=arity))
    for lesson in course.lessons():
        if implied := _overlaps(lesson, keys).difference(lesson.overlaps):
            workspace.store.put_lessons([replace(lesson, overlaps=tuple(sorted({*lesson.overlaps, *implied})))])
    if keys:
        session = course.session([query.target for query in keys], respondent, (), Budget())
        for query, key in keys.items():
            session.answer(Question(query), key)


def _overlaps(lesson: Lesson, keys: Statements) -> set[str]:
    """To say that a boat is ever a vessel is to say that the two classes overlap."""
    affirmed = (query.rule for query, key in keys.items() if query.target == lesson.name and key != LEVELS[-1].key)
    atoms = (atom for rule in affirmed if rule.arity == 1 for atom in rule.body)
    return {atom.name for atom in atoms if atom.kind is Kind.CLASS and atom.variables == (0,)}
