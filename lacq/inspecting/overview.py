"""What a workspace holds."""

from collections import Counter
from dataclasses import dataclass

from lacq.asking.journal import in_force
from lacq.inspecting.plurals import likely_plurals
from lacq.storage.stored_features import load_features
from lacq.storage.workspace import Workspace


@dataclass(frozen=True)
class ClassStatus:
    """`twins` are known names, such as a plural, whose objects count against this class until they are merged."""

    name: str
    examples: int  # given or drawn; on a user's own data, every object that bears the name is one too
    answers: int
    twins: tuple[str, ...]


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


def status(workspace: Workspace) -> Status:
    store, features = workspace.store, load_features(workspace)
    counts, known = store.counts(), workspace.known()
    answers = Counter(answer.target for answer in in_force(store.answers()))
    classes = tuple(
        ClassStatus(lesson.name, len(lesson.examples), answers[lesson.name], tuple(likely_plurals(lesson.name, known)))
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
