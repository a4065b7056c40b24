"""Carrying classes and answers over to new names. An answer is withdrawn and recorded again, never changed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kgstore.records import Answer, ClassSpec
from kgstore.rules import english
from kgstore.rules.rule import Kind, Rule
from lacq.core.query import Query
from lacq.core.text import plain
from lacq.questions import query_of
from lacq.questions.rules import RuleQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.workspace.looks import noun_comparisons
from lacq.workspace.spot_checks import spot_check_file
from lacq.workspace.workspace import Workspace

log = logging.getLogger("lacq")


def carry_over(workspace: Workspace, names: Mapping[str, str], arity: int = 1) -> None:
    """Rename classes, or relations, in one commit. Classes that get one name are merged. A repeat changes nothing."""
    if not names:
        return
    store = workspace.store
    stored = store.class_specs()
    specs = _renamed_specs(stored, names, arity)
    gone = sorted({spec.name for spec in stored} - specs.keys())
    other_kind = {spec.name for spec in stored if spec.arity != arity}
    targets = {old: new for old, new in names.items() if old not in other_kind}
    standing = [answer for answer in store.answers() if not answer.withdrawn]
    of_nouns = noun_comparisons(workspace, standing, [*workspace.known(), *names])
    queries = {a: _renamed_query(query_of(a), targets, {} if a in of_nouns else names, arity) for a in standing}
    changed = {answer: query for answer, query in queries.items() if query != query_of(answer)}
    latest = {(query, answer.by, answer.source): answer for answer, query in queries.items()}
    carried = [_about(a, query) for a, query in changed.items() if query and latest[query, a.by, a.source] == a]
    records = store.asked_rules() if changed else {}
    rules = {
        answer.number: replace(record, rule=query.rule, question=english.precision_question(query.rule))
        for answer, query in changed.items()
        if isinstance(query, RuleQuery) and (record := records.get(answer.number))
    }
    store.revise(
        withdraw=[answer.number for answer in changed],
        forget=gone,
        specs=[spec for spec in specs.values() if spec not in stored],
        add=carried,
        rules=rules,
    )
    for old in gone:
        _move_spot_check(workspace, old, names[old], is_merged=any(each.name == names[old] for each in stored))
    if carried:
        log.info(f"Answers carried over to the new names: {len(carried):,}.")
    for answer, query in changed.items():
        if query is None:
            log.info(plain(f"Withdrew the answer to {answer.text!r}, which now compares a class with itself."))
    if repeated := sum(query is not None for query in changed.values()) - len(carried):
        log.info(f"Answers that the same respondent's later answer to the same question replaces: {repeated:,}.")


def _renamed_specs(stored: Sequence[ClassSpec], names: Mapping[str, str], arity: int) -> dict[str, ClassSpec]:
    """Where classes are merged, the one that keeps its name also keeps its settings."""
    specs: dict[str, ClassSpec] = {}
    for spec in sorted(stored, key=lambda each: each.name in names and each.arity == arity):
        if spec.arity != arity:
            specs[spec.name] = spec
            continue
        name = names.get(spec.name, spec.name)
        kept = specs.get(name, replace(spec, name=name))
        overlaps = {names.get(other, other) for other in (*kept.overlaps, *spec.overlaps)} - {name}
        examples = tuple(dict.fromkeys((*kept.examples, *spec.examples)))
        specs[name] = replace(kept, examples=examples, overlaps=tuple(sorted(overlaps)))
    return specs


def _renamed_query(query: Query, targets: Mapping[str, str], names: Mapping[str, str], arity: int) -> Query | None:
    """None where the question no longer makes sense."""
    target = targets.get(query.target, query.target)
    if isinstance(query, RuleQuery):
        kind = Kind.CLASS if arity == 1 else Kind.RELATION
        body = (atom.renamed(names) if atom.kind is kind else atom for atom in query.rule.body)
        return replace(query, target=target, rule=Rule(target, tuple(body), query.rule.arity))
    if isinstance(query, SimilarityQuery) and arity == 1:
        first, second = (names.get(name, name) for name in query.subject)
        return SimilarityQuery(target, first, second) if len({target, first, second}) == 3 else None
    return replace(query, target=target)


def _about(answer: Answer, query: Query) -> Answer:
    value = next((c.value for c in query.choices if (c.low, c.high) == (answer.low, answer.high)), answer.value)
    return replace(answer, target=query.target, subject=query.subject, text=query.text, value=value)


def _move_spot_check(workspace: Workspace, old: str, new: str, *, is_merged: bool) -> None:
    if is_merged:  # its sample was drawn from only some of the merged class's labels
        spot_check_file(workspace, old).unlink(missing_ok=True)
    elif spot_check_file(workspace, old).exists():
        spot_check_file(workspace, old).replace(spot_check_file(workspace, new))
