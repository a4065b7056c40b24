"""What a page starts from, and starting a class on it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kgstore.errors import InputError
from lacq.api.class_specs import plan_class_specs
from lacq.api.learn import kinds_for
from lacq.questions import MIXES
from lacq.service.annotation import AnnotationService
from lacq.service.downloads import formats_for
from lacq.session.answer_log import in_force
from lacq.workspace.embedding.text import text_model_of
from lacq.workspace.features import features_version
from lacq.workspace.workspace import Workspace

_SUGGESTIONS = 8


@dataclass(frozen=True)
class Taught:
    name: str
    arity: int
    answers: int


@dataclass(frozen=True)
class Overview:
    images: int
    photographs: int
    objects: int
    unnamed: int
    has_boxes: bool
    has_features: bool
    is_simulation: bool
    classes: list[Taught]
    questions: list[str]  # the values of `--questions` that this data allows
    formats: list[str]
    suggestions: list[str]  # the commonest known names, to search by


def overview(service: AnnotationService) -> Overview:
    workspace = service.workspace
    with service.lease:
        picture_builder, store = service.picture_builder(), workspace.store
        graph = picture_builder.graph
        answers = Counter(answer.target for answer in in_force(store.answers()) if answer.low is not None)
        commonest = np.argsort(-np.diff(graph.members.indptr), kind="stable")[:_SUGGESTIONS]
        return Overview(
            images=len(graph.image_ids),
            photographs=int(picture_builder.image_source.likely.sum()),
            objects=len(graph),
            unnamed=int((picture_builder.name_of < 0).sum()),
            has_boxes=bool(picture_builder.boxed.any()),
            has_features=bool(features_version(workspace)),
            is_simulation=store.known() is not None,
            classes=[Taught(spec.name, spec.arity, answers[spec.name]) for spec in store.class_specs()],
            questions=[mix for mix in MIXES if _can_ask(workspace, mix)],
            formats=list(formats_for(workspace)),
            suggestions=[graph.classes[index] for index in commonest],
        )


def start(
    service: AnnotationService, name: str, examples: Sequence[tuple[str, ...]], draw: int = 0, arity: int = 1
) -> None:
    """Teach a class or a relation from these examples, or add them to those that it has.

    Where none are given, a simulation draws `draw` of them, and a user's own data has the objects that bear the name.
    """
    if any(len(ids) != arity for ids in examples):
        raise InputError("an example of a class is one object, and one of a relation is two")
    workspace = service.workspace
    with service.lease, service.registering:
        before = [spec.examples for spec in workspace.store.class_specs() if spec.name == name]
        if before and not examples:
            return
        snapshot = workspace.snapshot()
        names = snapshot.names if arity == 1 else snapshot.nameless.relations
        if examples:
            kept = np.array(before[0] if before else (), dtype=object)
            is_left = snapshot.nameless.rows_of(kept.ravel().tolist()).reshape(kept.shape) >= 0
            given = [*(tuple(ids) for ids, left in zip(kept, is_left, strict=True) if left.all()), *examples]
            specs = plan_class_specs(
                workspace, [name], examples=given if arity == 2 else [ids[0] for ids in given], arity=arity
            )
        elif name not in names and arity == 1 and text_model_of(workspace):
            specs = plan_class_specs(workspace, [name], arity=arity)
        elif name in names and (draw or workspace.store.known() is None):
            specs = plan_class_specs(workspace, [name], examples=draw or None, arity=arity)
        else:  # said here, since the usual "did you mean" would offer withheld names
            raise InputError(f"pick at least one example of {name!r}")
        workspace.store.put_class_specs(specs)


def _can_ask(workspace: Workspace, mix: str) -> bool:
    try:
        return bool(kinds_for(workspace, mix))
    except InputError:
        return False
