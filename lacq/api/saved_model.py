"""The trained model as a folder of safetensors and JSON, which needs no store.

`model.json` describes the whole, and the subfolders 0, 1, ... hold each stage's classifier.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import msgspec

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.writers.destinations import Member, check_destination, write_folder
from lacq.core.strategies import load_classifier
from lacq.core.strategy import Predictor
from lacq.training.cascade import Stage
from lacq.training.executor import Executor
from lacq.training.fit_folder import FitFolder
from lacq.training.plan import FitPlan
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


class Description(msgspec.Struct, frozen=True, rename={"stages": "cohorts"}):
    format: int
    classes: tuple[str, ...]
    stages: tuple[Stage, ...]  # in the order of teaching
    dimensions: int | None  # of the features that it was trained on
    embedding: Recipe | None  # where lacq made those features
    synonyms: dict[str, str]
    relations: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return *self.classes, *self.relations


@dataclass(frozen=True)
class SavedModel:
    """A description, and the folder of each stage's classifier."""

    description: Description
    folders: tuple[Path, ...]

    @classmethod
    def trained(cls, trainer: Trainer, names: Sequence[str]) -> "SavedModel":
        """Train what is due, and give the model of some classes, or of all, where it lies in the workspace."""
        specs = trainer.class_specs(names)
        classes, relations = (tuple(spec.name for spec in specs if spec.arity == arity) for arity in (1, 2))
        if not specs:
            raise InputError("no class has been learned yet; `lacq learn-class` teaches one")
        features, plan = load_features(trainer.workspace), FitPlan(trainer.workspace)
        trainer.train_and_publish(plan=plan)
        last = max(spec.order for spec in plan.specs if spec.name in relations or (classes and spec.arity == 1))
        steps = [step for step in plan.steps if step.order <= last]  # each is a rival, or is built on
        description = Description(
            format=FORMAT,
            classes=classes,
            stages=tuple(map(_numbered, count(), plan.stages(steps))),
            dimensions=None if features is None else features.vectors.shape[1],
            embedding=recipe_of(trainer.workspace, features),
            synonyms=load_synonyms(trainer.workspace),
            relations=relations,
        )
        return cls(description, tuple(FitFolder.of(trainer.workspace, step.fingerprint).model for step in steps))

    @classmethod
    def at(cls, folder: Path) -> "SavedModel":
        path = folder / DESCRIPTION
        if not path.is_file():
            raise InputError(f"there is no model in {folder}; `lacq export --format model -o DIR` saves one")
        description = read_versioned(path, Description, FORMAT)
        return cls(description, tuple(folder / str(number) for number in range(len(description.stages))))

    def classifiers(self) -> tuple[Predictor, ...]:
        loaded = tuple(map(load_classifier, self.folders))
        if lacking := set(self.description.names).difference(*(classifier.classes for classifier in loaded)):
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
    """Write the model of some classes or relations, or of all, as a folder. Returns the names that it labels."""
    folder = outside(workspace.path, to)
    check_destination(folder, is_folder=True)
    model = SavedModel.trained(Trainer(workspace, executor=executor, progress=progress), classes)
    write_folder(folder, model.members())
    return model.description.names


def _numbered(number: int, stage: Stage) -> Stage:
    """A saved fit goes by its subfolder, so that equal models give equal files."""
    return msgspec.structs.replace(
        stage, competitors=tuple(replace(each, fit=str(number)) for each in stage.competitors)
    )
