"""What a page starts from."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from kgstore.errors import InputError
from lacq.api.learn import kinds_for
from lacq.questions import MIXES
from lacq.questions.objects import ObjectQuery
from lacq.service.annotation import AnnotationService
from lacq.service.downloads import formats_for
from lacq.session.answer_log import in_force
from lacq.session.steps import Respondent
from lacq.workspace.features import features_version
from lacq.workspace.workspace import Workspace

_SUGGESTIONS = 8


@dataclass(frozen=True)
class Taught:
    name: str
    arity: int
    answers: int
    questions: list[str]
    formats: list[str]


@dataclass(frozen=True)
class Overview:
    version: str  # of the data
    images: int
    photographs: int
    objects: int
    unnamed: int
    has_boxes: bool
    has_features: bool
    reads_text: bool  # whether words can be compared with the features
    is_simulation: bool
    classes: list[Taught]
    questions: list[str]  # the values of `--questions` that this data allows
    formats: list[str]  # for all classes in one file
    suggestions: list[str]  # the commonest known names, to search by


def overview(service: AnnotationService) -> Overview:
    workspace = service.workspace
    with service.lease:
        picture_builder, store = service.picture_builder(), workspace.store
        graph = picture_builder.graph
        answers = Counter(answer.target for answer in in_force(store.answers()) if answer.low is not None)
        commonest = np.argsort(-np.diff(graph.members.indptr), kind="stable")[:_SUGGESTIONS]
        specs = store.class_specs()
        mixes = {arity: _mixes(workspace, arity, bool(picture_builder.recognisable.any())) for arity in (1, 2)}
        formats = {arity: list(formats_for(workspace, [arity])) for arity in (1, 2)}
        return Overview(
            version=store.version(),
            images=len(graph.image_ids),
            photographs=int(picture_builder.image_source.likely.sum()),
            objects=len(graph),
            unnamed=int((picture_builder.name_of < 0).sum()),
            has_boxes=bool(picture_builder.boxed.any()),
            has_features=bool(features_version(workspace)),
            reads_text=service.text_search.recipe() is not None,
            is_simulation=store.known() is not None,
            classes=[Taught(s.name, s.arity, answers[s.name], mixes[s.arity], formats[s.arity]) for s in specs],
            questions=mixes[1],
            formats=list(formats_for(workspace, [spec.arity for spec in specs])),
            suggestions=[graph.classes[index] for index in commonest],
        )


def is_name_taken(service: AnnotationService, person: str, browser: str) -> bool:
    """Whether there are answers under this name, or another browser has entered it."""
    with service.lease:
        has_answered = any(map(Respondent(person).gave, in_force(service.workspace.store.answers())))
    return service.people.enter(person, browser) or has_answered


def _mixes(workspace: Workspace, arity: int, can_show_objects: bool) -> list[str]:
    def can_ask(mix: str) -> bool:
        try:
            return bool(kinds_for(workspace, mix, arity)) and (can_show_objects or MIXES[mix] != (ObjectQuery,))
        except InputError:
            return False

    return list(filter(can_ask, MIXES))
