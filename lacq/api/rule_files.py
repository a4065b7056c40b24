"""Rules as files: text that carries them to another dataset, and Cypher."""

import re
from pathlib import Path

from kgstore.errors import InputError
from kgstore.readers.source import existing_file
from kgstore.rules import english
from kgstore.rules.cypher import rule_as_cypher
from kgstore.rules.parser import parse_rule
from lacq.api.add_rules import RulesAdded, Statements, level_key, state
from lacq.api.rules import RuleRow, list_rules
from lacq.core.text import plain
from lacq.questions.rules import PrecisionQuery, RecallQuery, RuleQuery, level_at
from lacq.session.session import Respondent
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.workspace import Location, Workspace

_PREFIX = re.compile(r"\s*(?P<recall>recall\s+)?(?P<level>\w+)\s*:(?!-)", re.IGNORECASE)


def add_saved_rules(workspace: Workspace, path: Location, *, executor: Executor | None = None) -> RulesAdded:
    """Apply a file that `saved_rules` wrote. Its levels are recorded as a program's, since no one was asked here."""
    keys: Statements = {}
    for number, line in enumerate(existing_file(Path(path)).text().split("\n"), start=1):
        try:
            if line.strip() and not line.lstrip().startswith("#"):
                keys |= _statement(line)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from error
    if not keys:
        raise InputError(f"{path} holds no rule")
    return state(Trainer(workspace, executor=executor), keys, Respondent(Path(path).name, "program"))


def saved_rules(workspace: Workspace, *classes: str) -> str:
    """The rules as text, each with its precision, as answered or else as estimated, and its recall if answered."""
    lines = []
    for row in list_rules(workspace, *classes):
        if (precision := row.best_precision) is not None:
            lines += [_comment(row, PrecisionQuery, row.question), f"{level_at(precision).value}: {row.rule}"]
        if (recall := row.answered(RecallQuery)) is not None:
            question = english.recall_question(parse_rule(row.rule))
            lines += [_comment(row, RecallQuery, question), f"recall {level_at(recall).value}: {row.rule}"]
    return "".join(f"{line}\n" for line in lines)


def rules_as_cypher(workspace: Workspace, *classes: str) -> str:
    """A query for each rule, which returns what it covers in this workspace's Neo4j graph."""
    withheld = [spec.name for spec in workspace.store.class_specs() if spec.simulated]
    uses = {parse_rule(row.rule): row.uses for row in list_rules(workspace, *classes)}
    workspace.store.update_looks(uses)  # a move or a backup does not copy them
    return "".join(f"{rule_as_cypher(rule, workspace.manifest.id, uses[rule], withheld)};\n\n" for rule in uses)


def _statement(line: str) -> Statements:
    prefix = _PREFIX.match(line)
    rule = parse_rule(line[prefix.end() :] if prefix else line)
    kind = RecallQuery if prefix and prefix["recall"] else PrecisionQuery
    return {kind(rule.head, rule): level_key(prefix["level"] if prefix else "always")}


def _comment(row: RuleRow, kind: type[RuleQuery], question: str) -> str:
    sources = {answer.source for answer in row.answers if answer.kind == kind.kind and answer.low is not None}
    origin = "estimated" if not sources else "simulated" if "synthetic" in sources else "answered"
    return plain(f"# {question} ({origin})")
