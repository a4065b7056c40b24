"""Listing a class's rules, and counting what any rule covers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kgstore.errors import RuleError, did_you_mean
from kgstore.graph import Graph
from kgstore.records import Answer, ClassSpec
from kgstore.rules import english
from kgstore.rules.cypher import rule_as_cypher
from kgstore.rules.geometry import BOX_PREDICATES
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind, Rule
from lacq.core.looks import everyday_looks
from lacq.questions import query_of
from lacq.questions.rules import PrecisionQuery, RuleQuery
from lacq.session.answer_log import aggregate_answers, in_force
from lacq.training.class_fit import ClassFit
from lacq.training.coverage import count_coverage, rules_in_force, withheld_in
from lacq.training.dependencies import uses
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.embedding.text import text_model_of
from lacq.workspace.workspace import Workspace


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

    def answered(self, kind: type[RuleQuery]) -> float | None:
        """The middle of what was answered to this kind of question, if anything was."""
        said = aggregate_answers(answer for answer in self.answers if answer.kind == kind.kind)
        return (said[0].low + said[0].high) / 2 if said else None

    @property
    def best_precision(self) -> float | None:
        """As answered, or else as estimated."""
        answered = self.answered(PrecisionQuery)
        return self.precision if answered is None else answered


@dataclass(frozen=True)
class RuleCheck:
    """A rule in all its forms. `absent` explains each word of its body that the data lacks."""

    rule: str
    question: str
    cypher: str
    coverage: int
    absent: tuple[str, ...]


def list_rules(workspace: Workspace, *classes: str, executor: Executor | None = None) -> list[RuleRow]:
    """The rules that were asked about, and the best of the others. Each class's most precise come first."""
    fits = Trainer(workspace, executor=executor).train_and_publish(classes)
    return rule_rows(workspace, fits, classes or list(fits))


def rule_rows(workspace: Workspace, fits: Mapping[str, ClassFit], names: Sequence[str]) -> list[RuleRow]:
    """`list_rules` for a caller that has the fits of all classes."""
    order = {name: place for place, name in enumerate(dict.fromkeys(names))}
    answers: dict[Rule, list[Answer]] = defaultdict(list)
    for answer in in_force(workspace.store.answers()):
        if isinstance(query := query_of(answer), RuleQuery):
            answers[query.rule].append(answer)
    specs = {name: fit.spec for name, fit in fits.items()}
    rows = [
        RuleRow(
            str(r.rule),
            r.rule.head,
            r.question,
            r.coverage,
            r.precision,
            tuple(answers[r.rule]),
            _uses(r.rule, specs),
        )
        for r in rules_in_force(workspace, fits)
        if r.rule.head in order
    ]
    return sorted(rows, key=lambda row: (order[row.target], -(row.precision or 0), row.rule))


def check_rule(workspace: Workspace, rule: str | Rule) -> RuleCheck:
    """Count what a rule covers, with Cypher. Any head will do; a body that names a withheld class is refused.

    A learned class or relation stands for its labels, and never for a withheld name.
    """
    rule = parse_rule(rule) if isinstance(rule, str) else rule
    snapshot, trainer = workspace.snapshot(), Trainer(workspace)
    learned = {spec.name: spec for spec in trainer.class_specs() if uses(rule, spec)}
    fits = trainer.train_and_publish() if learned else {}
    shown = (*workspace.known(), *(name for name in learned if learned[name].arity == 1))
    if withheld := withheld_in(rule, workspace, shown):
        raise RuleError(f"{withheld[0]!r} is withheld in this simulation, so a rule's body may not mention it")
    vocabularies = {
        Kind.CLASS: ("known class", shown),
        Kind.RELATION: ("relation", (*snapshot.nameless.relations, *learned)),
        Kind.ATTRIBUTE: ("attribute", snapshot.nameless.attributes),
        Kind.LOOK: ("look", everyday_looks().phrases),
    }
    absent = tuple(
        f"there is no {noun} {name!r}{did_you_mean(name, words)}"
        for kind, (noun, words) in vocabularies.items()
        for name in rule.names(kind)
        if name not in words
    )
    cypher = rule_as_cypher(rule, workspace.manifest.id, learned, [name for name in learned if learned[name].simulated])
    coverage = count_coverage(rule, workspace, fits)
    if not coverage:
        absent += _unmeasured(rule, snapshot.nameless)
        if rule.names(Kind.LOOK) and not text_model_of(workspace):
            absent += ("seems_to needs the features of an image-text model; `lacq embed` makes them",)
    return RuleCheck(str(rule), english.precision_question(rule), cypher, coverage, absent)


def _unmeasured(rule: Rule, graph: Graph) -> tuple[str, ...]:
    """What the data lacks that the rule's box predicates may need."""
    if not any(BOX_PREDICATES[name].test for name in rule.names_read(Kind.BOX)):
        return ()
    if np.isnan(graph.boxes).all():
        return ("the data has no boxes",)
    if np.isnan(graph.image_sizes).all():
        return ("the data gives no image sizes, so no box is small, large, high or low in its picture",)
    return ()


def _uses(rule: Rule, specs: dict[str, ClassSpec]) -> tuple[str, ...]:
    """A class that came later is no dependency: the rule then speaks of the annotations with that name."""
    order = specs[rule.head].order
    return tuple(name for name, spec in specs.items() if spec.order < order and uses(rule, spec))
