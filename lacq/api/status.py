"""What a workspace holds."""

import logging
from collections import Counter
from dataclasses import dataclass

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from lacq.api.plurals import likely_plurals
from lacq.core.estimates import LabelEstimate
from lacq.session.answer_log import in_force
from lacq.training.trainer import Course
from lacq.workspace.features import load_features
from lacq.workspace.workspace import Workspace


@dataclass(frozen=True)
class ClassStatus:
    """`twins` are known names, such as a plural, whose objects count against this class until they are merged."""

    name: str
    examples: int  # given or drawn; on a user's own data, every object that bears the name is one too
    answers: int
    twins: tuple[str, ...]
    labelled: int | None  # None for a class that is only prepared, or is being trained
    estimate: LabelEstimate | None


@dataclass(frozen=True)
class Status:
    workspace: str
    store: str
    images: int
    objects: int
    relations: int
    features: int  # objects that have them
    simulation: bool  # whether names are withheld
    known: int
    classes: tuple[ClassStatus, ...]


def status(workspace: Workspace, *, progress: Progress = silent) -> Status:
    """Labels that an answer or an ingest has outdated are trained first."""
    estimates = _estimates(Course(workspace, progress=progress))
    store, features = workspace.store, load_features(workspace)
    counts, known = store.counts(), workspace.known()
    answers = Counter(answer.target for answer in in_force(store.answers()))
    classes = tuple(
        ClassStatus(
            name=lesson.name,
            examples=len(lesson.examples),
            answers=answers[lesson.name],
            twins=tuple(likely_plurals(lesson.name, known)),
            labelled=estimates[lesson.name].labelled if lesson.name in estimates else None,
            estimate=estimates.get(lesson.name),
        )
        for lesson in store.lessons()
    )
    return Status(
        workspace=str(workspace.path),
        store=workspace.manifest.store,
        images=counts.images,
        objects=counts.objects,
        relations=counts.relations,
        features=0 if features is None else len(features.ids),
        simulation=store.known() is not None,
        known=len(known),
        classes=classes,
    )


def _estimates(course: Course) -> dict[str, LabelEstimate]:
    try:
        return course.estimates() if course.lessons() else {}
    except InputError as error:  # the rest of the status may be what explains it
        logging.getLogger("lacq").info("The labels cannot be brought up to date: %s", error)
        return {}
