"""Stating rules, which records them as answers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from kgstore.errors import InputError, RuleError
from kgstore.records import ClassSpec
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind, Rule
from lacq.api.class_specs import plan_class_specs
from lacq.api.rules import RuleCheck, check_rule
from lacq.questions.rules import LEVELS, PrecisionQuery, RuleQuery
from lacq.session.answer_log import in_force
from lacq.session.budget import Budget
from lacq.session.session import Question, Respondent
from lacq.session.terminal import current_user
from lacq.training.dependencies import reordered, spells_out, uses
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.workspace import Workspace

Statements = dict[RuleQuery, str]
"""The key of the level that is given for each question."""

Heads = set[tuple[str, int]]  # names, with their arity
Needs = Callable[[Rule, ClassSpec], bool]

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
    report = state(Trainer(workspace, executor=executor), keys, Respondent(by or current_user()))
    if report.left_out:
        raise RuleError(report.left_out[str(parsed)])
    return report


def level_key(answer: str) -> str:
    key = _KEY_OF.get(answer.casefold(), answer)
    if key not in _KEY_OF.values():
        raise InputError(f"{answer!r} is not a level; the levels are {', '.join(_KEY_OF)}")
    return key


def state(trainer: Trainer, keys: Statements, respondent: Respondent) -> RulesAdded:
    """A rule waits for those that define what it mentions, and if it can, what its everyday predicates read."""
    checks, left_out = dict[Rule, RuleCheck](), {}
    waiting = list(dict.fromkeys(query.rule for query in keys))
    while waiting:
        heads = {(rule.head, rule.arity) for rule in waiting}
        ready = _ready(waiting, heads, uses) or _ready(waiting, heads, spells_out)
        usable = {}
        for rule in ready or waiting:
            try:
                usable[rule] = _admitted(trainer, rule, heads)
            except RuleError as error:
                left_out[str(rule)] = str(error)
        _answer(trainer, {query: key for query, key in keys.items() if query.rule in usable}, respondent)
        checks |= usable
        waiting = [rule for rule in waiting if ready and rule not in ready]
    fits = trainer.train_and_publish() if checks else {}
    labelled = {rule.head: fits[rule.head].labels().labelled for rule in checks}
    return RulesAdded(tuple(checks.values()), left_out, labelled)


def _ready(waiting: Collection[Rule], heads: Heads, needs: Needs) -> list[Rule]:
    return [rule for rule in waiting if not _awaited(rule, heads - {(rule.head, rule.arity)}, needs)]


def _awaited(rule: Rule, heads: Heads, needs: Needs) -> list[str]:
    return sorted(name for name, arity in heads if needs(rule, ClassSpec(name, (), arity)))


def _admitted(trainer: Trainer, rule: Rule, heads: Heads) -> RuleCheck:
    """Check a rule, and move a head that was taught before to where it can see what the body mentions."""
    workspace, specs = trainer.workspace, trainer.class_specs()
    if circular := _awaited(rule, heads, spells_out):
        raise RuleError(f"the body mentions {circular[0]!r}, which is itself being defined")
    if uses(rule, ClassSpec(rule.head, (), rule.arity)):
        raise RuleError(f"an @ predicate of the body includes {rule.head!r} itself; name a box predicate or a relation")
    if rule.arity == 2 and rule.names(Kind.LOOK):  # its saved model would have no vocabulary to judge new scenes by
        raise RuleError("a relation's rule cannot use seems_to; state a class with that look, and mention the class")
    head = next((spec for spec in specs if spec.name == rule.head), None)
    if head and head.arity != rule.arity:
        raise RuleError(f"{rule.head!r} was taught as a {'class' if head.arity == 1 else 'relation'}")
    check = check_rule(workspace, rule)
    if not check.coverage:
        raise RuleError(check.absent[0] if check.absent else "the rule covers nothing in this data")
    if head and (moved := reordered(rule, specs, in_force(workspace.store.answers()))):
        workspace.store.put_class_specs(moved)
    return check


def _answer(trainer: Trainer, keys: Statements, respondent: Respondent) -> None:
    workspace, taught = trainer.workspace, {spec.name for spec in trainer.class_specs()}
    for arity in (1, 2):
        if new := sorted({query.target for query in keys if query.rule.arity == arity} - taught):
            workspace.store.put_class_specs(plan_class_specs(workspace, new, examples=(), arity=arity))
    for spec in trainer.class_specs():
        if implied := _overlaps(spec, keys).difference(spec.overlaps):
            workspace.store.put_class_specs([replace(spec, overlaps=tuple(sorted({*spec.overlaps, *implied})))])
    if keys:
        session = trainer.session([query.target for query in keys], respondent, (), Budget())
        for query, key in keys.items():
            session.answer(Question(query), key)


def _overlaps(spec: ClassSpec, keys: Statements) -> set[str]:
    """To say that a boat is ever a vessel is to say that the two classes overlap."""
    affirmed = (query.rule for query, key in keys.items() if query.target == spec.name and key != LEVELS[-1].key)
    atoms = (atom for rule in affirmed if rule.arity == 1 for atom in rule.body)
    return {name for atom in atoms if atom.kind is Kind.CLASS and atom.variables == (0,) for name in atom.names}
