"""Everyone's answers about a class, with pictures of the objects."""

from dataclasses import dataclass

import numpy as np

from lacq.questions.objects import ObjectQuery
from lacq.service.annotation import AnnotationService
from lacq.service.opinions import Opinions, opinions
from lacq.service.pictures import Picture


@dataclass(frozen=True)
class AnswerLine(Opinions):
    picture: Picture | None


def answer_table(service: AnnotationService, name: str, pictures: int = 0) -> list[AnswerLine]:
    """The disputed questions first, then the newest. Only the first so many lines get their `pictures`."""
    with service.lease:
        lines, builder = opinions(service.answers(name)), service.picture_builder()
    asked = (line.answers[0] for line in lines[:pictures])
    found = (builder.graph.rows_of(answer.subject) for answer in asked if answer.kind == ObjectQuery.kind)
    bound = np.array([rows for rows in found if rows.min() >= 0])
    drawn = {picture.ids: picture for picture in builder.pictures(bound, bound.shape[-1])}
    return [AnswerLine(**vars(line), picture=drawn.get(line.answers[0].subject)) for line in lines]
