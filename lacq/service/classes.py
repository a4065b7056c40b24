"""Starting, renaming and deleting classes."""

from collections.abc import Sequence

import numpy as np

from kgstore.errors import InputError
from kgstore.records import ClassSpec
from lacq.api.answers import forget as forget_class
from lacq.api.class_specs import plan_class_specs
from lacq.api.rename import rename as rename_class
from lacq.service.annotation import AnnotationService
from lacq.service.search import OBJECTS_PER_PAGE, Found, paged
from lacq.service.tickets import StaleError

Examples = Sequence[tuple[str, ...]]


def start(
    service: AnnotationService, name: str, examples: Examples, draw: int = 0, arity: int = 1, *, is_new: bool = False
) -> None:
    """Teach a class or a relation from these examples, or add them to those that it has, unless it `is_new`.

    Where none are given, a simulation draws `draw` of them, a user's own data has the objects that bear the name, and
    with image-text features the name is enough.
    """
    if any(len(ids) != arity for ids in examples):
        raise InputError("an example of a class is one object, and one of a relation is two")
    with service.lease, service.registering:
        before = next((spec for spec in service.trainer.class_specs() if spec.name == name), None)
        is_repeat = before and (draw or set(before.examples) == set(examples)) and not service.answers(name)
        if before and is_new and not is_repeat:
            raise StaleError(f"{name!r} is taught already")
        if examples or not before:
            with service.trainer.trying(_planned(service, name, before, examples, draw, arity)):
                pass


def examples_of(service: AnnotationService, name: str, page: int = 0) -> Found:
    """Those that were picked, and on a user's own data the annotations that bear the name."""
    with service.class_state(name) as state:
        group = state.group
        rows, builder = group.targets[group.names.index(name)].examples, service.picture_builder()
    page, pages, shown = paged(rows, page, OBJECTS_PER_PAGE)
    return Found(len(rows), page, pages, builder.pictures(group.items.objects[shown], group.items.arity))


def rename(service: AnnotationService, name: str, to: str) -> None:
    with service.lease, service.registering, service.training:
        taught = {spec.name for spec in service.trainer.class_specs()}
        if to in taught and (name == to or name not in taught):
            return
        service.trainer.class_specs([name])
        if to in taught:
            raise InputError(f"{to!r} is taught already; `lacq rename --merge` joins two classes")
        rename_class(service.workspace, name, to, executor=service.executor, progress=service.report)


def forget(service: AnnotationService, name: str) -> None:
    with service.lease, service.registering, service.training:
        if any(spec.name == name for spec in service.trainer.class_specs()):
            forget_class(service.workspace, name, executor=service.executor, progress=service.report)


def _planned(
    service: AnnotationService, name: str, before: ClassSpec | None, examples: Examples, draw: int, arity: int
) -> list[ClassSpec]:
    workspace, snapshot = service.workspace, service.workspace.snapshot()
    if examples:
        kept = np.array(before.examples if before else (), dtype=object)
        is_left = snapshot.nameless.rows_of(kept.ravel().tolist()).reshape(kept.shape) >= 0
        given = [*(tuple(ids) for ids, left in zip(kept, is_left, strict=True) if left.all()), *examples]
        ids = given if arity == 2 else [own[0] for own in given]
        return plan_class_specs(workspace, [name], examples=ids, arity=arity)
    names = snapshot.names if arity == 1 else snapshot.nameless.relations
    if name in names and (draw or workspace.store.known() is None):
        return plan_class_specs(workspace, [name], examples=draw or None, arity=arity)
    if arity == 1 and service.text_search.recipe():
        return plan_class_specs(workspace, [name], examples=list[str](), arity=arity)
    raise InputError(f"pick at least one example of {name!r}")  # the usual "did you mean" would offer withheld names
