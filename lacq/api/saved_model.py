"""The trained model as a folder of safetensors and JSON, which needs no store.

`model.json` describes the whole, and the subfolders 0, 1, ... hold each group's classifier.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.writers.destinations import Member, check_destination, write_folder
from lacq.core.conflicts import Competitor
from lacq.core.strategies import load_classifier
from lacq.core.strategy import Predictor
from lacq.training.executor import Executor
from lacq.training.plan import FitPlan, Step
from lacq.training.results import Result
from lacq.training.scope import Scope
from lacq.training.trainer import Trainer
from lacq.workspace.destinations import outside
from lacq.workspace.embedding.provenance import recipe_of
from lacq.workspace.embedding.recipe import Recipe
from lacq.workspace.features import load_features
from lacq.workspace.synonyms import load_synonyms
from lacq.workspace.versioned import read_versioned
from lacq.workspace.workspace import Location, Workspace

FORMAT = 2
DESCRIPTION = "model.json"


class SavedGroup(msgspec.Struct, frozen=True, rename={"scope": "view", "competitors": "entrants"}):
    """One group. It builds on those of `field` that have a lower order, and competes with the whole of it."""

    scope: Scope
    competitors: tuple[Competitor, ...]
    field: tuple[int, ...]  # the numbers of groups
    is_stand_in: bool  # fitted only for later ones to build on


class Description(msgspec.Struct, frozen=True, rename={"groups": "cohorts"}):
    format: int
    classes: tuple[str, ...]
    groups: tuple[SavedGroup, ...]  # in the order of teaching
    dimensions: int | None  # of the features that it was trained on
    embedding: Recipe | None  # where lacq made those features
    synonyms: dict[str, str]


@dataclass(frozen=True)
class SavedModel:
    """A description, and the folder of each group's classifier."""

    description: Description
    folders: tuple[Path, ...]

    @classmethod
    def of(cls, trainer: Trainer, names: Sequence[str]) -> "SavedModel":
        """The up-to-date model of some classes, or of all, where it lies in the workspace."""
        specs = trainer.class_specs(names)
        classes = tuple(spec.name for spec in specs if spec.arity == 1)
        if names and len(classes) < len(specs):
            raise InputError("a saved model labels boxes, not relations; name only classes")
        if not classes:
            raise InputError("no class has been learned yet; `lacq learn-class` teaches one")
        trainer.results()
        features, plan = load_features(trainer.workspace), FitPlan(trainer.workspace)
        last = max(spec.order for spec in trainer.class_specs() if spec.arity == 1)
        steps = [step for step in plan.steps() if step.order <= last]  # each is a rival, or is built on
        description = Description(
            format=FORMAT,
            classes=classes,
            groups=_stages(plan, steps),
            dimensions=None if features is None else features.vectors.shape[1],
            embedding=recipe_of(trainer.workspace, features),
            synonyms=load_synonyms(trainer.workspace),
        )
        return cls(description, tuple(Result.kept(trainer.workspace, step.fingerprint).model for step in steps))

    @classmethod
    def at(cls, folder: Path) -> "SavedModel":
        path = folder / DESCRIPTION
        if not path.is_file():
            raise InputError(f"there is no model in {folder}; `lacq export --format model -o DIR` saves one")
        description = read_versioned(path, Description, FORMAT)
        return cls(description, tuple(folder / str(number) for number in range(len(description.groups))))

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
    model = SavedModel.of(Trainer(workspace, executor=executor, progress=progress), classes)
    write_folder(folder, model.members())
    return model.description.classes


def _stages(plan: FitPlan, steps: Sequence[Step]) -> tuple[SavedGroup, ...]:
    numbers, published = {step: number for number, step in enumerate(steps)}, set(plan.step_of.values())
    return tuple(
        SavedGroup(
            scope=step.inputs.scope,
            competitors=tuple(replace(competitor, fit=str(number)) for competitor in step.competitors),
            field=tuple(numbers[other] for other in plan.field(step.secret) if other in numbers),
            is_stand_in=step not in published,
        )
        for step, number in numbers.items()
    )
