"""Listing, counting and stating rules, and carrying them from one dataset to another."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from kgstore.errors import InputError, RuleError, did_you_mean
from kgstore.readers.source import existing_file
from kgstore.records import Answer, Lesson
from kgstore.rules import english
from kgstore.rules.cypher import rule_as_cypher
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind, Rule
from lacq.budget import Budget
from lacq.course import Course
from lacq.enrolment import plan_lessons
from lacq.journal import in_force, verdicts_of
from lacq.lifelong.dependencies import reordered, uses
from lacq.questions import query_of
from lacq.questions.rules import LEVELS, PrecisionQuery, RuleQuery, level_at
from lacq.session import Question, Respondent
from lacq.terminal import current_user
from lacq.text import plain
from lacq.workspace import Workspace

_KEY_OF = {level.value: level.key for level in LEVELS}
_LEVEL_PREFIX = re.compile(r"\s*(\w+)\s*:(?!-)")


@dataclass(frozen=True)
class RuleRow:
    """A stored rule. `precision` is the model's estimate; `answers` are those in force about it.

    `uses` names the learned classes and relations that its body rests on.
    """

    rule: str
    target: str
    question: str
    coverage: int
    precision: float | None
    answers: tuple[Answer, ...]
    uses: tuple[str, ...]


@dataclass(frozen=True)
class RuleCheck:
    """A rule in all its forms. `absent` explains each word of its body that the data lacks."""

    rule: str
    question: str
    cypher: str
    coverage: int
    absent: tuple[str, ...]


@dataclass(frozen=True)
class RulesAdded:
    """The rules that were stated, those left out with the reason, and how many objects each class now labels."""

    added: tuple[RuleCheck, ...]
    left_out: dict[str, str]
    labelled: dict[str, int]


def list_rules(workspace: Workspace, *classes: str) -> list[RuleRow]:
    """The rules that were asked about, and the best of the others. Each class's most precise come first."""
    course = Course(workspace)
    order = {name: place for place, name in enumerate(course.results(classes))}
    answers: dict[Rule, list[Answer]] = defaultdict(list)
    for answer in in_force(workspace.store.answers()):
        if isinstance(query := query_of(answer), RuleQuery):
            answers[query.rule].append(answer)
    lessons = {lesson.name: lesson for lesson in course.lessons()}
    rows = [
        RuleRow(
            str(r.rule),
            r.rule.head,
            r.question,
            r.coverage,
            r.precision,
            tuple(answers[r.rule]),
            _uses(r.rule, lessons),
        )
        for r in workspace.store.rules()
        if r.rule.head in order
    ]
    return sorted(rows, key=lambda row: (order[row.target], -(row.precision or 0), row.rule))


def check_rule(workspace: Workspace, rule: str | Rule) -> RuleCheck:
    """Count what a rule covers, with Cypher. Any head will do; a body that names a withheld class is refused.

    A learned class or relation stands for its labels, and never for a withheld name.
    """
    rule = parse_rule(rule) if isinstance(rule, str) else rule
    snapshot, course = workspace.snapshot(), Course(workspace)
    learned = {lesson.name: lesson for lesson in course.lessons() if uses(rule, lesson)}
    results = course.results(list(learned)) if learned else {}
    empty = [name for name, result in results.items() if result.contest and not len(result.contest.won(name).objects)]
    shown = (*workspace.known(), *(name for name in learned if learned[name].arity == 1))
    for name in rule.names(Kind.CLASS):
        if name not in shown and name in snapshot.names:
            raise RuleError(f"{name!r} is withheld in this simulation, so a rule's body may not mention it")
    vocabularies = {
        Kind.CLASS: ("known class", shown),
        Kind.RELATION: ("relation", (*snapshot.nameless.relations, *learned)),
        Kind.ATTRIBUTE: ("attribute", snapshot.nameless.attributes),
    }
    absent = tuple(
        f"there is no {noun} {name!r}{did_you_mean(name, words)}"
        for kind, (noun, words) in vocabularies.items()
        for name in rule.names(kind)
        if name not in words
    )
    cypher = rule_as_cypher(rule, workspace.manifest.id, learned)
    coverage = 0 if any(learned[name].simulated for name in empty) else workspace.store.coverage(rule)
    return RuleCheck(str(rule), english.precision_question(rule), cypher, coverage, absent)


def add_rule(workspace: Workspace, rule: str, answer: str = "always", *, by: str | None = None) -> RulesAdded:
    """State how often what a rule covers is of its class, as if asked."""
    parsed = parse_rule(rule)
    report = _state(workspace, {parsed: _key_of(answer)}, Respondent(by or current_user()))
    if report.left_out:
        raise RuleError(report.left_out[str(parsed)])
    return report


def add_saved_rules(workspace: Workspace, path: str | PathLike[str]) -> RulesAdded:
    """Apply a file that `saved_rules` wrote. Its levels are recorded as a program's, since no one was asked here."""
    keys = {}
    for number, line in enumerate(existing_file(Path(path)).text().split("\n"), start=1):
        try:
            if line.strip() and not line.lstrip().startswith("#"):
                prefix = _LEVEL_PREFIX.match(line)
                keys[parse_rule(line[prefix.end() :] if prefix else line)] = _key_of(prefix[1] if prefix else "always")
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from error
    if not keys:
        raise InputError(f"{path} holds no rule")
    return _state(workspace, keys, Respondent(Path(path).name, "program"))


def saved_rules(workspace: Workspace, *classes: str) -> str:
    """The rules as text, each with its precision: as answered where it was asked, and else as estimated."""
    lines = []
    for row in list_rules(workspace, *classes):
        said = verdicts_of(answer for answer in row.answers if answer.kind == PrecisionQuery.kind)
        precision = (said[0].low + said[0].high) / 2 if said else row.precision
        if precision is not None:
            origin = "estimated" if not said else "simulated" if row.answers[0].source == "synthetic" else "answered"
            lines += [plain(f"# {row.question} ({origin})"), f"{level_at(precision).value}: {row.rule}"]
    return "".join(f"{line}\n" for line in lines)


def rules_as_cypher(workspace: Workspace, *classes: str) -> str:
    """A query for each rule, which returns what it covers in this workspace's Neo4j graph."""
    return "".join(
        f"{rule_as_cypher(parse_rule(row.rule), workspace.manifest.id, row.uses)};\n\n"
        for row in list_rules(workspace, *classes)
    )


def _key_of(answer: str) -> str:
    key = _KEY_OF.get(answer.casefold(), answer)
    if key not in _KEY_OF.values():
        raise InputError(f"{answer!r} is not a level; the levels are {', '.join(_KEY_OF)}")
    return key


def _uses(rule: Rule, lessons: dict[str, Lesson]) -> tuple[str, ...]:
    """A lesson that came later is no dependency: the rule then speaks of the annotations with that name."""
    order = lessons[rule.head].order
    return tuple(name for name, lesson in lessons.items() if lesson.order < order and uses(rule, lesson))


def _state(workspace: Workspace, keys: dict[Rule, str], respondent: Respondent) -> RulesAdded:
    """A rule waits for those that define what it mentions."""
    course, checks, left_out = Course(workspace), dict[Rule, RuleCheck](), {}
    waiting = list(keys)
    while waiting:
        heads = {(rule.head, rule.arity) for rule in waiting}
        ready = [rule for rule in waiting if not _awaited(rule, heads - {(rule.head, rule.arity)})]
        usable = {}
        for rule in ready or waiting:
            try:
                usable[rule] = _admitted(course, rule, heads)
            except RuleError as error:
                left_out[str(rule)] = str(error)
        _answer(course, {rule: keys[rule] for rule in usable}, respondent)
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


def _answer(course: Course, keys: dict[Rule, str], respondent: Respondent) -> None:
    workspace, taught = course.workspace, {lesson.name for lesson in course.lessons()}
    for arity in (1, 2):
        if new := sorted({rule.head for rule in keys if rule.arity == arity} - taught):
            workspace.store.put_lessons(plan_lessons(workspace, new, examples=(), arity=arity))
    if keys:
        session = course.session([rule.head for rule in keys], respondent, (), Budget())
        for rule, key in keys.items():
            session.answer(Question(PrecisionQuery(rule.head, rule)), key)
