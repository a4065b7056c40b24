"""What a workspace holds."""

import logging
from collections import Counter
from dataclasses import dataclass

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.rules.plurals import likely_plurals
from lacq.core.estimates import LabelEstimate, estimate_labels
from lacq.session.answer_log import in_force
from lacq.training.trainer import Trainer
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
    estimates = _estimates(Trainer(workspace, progress=progress))
    store, features = workspace.store, load_features(workspace)
    counts, known = store.counts(), workspace.known()
    answers = Counter(answer.target for answer in in_force(store.answers()))
    classes = tuple(
        ClassStatus(
            name=spec.name,
            examples=len(spec.examples),
            answers=answers[spec.name],
            twins=tuple(likely_plurals(spec.name, known)),
            labelled=estimates[spec.name].labelled if spec.name in estimates else None,
            estimate=estimates.get(spec.name),
        )
        for spec in store.class_specs()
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


def _estimates(trainer: Trainer) -> dict[str, LabelEstimate]:
    try:
        fits = trainer.train_started() if trainer.class_specs() else {}
    except InputError as error:  # the rest of the status may be what explains it
        logging.getLogger("lacq").info("The labels cannot be brought up to date: %s", error)
        return {}
    return {name: estimate_labels(fit.labels(), fit.deviation, offset=fit.offset) for name, fit in fits.items()}
