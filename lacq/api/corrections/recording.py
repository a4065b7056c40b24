"""Recording corrections as answers to object questions, all in one commit."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from kgstore.errors import InputError, did_you_mean
from kgstore.records import Answer
from lacq.api.corrections.edits import Edits
from lacq.core.items import item_rows
from lacq.core.labels import TIE
from lacq.questions.objects import NO, YES, ObjectQuery
from lacq.session.answer_log import aggregate_answers, in_force
from lacq.session.exclusive_answers import Rivals, with_implied
from lacq.session.steps import with_replaced
from lacq.training.trainer import Trainer
from lacq.workspace.workspace import Workspace


@dataclass(frozen=True)
class CorrectionReport:
    yes: int  # new answers
    no: int
    repeated: int  # in force already, under the same name
    outvoted: int  # that others' answers cancel or outweigh
    left_out: Mapping[str, int]  # changes that no answer can hold, by reason
    labelled: Mapping[str, int]  # by each taught class that was corrected, afterwards
    dry_run: bool


def arities(workspace: Workspace) -> dict[str, int]:
    """What can be corrected: the annotated classes that are not withheld, and whatever is being taught."""
    return dict.fromkeys(workspace.known(), 1) | {each.name: each.arity for each in workspace.store.class_specs()}


def record(trainer: Trainer, edits: Edits, by: str, *, dry_run: bool) -> CorrectionReport:
    store, specs = trainer.workspace.store, trainer.class_specs()
    _check_subjects(trainer.workspace, edits)
    _check_rivals(edits, Rivals(specs))
    earlier = [answer for answer in in_force(store.answers()) if answer.kind == ObjectQuery.kind]
    own = {(a.target, a.subject): a for a in earlier if (a.by, a.source) == (by, "person")}
    at = datetime.now(UTC).isoformat(timespec="milliseconds")
    new = []
    for query, is_yes in edits.answers.items():
        choice, before = YES if is_yes else NO, own.get((query.target, query.ids))
        if before is None or before.value != choice.value:
            reply = choice.value, choice.low, choice.high
            new.append(Answer(query.target, query.kind, query.ids, query.text, *reply, by, "person", at))
    new, replaced = with_replaced(new, earlier, specs)
    if not dry_run:
        store.revise(withdraw=[answer.number for answer in replaced], add=new)
    gone = {*replaced, *(own.get((answer.target, answer.subject)) for answer in new)}
    said = aggregate_answers(with_implied([*(answer for answer in earlier if answer not in gone), *new], specs))
    shares = {aggregate.query: aggregate.low for aggregate in said}
    taught = sorted({query.target for query in edits.answers} & {spec.name for spec in specs})
    fits = trainer.train_and_publish() if edits.answers and not dry_run else {}
    return CorrectionReport(
        yes=sum(answer.value == YES.value for answer in new),
        no=sum(answer.value == NO.value for answer in new),
        repeated=len(edits.answers) - len(new),
        outvoted=sum((shares[query] > TIE) != is_yes for query, is_yes in edits.answers.items()),
        left_out=dict(+edits.left_out),
        labelled={name: fits[name].labels().labelled for name in taught if name in fits},
        dry_run=dry_run,
    )


def _check_subjects(workspace: Workspace, edits: Edits) -> None:
    graph, sizes = workspace.snapshot().nameless, arities(workspace)
    by_target = defaultdict(list)
    for query in edits.answers:
        by_target[query.target].append(query.ids)
    for name, subjects in by_target.items():
        first = ":".join(subjects[0])
        if name not in sizes:
            hint = did_you_mean(name, sizes) or f"; `lacq learn-class NAME --examples {first}, --budget 0` starts one"
            raise InputError(f"there is no class {name!r}, which {first!r} is given{hint}")
        if any(len(ids) != sizes[name] for ids in subjects):
            raise InputError(f"{name!r} is a {'class of objects' if sizes[name] == 1 else 'relation between two'}")
        rows = graph.rows_of([object_id for ids in subjects for object_id in ids]).reshape(len(subjects), -1)
        for at in np.flatnonzero(item_rows(graph, rows.astype(int)) < 0):
            kind = "an object of this workspace" if sizes[name] == 1 else "two objects of one image"
            raise InputError(f"{':'.join(subjects[at])!r} is not {kind}; `lacq objects` lists the ids")


def _check_rivals(edits: Edits, rivals: Rivals) -> None:
    chosen = defaultdict[tuple[str, ...], list[str]](list)
    for query in (query for query, is_yes in edits.answers.items() if is_yes):
        for other in chosen[query.ids]:
            if rivals(other, query.target):
                raise InputError(
                    f"{query.ids[0]!r} is given both {other!r} and {query.target!r}, which compete;"
                    " keep one, or declare them with `lacq learn-class --overlaps`"
                )
        chosen[query.ids].append(query.target)
