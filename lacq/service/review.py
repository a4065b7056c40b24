"""A class's labels, a page at a time, for a person to confirm or correct."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kgstore.graph import Mask, Rows
from lacq.core.labels import ANSWER, EXAMPLE, MODEL, SOURCES, TIE, Labels
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.core.query import Query
from lacq.questions.objects import ObjectQuery
from lacq.service.annotation import AnnotationService
from lacq.service.listings import Listing
from lacq.service.opinions import Opinions, by_query, opinions_on
from lacq.service.pictures import Picture
from lacq.service.progress import Counts
from lacq.service.search import OBJECTS_PER_PAGE, paged
from lacq.session.answer_log import aggregate_answers, in_force
from lacq.session.exclusive_answers import with_implied

Part = Literal["labelled", "missed", "unlabelled", "given"]

_LIKELY_MISS = 0.02


@dataclass(frozen=True)
class Cell:
    picture: Picture
    probability: float
    is_labelled: bool
    source: str
    is_disputed: bool
    is_annotated: bool  # with this class, in the user's own data
    opinions: Opinions | None


@dataclass(frozen=True)
class ReviewPage:
    """Asking for another page of its `listing` keeps the order and the model's labels as they were sorted."""

    labelled: int  # in the whole class, examples aside
    examples: int
    total: int
    page: int
    pages: int
    listing: str
    ticket: str | None
    cells: list[Cell]


def review_page(
    service: AnnotationService,
    name: str,
    part: Part = "labelled",
    *,
    page: int = 0,
    ascending: bool = False,
    photos: bool = False,
    listing: str | None = None,
) -> ReviewPage:
    """Sorted by probability, with the model's own labels first.

    `given` holds the examples and answers. `photos` leaves out what has no photograph.
    """
    with service.lease:
        builder, (spec,) = service.picture_builder(), service.trainer.class_specs([name])
        about = spec, service.workspace.snapshot().version, part, ascending, photos
        kept = service.listings.get(listing)
        if kept is None or kept.about != about:
            labels = service.labels(name)
            rows = _sorted(labels, part, ascending, builder.photographed if photos else None)
            kept = Listing(about, labels, rows)
            listing, page = service.listings.add(kept), 0 if listing else page
        assert listing
        page, pages, shown = paged(kept.rows, page, OBJECTS_PER_PAGE)
        pictures = builder.pictures(kept.labels.objects[shown], spec.arity)
        queries = [ObjectQuery(name, picture.ids) for picture in pictures]
        shares, said = _shares(service, name), by_query(service.answers(name))
        ticket = service.tickets.issue(queries) if queries else None
    is_annotated = np.isin(kept.labels.objects[shown, 0], builder.graph.of_class(name)) & (spec.arity == 1)
    cells = []
    for row, picture, query, is_own in zip(shown, pictures, queries, is_annotated.tolist(), strict=True):
        share, opinions = shares.get(query), opinions_on(said[query]) if query in said else None
        probability, source = _now(kept.labels, row, share)
        is_labelled = probability >= LABEL_THRESHOLD and share != TIE
        is_disputed = share is not None and 0 < share < 1
        cells.append(Cell(picture, probability, is_labelled, SOURCES[source], is_disputed, is_own, opinions))
    counts = Counts.of(name, kept.labels)
    return ReviewPage(counts.labelled, counts.examples, len(kept.rows), page, pages, listing, ticket, cells)


def _sorted(labels: Labels, part: Part, ascending: bool, photographed: Mask | None) -> Rows:
    is_labelled = labels.probabilities >= LABEL_THRESHOLD
    is_listed = {
        "labelled": is_labelled & (labels.sources != EXAMPLE),
        "missed": ~is_labelled & (labels.sources == MODEL) & (labels.probabilities >= _LIKELY_MISS),
        "unlabelled": ~is_labelled,
        "given": labels.sources != MODEL,
    }[part]
    rows = np.flatnonzero(is_listed if photographed is None else is_listed & photographed[labels.objects[:, 0]])
    return rows[np.lexsort((labels.probabilities[rows] * (1 if ascending else -1), labels.sources[rows] != MODEL))]


def _shares(service: AnnotationService, name: str) -> dict[Query, float]:
    """The share of "yes" for each answered object, where a choice of a competing class counts as a "no"."""
    votes = with_implied(in_force(service.workspace.store.answers()), service.trainer.class_specs())
    own = (vote for vote in votes if vote.target == name and vote.kind == ObjectQuery.kind)
    return {aggregate.query: aggregate.low for aggregate in aggregate_answers(own)}


def _now(labels: Labels, row: int, share: float | None) -> tuple[float, int]:
    """A label's probability and source, after any answers since it was sorted."""
    probability, source = float(labels.probabilities[row]), int(labels.sources[row])
    if share is None or (source == EXAMPLE and share == 1):
        return probability, source
    return share, ANSWER
