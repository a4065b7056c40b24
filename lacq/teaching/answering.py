"""The answers in force, and taking back one of them or a whole lesson."""

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.records import Answer
from lacq.asking.journal import in_force
from lacq.fitting.course import Course
from lacq.fitting.executor import Executor
from lacq.lifelong.dependencies import mentions
from lacq.questions import query_of
from lacq.questions.similarity import SimilarityQuery
from lacq.storage.spot_checks import spot_check_file
from lacq.storage.workspace import Workspace


def list_answers(workspace: Workspace, *classes: str) -> list[Answer]:
    """The answers in force about these classes, or about all, oldest first."""
    names = {lesson.name for lesson in Course(workspace).lessons(classes)}
    return [answer for answer in in_force(workspace.store.answers()) if answer.target in names]


def undo(
    workspace: Workspace,
    *classes: str,
    by: str | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Answer:
    """Withdraw the last answer, or the last from one respondent, and bring the labels in line."""
    answers = [answer for answer in list_answers(workspace, *classes) if by in (None, answer.by)]
    if not answers:
        raise InputError("there is no answer to withdraw")
    workspace.store.withdraw(answers[-1].number)
    Course(workspace, executor=executor, progress=progress).results()
    return answers[-1]


def forget(
    workspace: Workspace, name: str, *, executor: Executor | None = None, progress: Progress = silent
) -> list[Answer]:
    """Remove a learned class or relation with its rules, labels and spot check. Returns its withdrawn answers."""
    course = Course(workspace, executor=executor, progress=progress)
    (lesson,) = course.lessons([name])
    later = {other.name for other in course.lessons() if other.order > lesson.order}
    answers = list_answers(workspace)
    for answer in answers:
        is_compared = answer.kind == SimilarityQuery.kind and name in answer.subject
        if answer.target in later and answer.low is not None and (is_compared or mentions(query_of(answer), lesson)):
            raise InputError(
                f"an answer about {answer.target!r} mentions {name!r}; undo that answer, or forget that class first"
            )
    spot_check_file(workspace, name).unlink(missing_ok=True)
    course.forget(name)
    course.results()
    return [answer for answer in answers if answer.target == name]
