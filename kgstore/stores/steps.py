"""The steps that `Store`'s transactions are made of."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from kgstore.errors import StoreError
from kgstore.records import Answer, ClassSpec, Moves, RuleRecord
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind
from kgstore.stores import queries
from kgstore.stores.database import Run

_ANSWERS_PER_QUERY = 5000


def lock_workspace(run: Run) -> None:
    ((has_moved,),) = run(queries.LOCK)
    if has_moved:
        raise StoreError("this workspace has moved to another store; start the command again")


def read_answers(run: Run, after: int = 0) -> list[Answer]:
    return [
        replace(Answer(target, kind, tuple(subject), *rest), replaces=tuple(replaces or ()))
        for target, kind, subject, *rest, replaces in run(queries.ANSWERS, after=after)
    ]


def fields_of(answer: Answer) -> dict[str, object]:
    lists = {"subject": list(answer.subject), "replaces": list(answer.replaces)}
    return vars(answer) | lists | {"who": answer.by, "moment": answer.at}


def question_and_respondent(answer: Answer) -> tuple[object, ...]:
    return answer.target, answer.kind, answer.subject, answer.by, answer.source


def read_class_specs(run: Run) -> list[ClassSpec]:
    return [msgspec.json.decode(text, type=ClassSpec) for (text,) in run(queries.CLASS_SPECS)]


def put_class_specs(run: Run, specs: Sequence[ClassSpec]) -> None:
    were_simulated = {spec.name for spec in read_class_specs(run) if spec.simulated}
    add_classes(run, (spec.name for spec in specs))
    for spec in specs:
        run(queries.PUT_CLASS_SPEC, name=spec.name, lesson=as_json(spec), simulated=spec.simulated)
        if spec.name in were_simulated and not spec.simulated:
            run(queries.WITHDRAW_SYNTHETIC, name=spec.name)
            run(queries.RETIRE_RULES, name=spec.name)


def follow_moves(run: Run, moves: Moves) -> None:
    def moved(ids: Sequence[str]) -> tuple[str, ...] | None:
        new = tuple(filter(None, (moves.get(each, each) for each in ids)))
        return new if len(new) == len(ids) else None

    for spec in read_class_specs(run):
        if (examples := tuple(filter(None, map(moved, spec.examples)))) != spec.examples:
            put_class_specs(run, [replace(spec, examples=examples)])
    for number, subject in run(queries.OBJECT_ANSWERS):
        if (new := moved(subject)) is None:
            run(queries.WITHDRAW, number=number)
        elif new != tuple(subject):
            run(queries.SET_SUBJECT, number=number, subject=list(new))


def unpublish(run: Run, name: str) -> None:
    for _, arity in run(queries.FINGERPRINT, name=name):
        run(queries.UNRANK_RULES, name=name)
        run(queries.DELETE_RESEMBLES, name=name)
        if arity:
            run(queries.DELETE_LABELS[arity], name=name)


def forget(run: Run, name: str) -> None:
    unpublish(run, name)
    for query in (queries.WITHDRAW_ALL, queries.RETIRE_RULES, queries.DELETE_RULES, queries.FORGET_CLASS_SPEC):
        run(query, name=name)


def add_classes(run: Run, names: Iterable[str]) -> None:
    if distinct := sorted(set(names)):
        run(queries.ADD_CLASSES, names=distinct)


def rule_record(row: Sequence[Any]) -> RuleRecord:
    return RuleRecord(parse_rule(row[0]), *row[1:])


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def append_answers(
    run: Run, workspace: str, answers: Sequence[Answer], keys: list[str], rules: Mapping[int, RuleRecord]
) -> int:
    """Number the answers, and link each to its rule or else to its class. Returns the last number."""
    last = int(run(queries.TAKE_NUMBERS, count=len(answers))[0][0])
    rows = [
        fields_of(answer) | {"key": key, "number": number}
        for number, (answer, key) in enumerate(zip(answers, keys, strict=True), start=last - len(answers) + 1)
    ]
    for start in range(0, len(rows), _ANSWERS_PER_QUERY):
        run(queries.ADD_ANSWERS, rows=rows[start : start + _ANSWERS_PER_QUERY])
    by_class = defaultdict(list)
    for answer, key in zip(answers, keys, strict=True):
        if rule := rules.get(answer.number):
            run(queries.LINK_ANSWER_TO_RULE, key=key, rule=put_rule(run, workspace, rule, rank=None))
            if answer.withdrawn:
                run(queries.RETIRE_RULES, name=rule.rule.head)
        else:
            by_class[answer.target].append(key)
    add_classes(run, by_class)
    for name, own in by_class.items():
        run(queries.LINK_ANSWERS_TO_CLASS, keys=own, name=name)
    return last


def put_rule(run: Run, workspace: str, record: RuleRecord, rank: int | None) -> str:
    text, head, used = str(record.rule), record.rule.head, record.rule.names(Kind.CLASS)
    key = f"{workspace}:{hashlib.sha256(text.encode()).hexdigest()[:32]}"
    add_classes(run, [head, *used])
    precision = None if record.precision is None else float(record.precision)
    facts = {"question": record.question, "coverage": int(record.coverage), "precision": precision, "rank": rank}
    caption = ", ".join(map(str, record.rule.body))  # Browser has room for few words
    run(queries.PUT_RULE, rule=key, title=caption, text=text, name=head, **facts)
    run(queries.LINK_DEFINES, rule=key, name=head)
    for name in used:
        run(queries.LINK_USES, rule=key, name=name)
    if relations := record.rule.names(Kind.RELATION):  # only a learned one has a node
        run(queries.LINK_USES_RELATIONS, rule=key, names=list(relations))
    return key
