"""Giving a class, or a learned relation, another name."""

from kgstore.errors import InputError, did_you_mean
from kgstore.progress import Progress, silent
from lacq.core.class_names import check_name, check_spelling
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.ingest import ingest
from lacq.workspace.renaming import carry_over
from lacq.workspace.synonyms import load_synonyms
from lacq.workspace.workspace import Workspace


def rename(
    workspace: Workspace,
    old: str,
    new: str,
    *,
    merge: bool = False,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> None:
    """Rename a class in its annotations, examples, answers and rules. Only with `merge` may `new` be a class already.

    Later ingests give the new name to objects that are annotated with the old one.
    """
    trainer = Trainer(workspace, executor=executor, progress=progress)
    snapshot, synonyms = workspace.snapshot(), load_synonyms(workspace)
    answered = {answer.target for answer in workspace.store.answers() if not answer.withdrawn}
    arities = dict.fromkeys([*workspace.known(), *answered], 1) | {
        each.name: each.arity for each in trainer.class_specs()
    }
    if old not in arities:
        raise InputError(f"there is no class {old!r}{did_you_mean(old, arities)}")
    if old == new:
        raise InputError(f"{old!r} has that name already")
    arity = arities[old]
    in_data = snapshot.names if arity == 1 else snapshot.nameless.relations
    if arities.get(new, arity) != arity:
        raise InputError(f"one of {old!r} and {new!r} is a class and the other a relation")
    if new not in arities and new not in in_data:
        check_name(new, {name: first for name, first in synonyms.items() if first != old and arity == 1})
        check_spelling(new, arities.keys() - {old})
    elif not merge:
        raise InputError(f"{new!r} exists already; --merge joins the two for good")
    if arity == 2 and old in in_data:
        raise InputError(f"the data has edges named {old!r}, and an annotated relation cannot be renamed")
    if arity == 1 and (old in in_data or old in synonyms.values()):
        ingest(workspace, None, synonyms={old: new}, progress=progress)
    else:
        carry_over(workspace, {old: new}, arity)
    trainer.train_and_publish()
