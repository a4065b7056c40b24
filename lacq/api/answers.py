"""The answers in force, and taking back one of them or a whole class."""

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.records import Answer
from lacq.questions import query_of
from lacq.questions.similarity import SimilarityQuery
from lacq.session.answer_log import in_force
from lacq.session.steps import last_step, take_back
from lacq.training.dependencies import mentions
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.looks import noun_comparisons
from lacq.workspace.spot_checks import spot_check_file
from lacq.workspace.workspace import Workspace


def list_answers(workspace: Workspace, *classes: str) -> list[Answer]:
    """The answers in force about these classes, or about all, oldest first."""
    answers = in_force(workspace.store.answers())
    answered = {answer.target for answer in answers}  # a correction may be about a class that is only annotated
    Trainer(workspace).class_specs([name for name in classes if name not in answered])
    return [answer for answer in answers if not classes or answer.target in classes]


def undo(
    workspace: Workspace,
    *classes: str,
    by: str | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Answer:
    """Withdraw the last answer, or the last from one respondent, and bring the labels in line."""
    last = _last_step(workspace, classes, by)[-1]
    take_back(workspace.store, [last], workspace.store.class_specs(), workspace.known())
    Trainer(workspace, executor=executor, progress=progress).train_and_publish()
    return last


def undo_batch(
    workspace: Workspace,
    *classes: str,
    by: str | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> list[Answer]:
    """Like `undo`, for all the answers that a grid, or one run of `correct`, recorded with the last."""
    batch = _last_step(workspace, classes, by)
    take_back(workspace.store, batch, workspace.store.class_specs(), workspace.known())
    Trainer(workspace, executor=executor, progress=progress).train_and_publish()
    return batch


def forget(
    workspace: Workspace, name: str, *, executor: Executor | None = None, progress: Progress = silent
) -> list[Answer]:
    """Remove a learned class or relation with its rules, labels and spot check. Returns its withdrawn answers."""
    trainer = Trainer(workspace, executor=executor, progress=progress)
    (spec,) = trainer.class_specs([name])
    later = {other.name for other in trainer.class_specs() if other.order > spec.order}
    answers = list_answers(workspace)
    of_nouns = noun_comparisons(workspace, answers, workspace.known())
    for answer in answers:
        is_compared = answer.kind == SimilarityQuery.kind and name in answer.subject and answer not in of_nouns
        if answer.target in later and answer.low is not None and (is_compared or mentions(query_of(answer), spec)):
            raise InputError(
                f"an answer about {answer.target!r} mentions {name!r}; undo that answer, or forget that class first"
            )
    spot_check_file(workspace, name).unlink(missing_ok=True)
    trainer.forget(name)
    trainer.train_and_publish()
    return [answer for answer in answers if answer.target == name]


def _last_step(workspace: Workspace, classes: tuple[str, ...], by: str | None) -> list[Answer]:
    if answers := [answer for answer in list_answers(workspace, *classes) if by in (None, answer.by)]:
        return last_step(answers, workspace.store.answers())
    raise InputError("there is no answer to withdraw")
