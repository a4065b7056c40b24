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


@dataclass(frozen=True)
class Found:
    """One page of what a search found."""

    total: int
    page: int
    pages: int
    pictures: list[Picture]


def find_objects(
    picture_builder: PictureBuilder, appearance: Appearance | None, search: Search, page: int = 0
) -> Found:
    rows = _ranked(picture_builder, appearance, search)
    page, pages, shown = paged(rows, page, OBJECTS_PER_PAGE)
    return Found(len(rows), page, pages, picture_builder.pictures(shown[:, None], 1))


def find_scenes(picture_builder: PictureBuilder, appearance: Appearance | None, search: Search, page: int = 0) -> Found:
    """The images that hold what `find_objects` finds, in the same order."""
    images = picture_builder.graph.image_of[_ranked(picture_builder, appearance, search)]
    images = images[np.sort(np.unique(images, return_index=True)[1])]
    page, pages, shown = paged(images, page, SCENES_PER_PAGE)
    return Found(len(images), page, pages, [picture_builder.scene(image) for image in shown.tolist()])


def paged(rows: Rows, page: int, size: int) -> tuple[int, int, Rows]:
    """The page's number, how many pages there are, and its rows. Past the end it is the last page."""
    pages = max(1, -(-len(rows) // size))
    page = min(page, pages - 1)
    return page, pages, rows[page * size : (page + 1) * size]


def _ranked(picture_builder: PictureBuilder, appearance: Appearance | None, search: Search) -> Rows:
    """Objects with a photograph come first, then the best matches. Ties are shuffled, the same way each time."""
    graph = picture_builder.graph
    scores = _relevance(graph, search.text)
    rows = generator(0, "search").permutation(len(graph))
    rows = rows[((scores > 0) & ((picture_builder.name_of < 0) | (not search.unnamed)))[rows]]
    scores = _likeness(graph, appearance, search.like, rows) if search.like else scores[rows]
    return rows[np.lexsort((-scores, ~picture_builder.photographed[rows]))]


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
    """The cosine between each object and the mean direction of the given ones."""
    given = graph.rows_of(ids)
    given = given[given >= 0]
    if appearance is None or not appearance.present[given].any():
        raise InputError("these objects have no features to compare; `lacq embed` computes them")
    centre = _directions(appearance.at(given)).mean(axis=0)
    blocks = np.array_split(rows, 1 + len(rows) // _BLOCK)
    return np.concatenate([_directions(appearance.at(block)) @ centre for block in blocks])


def _directions(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))
