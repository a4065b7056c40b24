"""Which box relations each object has to each known class."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kgstore.graph import Floats, Graph, Rows
from kgstore.rules.box_index import box_index
from kgstore.rules.geometry import BOX_PREDICATES, Box, reach
from kgstore.rules.join import distinct, equal_keys, runs, spans
from kgstore.rules.rule import Atom, Kind
from rulelearn.threads import thread_count

BOX_LINKS = tuple(
    Atom(Kind.BOX, name, variables)
    for name, box in BOX_PREDICATES.items()
    if box.arity == 2 and box.test
    for variables in ([(0, 1)] if box.symmetric else [(0, 1), (1, 0)])
)

_PAIRS = 1 << 16  # tested at once by one thread
_NEAR = 64  # a guess at the boxes near one in a crowded image
_ALL_FOUR = 0x01010101  # four true booleans, read as one number


def classes_in_scene(graph: Graph) -> sparse.csr_array:
    """Shaped (objects, classes): whether another object of the image has the class."""
    own = graph.members.tocsr().astype(np.int32)
    entries = own.data, own.indices, own.indptr[graph.image_starts]
    in_image = sparse.csr_array(entries, shape=(len(graph.image_ids), own.shape[1]), copy=True)
    in_image.sum_duplicates()
    return sparse.csr_array(in_image[graph.image_of] - own, dtype=bool)


def linked_classes(graph: Graph) -> sparse.csr_array:
    """Shaped (objects, links * classes), with the classes of each of BOX_LINKS together."""
    scan = _Scan(graph)
    with ThreadPoolExecutor(thread_count()) as threads:
        lengths, columns = zip(*threads.map(scan.entries, runs(scan.costs, _PAIRS)), strict=True)
    indices = np.concatenate(columns)
    starts = np.concatenate([[0], *lengths]).cumsum(dtype=sparse.get_index_dtype(maxval=len(indices)))
    return sparse.csr_array((np.ones(len(indices), dtype=bool), indices, starts), shape=(len(graph), scan.width))


def holding(here: Floats, there: Floats) -> Iterator[Rows]:
    """For each of BOX_LINKS, the positions of the pairs that it holds for. Boxes are shaped (4, pairs)."""
    boxes = Box(*here), Box(*there)
    found: dict[tuple[str | None, tuple[int, ...]], Rows] = {}
    for link in BOX_LINKS:
        predicate = BOX_PREDICATES[link.name]
        assert predicate.test
        few = found.get((predicate.refines, link.variables))
        tested = boxes if few is None else (Box(*here.take(few, axis=1)), Box(*there.take(few, axis=1)))
        holds = np.flatnonzero(predicate.test(*(tested[variable] for variable in link.variables)))
        found[link.name, link.variables] = holds if few is None else few[holds]
        yield found[link.name, link.variables]


class _Scan:
    """Object `i` is tested against the known objects from `starts[i]` to `stops[i]`, or in a crowd those near it."""

    def __init__(self, graph: Graph) -> None:
        self._classes = len(graph.classes)
        self.width = len(BOX_LINKS) * self._classes
        self._named, self._class_of = graph.members.tocsr().nonzero()
        first_named = self._named.searchsorted(graph.image_starts)
        self.starts, self.stops = first_named[graph.image_of], first_named[graph.image_of + 1]
        self._index = box_index(graph)
        is_crowded = self._index.is_crowded[graph.image_of]
        self.stops[is_crowded] = self.starts[is_crowded]
        self.costs = self.stops - self.starts + _NEAR * is_crowded
        self._sides = np.ascontiguousarray(graph.boxes.T)

    def entries(self, rows: slice) -> tuple[Rows, Rows]:
        """How many entries each of these rows has, and their columns."""
        here, there, class_of = map(np.concatenate, zip(self._close_pairs(rows), *self._near_pairs(rows), strict=True))
        size = rows.stop - rows.start
        base = (here * self.width + class_of).astype(sparse.get_index_dtype(maxval=size * self.width))
        tests = holding(self._sides.take(here + rows.start, axis=1), self._sides.take(there, axis=1))
        keys = distinct(np.concatenate([base[pairs] + index * self._classes for index, pairs in enumerate(tests)]))
        row = keys // max(self.width, 1)
        return np.bincount(row, minlength=size), (keys - row * self.width).astype(np.int32, copy=False)

    def _near_pairs(self, rows: slice) -> Iterator[tuple[Rows, Rows, Rows]]:
        """As `_close_pairs`, for the crowded images."""
        for here, there in self._index.near(np.arange(rows.start, rows.stop)):
            for pair, member in equal_keys(there, self._named):
                is_other = here[pair] + rows.start != there[pair]
                yield here[pair[is_other]], there[pair[is_other]], self._class_of[member[is_other]]

    def _close_pairs(self, rows: slice) -> tuple[Rows, Rows, Rows]:
        """The pairs whose reaches overlap: a position in `rows`, a known object, and its class."""
        starts, stops = self.starts[rows], self.stops[rows]
        members = slice(starts.min(initial=len(self._named)), stops.max(initial=0))
        named = self._named[members]
        ((here, member),) = spans(starts - members.start, stops - members.start, chunk=1 << 62)
        lower, upper = _bounds(self._sides[:, rows]), -_bounds(self._sides[:, named])[:, [2, 3, 0, 1]]
        overlap = lower.take(here, axis=0) <= upper.take(member, axis=0)
        close = np.flatnonzero((overlap.view(np.uint32)[:, 0] == _ALL_FOUR) & (here + rows.start != named[member]))
        return here[close], named[member[close]], self._class_of[members][member[close]]


def _bounds(sides: Floats) -> NDArray[np.float32]:
    """Signed so that an overlap is four comparisons in one direction. Rounding keeps their order."""
    left, top, right, bottom = reach(Box(*sides))
    return np.column_stack([left, top, -right, -bottom]).astype(np.float32)
