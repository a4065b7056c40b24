"""The answers in force, and taking one back."""

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.records import Answer
from lacq.course import Course
from lacq.journal import in_force
from lacq.workspace import Workspace


def list_answers(workspace: Workspace, *classes: str) -> list[Answer]:
    """The answers in force about these classes, or about all, oldest first."""
    names = {lesson.name for lesson in Course(workspace).lessons(classes)}
    return [answer for answer in in_force(workspace.store.answers()) if answer.target in names]


def undo(workspace: Workspace, *classes: str, by: str | None = None, progress: Progress = silent) -> Answer:
    """Withdraw the last answer, or the last from one respondent, and bring the labels in line."""
    answers = [answer for answer in list_answers(workspace, *classes) if by in (None, answer.by)]
    if not answers:
        raise InputError("there is no answer to withdraw")
    workspace.store.withdraw(answers[-1].number)
    Course(workspace, progress=progress).results()
    return answers[-1]
