"""A class's labels, a page at a time, for a person to correct."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lacq.core.labels import EXAMPLE, MODEL, SOURCES
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.service.annotation import AnnotationService
from lacq.service.pictures import Picture
from lacq.service.search import OBJECTS_PER_PAGE, paged

Part = Literal["labelled", "unlabelled", "given"]


@dataclass(frozen=True)
class Cell:
    picture: Picture
    probability: float
    is_labelled: bool
    source: str


@dataclass(frozen=True)
class Grid:
    labelled: int  # in the whole class, examples aside
    total: int
    page: int
    pages: int
    cells: list[Cell]


def grid(
    service: AnnotationService,
    name: str,
    part: Part = "labelled",
    *,
    page: int = 0,
    ascending: bool = False,
    photos: bool = False,
) -> Grid:
    """Sorted by probability. `given` holds the examples and corrections; `photos` leaves out what has no photograph."""
    with service.lease:
        labels, picture_builder = service.labels(name), service.picture_builder()
    is_labelled = labels.probabilities >= LABEL_THRESHOLD
    parts = {
        "labelled": is_labelled & (labels.sources != EXAMPLE),
        "unlabelled": ~is_labelled,
        "given": labels.sources != MODEL,
    }
    rows = np.flatnonzero(parts[part] & (picture_builder.photographed[labels.objects[:, 0]] | (not photos)))
    rows = rows[np.argsort(labels.probabilities[rows] * (1 if ascending else -1), kind="stable")]
    page, pages, shown = paged(rows, page, OBJECTS_PER_PAGE)
    pictures = picture_builder.pictures(labels.objects[shown], labels.objects.shape[1])
    cells = [
        Cell(picture, float(labels.probabilities[row]), bool(is_labelled[row]), SOURCES[labels.sources[row]])
        for row, picture in zip(shown, pictures, strict=True)
    ]
    return Grid(labels.labelled, len(rows), page, pages, cells)
