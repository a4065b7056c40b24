"""The trained model as a folder of safetensors and JSON, which needs no store.

`model.json` describes the whole, and the subfolders 0, 1, ... hold each cohort's classifier.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.writers.destinations import Member, check_destination, write_folder
from lacq.core.conflicts import Entrant
from lacq.core.strategies import load_classifier
from lacq.core.strategy import Predictor
from lacq.training.executor import Executor
from lacq.training.plan import Step, Syllabus
from lacq.training.results import Result
from lacq.training.scope import View
from lacq.training.trainer import Course
from lacq.workspace.destinations import outside
from lacq.workspace.embedding.provenance import recipe_of
from lacq.workspace.embedding.recipe import Recipe
from lacq.workspace.features import load_features
from lacq.workspace.synonyms import load_synonyms
from lacq.workspace.versioned import read_versioned
from lacq.workspace.workspace import Location, Workspace

FORMAT = 2
DESCRIPTION = "model.json"


class SavedCohort(msgspec.Struct, frozen=True):
    """One cohort. It builds on those of `field` that have a lower order, and competes with the whole of it."""

    view: View
    entrants: tuple[Entrant, ...]
    field: tuple[int, ...]  # the numbers of cohorts
    is_stand_in: bool  # fitted only for later ones to build on


class Description(msgspec.Struct, frozen=True):
    format: int
    classes: tuple[str, ...]
    cohorts: tuple[SavedCohort, ...]  # in the order of teaching
    dimensions: int | None  # of the features that it was trained on
    embedding: Recipe | None  # where lacq made those features
    synonyms: dict[str, str]


@dataclass(frozen=True)
class SavedModel:
    """A description, and the folder of each cohort's classifier."""

    description: Description
    folders: tuple[Path, ...]

    @classmethod
    def of(cls, course: Course, names: Sequence[str]) -> "SavedModel":
        """The up-to-date model of some classes, or of all, where it lies in the workspace."""
        lessons = course.lessons(names)
        classes = tuple(lesson.name for lesson in lessons if lesson.arity == 1)
        if names and len(classes) < len(lessons):
            raise InputError("a saved model labels boxes, not relations; name only classes")
        if not classes:
            raise InputError("no class has been learned yet; `lacq learn-class` teaches one")
        course.results()
        features, syllabus = load_features(course.workspace), Syllabus(course.workspace)
        last = max(lesson.order for lesson in course.lessons() if lesson.arity == 1)
        steps = [step for step in syllabus.steps() if step.order <= last]  # each is a rival, or is built on
        description = Description(
            format=FORMAT,
            classes=classes,
            cohorts=_stages(syllabus, steps),
            dimensions=None if features is None else features.vectors.shape[1],
            embedding=recipe_of(course.workspace, features),
            synonyms=load_synonyms(course.workspace),
        )
        return cls(description, tuple(Result.kept(course.workspace, step.fingerprint).model for step in steps))

    @classmethod
    def at(cls, folder: Path) -> "SavedModel":
        path = folder / DESCRIPTION
        if not path.is_file():
            raise InputError(f"there is no model in {folder}; `lacq export --format model -o DIR` saves one")
        description = read_versioned(path, Description, FORMAT)
        return cls(description, tuple(folder / str(number) for number in range(len(description.cohorts))))

    def classifiers(self) -> tuple[Predictor, ...]:
        loaded = tuple(map(load_classifier, self.folders))
        if lacking := set(self.description.classes).difference(*(classifier.classes for classifier in loaded)):
            raise InputError(f"the model is damaged: none of its classifiers knows {min(lacking)!r}")
        return loaded

    def members(self) -> Iterator[Member]:
        yield DESCRIPTION, [msgspec.json.format(msgspec.json.encode(self.description)), b"\n"]
        for number, folder in enumerate(self.folders):
            for file in sorted(folder.iterdir()):
                yield f"{number}/{file.name}", [file.read_bytes()]


def save_model(
    workspace: Workspace, *classes: str, to: Location, executor: Executor | None = None, progress: Progress = silent
) -> tuple[str, ...]:
    """Write the model of some classes, or of all, as a folder. Returns the classes that it labels."""
    folder = outside(workspace.path, to)
    check_destination(folder, is_folder=True)
    model = SavedModel.of(Course(workspace, executor=executor, progress=progress), classes)
    write_folder(folder, model.members())
    return model.description.classes


def _stages(syllabus: Syllabus, steps: Sequence[Step]) -> tuple[SavedCohort, ...]:
    numbers, published = {step: number for number, step in enumerate(steps)}, set(syllabus.step_of.values())
    return tuple(
        SavedCohort(
            view=step.basis.view,
            entrants=tuple(replace(entrant, fit=str(number)) for entrant in step.entrants),
            field=tuple(numbers[other] for other in syllabus.field(step.secret) if other in numbers),
            is_stand_in=step not in published,
        )
        for step, number in numbers.items()
    )
