"""Why an object has its labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from kgstore.errors import InputError
from kgstore.graph import Graph
from kgstore.records import Answer, RuleRecord
from kgstore.rules import join
from kgstore.rules.rule import VARIABLES
from lacq.core.items import Items
from lacq.core.labels import SOURCES
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.core.strategies import load_classifier
from lacq.core.strategy import Predictor
from lacq.session.answer_log import in_force
from lacq.training.class_fit import ClassFit
from lacq.training.trainer import Trainer
from lacq.workspace.workspace import Workspace


@dataclass(frozen=True)
class Binding:
    """The object that a variable stands for. A withheld name is never shown."""

    object_id: str
    name: str | None


@dataclass(frozen=True)
class Firing:
    """A rule that covers the object, with one way of satisfying it."""

    rule: str
    question: str
    precision: float | None
    bindings: dict[str, Binding]
    answers: tuple[Answer, ...]


@dataclass(frozen=True)
class Reason:
    """One class's label. `appearance` is the share of the model's evidence that comes from how the object looks."""

    name: str
    probability: float
    source: str
    appearance: float
    rules: tuple[Firing, ...]
    answers: tuple[Answer, ...]  # about this very object


@dataclass(frozen=True)
class Explanation:
    object_id: str
    image_id: str
    classes: tuple[Reason, ...]


def explain(workspace: Workspace, object_id: str, *classes: str) -> Explanation:
    """Explain the object's probability of these classes: by default those that label it, or else the likeliest."""
    graph = workspace.snapshot().nameless
    (row,) = graph.rows_of([object_id])
    if row < 0:
        raise InputError(f"there is no object with the id {object_id!r}")
    trainer = Trainer(workspace)
    names = [spec.name for spec in trainer.class_specs(classes) if spec.arity == 1]
    if not names:
        raise InputError("no class has been learned yet; `lacq learn-class` teaches one")
    fits = trainer.train_and_publish()
    labels = {name: label for name in names if (label := _label(fits[name], row))}
    if not labels:
        raise InputError(f"object {object_id!r} has a name already, so it is not in the pool and has no label")
    likeliest = sorted(labels, key=lambda name: -labels[name][0])
    chosen = [name for name in likeliest if classes or labels[name][0] >= LABEL_THRESHOLD] or likeliest[:1]
    groups = {step: trainer.group(step.inputs) for step in {fits[name].step for name in chosen}}
    answers = in_force(workspace.store.answers())
    reasons = tuple(_reason(groups[fits[name].step].items, fits[name], row, *labels[name], answers) for name in chosen)
    return Explanation(object_id, graph.image_ids[int(graph.image_of[row])].as_py(), reasons)


def appearance_share(classifier: Predictor, name: str, items: Items, row: int, usual: float) -> float:
    """The graph moves the log-odds from the `usual` chance in the pool, and the object's features move them further."""
    if items.appearance is None or not items.appearance.present[row]:
        return 0.0
    row_of = items.appearance.row_of.copy()
    row_of[row] = -1
    unseen = replace(items, appearance=replace(items.appearance, row_of=row_of))
    column = classifier.classes.index(name)
    chances = [usual, *(classifier.probabilities(each, np.array([row]))[0, column] for each in (unseen, items))]
    from_graph, from_look = np.abs(np.diff(logit(np.clip(chances, 1e-12, 1 - 1e-7))))
    return float(from_look / (from_look + from_graph)) if from_look else 0.0


def _label(fit: ClassFit, row: int) -> tuple[float, str] | None:
    labels = fit.labels()
    found = np.flatnonzero(labels.objects[:, 0] == row)
    return next(((float(labels.probabilities[at]), SOURCES[labels.sources[at]]) for at in found), None)


def _reason(
    items: Items, fit: ClassFit, row: int, probability: float, source: str, answers: Sequence[Answer]
) -> Reason:
    name = fit.spec.name
    answers = [answer for answer in answers if answer.target == name]
    usual = float(fit.labels().probabilities.mean())
    firings = (_firing(items.graph, record, row, answers) for record in fit.rules)
    return Reason(
        name=name,
        probability=probability,
        source=source,
        appearance=appearance_share(load_classifier(fit.folder.model), name, items, row, usual),
        rules=tuple(sorted(filter(None, firings), key=lambda firing: not firing.answers)),
        answers=tuple(answer for answer in answers if answer.subject == items.ids(row)),
    )


def _firing(graph: Graph, record: RuleRecord, row: int, answers: Sequence[Answer]) -> Firing | None:
    chunks = join.matches(graph, record.rule, among=np.array([row]))
    match = next((chunk[0] for chunk in chunks if len(chunk)), None)
    if match is None:
        return None
    bindings = {
        variable: Binding(graph.object_ids[int(bound)].as_py(), _known_name(graph, bound))
        for variable, bound in zip(VARIABLES, match, strict=False)
    }
    about_it = tuple(answer for answer in answers if answer.subject == (str(record.rule),))
    return Firing(str(record.rule), record.question, record.precision, bindings, about_it)


def _known_name(graph: Graph, row: int) -> str | None:
    return next((graph.classes[column] for column in graph.members[[row]].nonzero()[1]), None)
