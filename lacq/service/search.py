"""Finding examples by what is known about them, or by their looks. Nothing here sees a withheld name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kgstore.errors import InputError
from kgstore.graph import Floats, Graph, Mask, Rows
from lacq.core.draws import generator
from lacq.core.items import Appearance
from lacq.core.maths import unit
from lacq.service.annotation import AnnotationService
from lacq.service.pictures import Picture, PictureBuilder

OBJECTS_PER_PAGE, SCENES_PER_PAGE = 24, 6
MAX_WORDS = 8
_OWN, _LINKED, _IN_SCENE = 4, 2, 1
_BLOCK = 1 << 14


@dataclass(frozen=True)
class Search:
    text: str = ""
    unnamed: bool = False  # leave out objects that have a known name
    like: Sequence[str] = ()  # ids of objects to resemble
    annotated: bool = False  # look for the words only in annotations, even where the features could be asked


@dataclass(frozen=True)
class Found:
    """One page of what a search found."""

    total: int
    page: int
    pages: int
    pictures: list[Picture]
    by_looks: bool = False  # whether the words were compared with the features


def find_objects(service: AnnotationService, search: Search, page: int = 0) -> Found:
    builder, rows, by_looks = _ranked(service, search)
    page, pages, shown = paged(rows, page, OBJECTS_PER_PAGE)
    return Found(len(rows), page, pages, builder.pictures(shown[:, None], 1), by_looks)


def find_scenes(service: AnnotationService, search: Search, page: int = 0) -> Found:
    """The images that hold what `find_objects` finds, in the same order."""
    builder, rows, by_looks = _ranked(service, search)
    images = builder.graph.image_of[rows]
    images = images[np.sort(np.unique(images, return_index=True)[1])]
    page, pages, shown = paged(images, page, SCENES_PER_PAGE)
    return Found(len(images), page, pages, [builder.scene(image) for image in shown.tolist()], by_looks)


def paged(rows: Rows, page: int, size: int) -> tuple[int, int, Rows]:
    """The page's number, how many pages there are, and its rows. Past the end it is the last page."""
    pages = max(1, -(-len(rows) // size))
    page = min(page, pages - 1)
    return page, pages, rows[page * size : (page + 1) * size]


def _ranked(service: AnnotationService, search: Search) -> tuple[PictureBuilder, Rows, bool]:
    """Objects with a photograph come first, then the best matches. Ties are shuffled, the same way each time."""
    with service.lease:
        builder, recipe = service.picture_builder(), None if search.annotated else service.text_search.recipe()
        appearance = service.appearance() if search.like or recipe else None
    graph, words = builder.graph, search.text.split()[:MAX_WORDS]
    if recipe and not words:
        service.background.submit(service.text_search.vector, recipe, "thing")  # loads the model before a word is typed
    by_looks = bool(recipe and words and not search.like and graph.rows_of([search.text.strip()])[0] < 0)
    scores = _relevance(graph, search.text)
    rows = generator(0, "search").permutation(len(graph))
    rows = rows[(((scores > 0) | by_looks) & ((builder.name_of < 0) | (not search.unnamed)))[rows]]
    if by_looks and recipe and appearance:
        is_annotated = scores[rows] == _OWN ** len(words)  # which outranks any cosine
        scores = 2 * is_annotated + _cosines(appearance, rows, service.text_search.vector(recipe, search.text))
    else:
        scores = _likeness(graph, appearance, search.like, rows) if search.like else scores[rows]
    return builder, rows[np.lexsort((-scores, ~builder.photographed[rows]))], by_looks


def _relevance(graph: Graph, text: str) -> Floats:
    """Zero unless every word is said of the object, of one linked to it, or of one in its scene."""
    if (row := graph.rows_of([text.strip()])[0]) >= 0:
        return np.asarray(np.arange(len(graph)) == row, dtype=np.float32)
    scores = np.ones(len(graph), dtype=np.float32)
    subjects, relations, objects = graph.edges.T
    for word in text.split()[:MAX_WORDS]:
        own = _bearers(graph.members, graph.classes, word) | _bearers(graph.bearers, graph.attributes, word)
        in_scene = np.bincount(graph.image_of[own], minlength=len(graph.image_ids)) > 0
        score = _IN_SCENE * in_scene[graph.image_of]
        is_said = _starting(graph.relations, word)[relations]
        score[subjects[own[objects] | is_said]] = score[objects[own[subjects]]] = _LINKED
        score[own] = _OWN
        scores *= score
    return scores


def _bearers(matrix: sparse.csc_array, vocabulary: Sequence[str], word: str) -> Mask:
    found = np.zeros(matrix.shape[0], dtype=bool)
    found[matrix[:, np.flatnonzero(_starting(vocabulary, word))].indices] = True
    return found


def _starting(vocabulary: Sequence[str], word: str) -> Mask:
    """The entries that hold this word, or failing that, a word that starts with it."""
    start = rf"(?<!\w){re.escape(word)}"
    whole, begun = (
        np.array([bool(re.search(pattern, entry, re.IGNORECASE)) for entry in vocabulary], dtype=bool)
        for pattern in (rf"{start}(?!\w)", start)
    )
    return whole if whole.any() else begun


def _likeness(graph: Graph, appearance: Appearance | None, ids: Sequence[str], rows: Rows) -> Floats:
    """To the mean direction of the given objects."""
    given = graph.rows_of(ids)
    given = given[given >= 0]
    if appearance is None or not appearance.present[given].any():
        raise InputError("these objects have no features to compare; `lacq embed` computes them")
    return _cosines(appearance, rows, unit(appearance.at(given)).mean(axis=0))


def _cosines(appearance: Appearance, rows: Rows, direction: Floats) -> Floats:
    """With as many of the features as `direction` has, since another model's may be joined on. -1 without any."""
    blocks = np.array_split(rows, 1 + len(rows) // _BLOCK)
    cosines = np.concatenate([unit(appearance.at(block)[:, : len(direction)]) @ direction for block in blocks])
    return np.where(appearance.present[rows], cosines, -1)
