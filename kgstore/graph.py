"""The graph as arrays and SciPy sparse matrices, with one row per object."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

Rows = NDArray[np.integer]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating]

UNNAMED = -1


def incidence(rows: Rows, columns: Rows, shape: tuple[int, int]) -> sparse.csr_array:
    """A boolean matrix that is true at each (row, column)."""
    at = (rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False))
    return sparse.csr_array((np.ones(len(rows), dtype=bool), at), shape=shape)


def positions(ids: Sequence[str] | pa.Array, among: pa.Array) -> Rows:
    """Where each id stands in `among`, or -1."""
    wanted = ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(ids, pa.string())
    if len(wanted) * 16 >= len(among):
        return np.asarray(pc.index_in(wanted, value_set=among).fill_null(-1))
    # Scanning for a few ids is far quicker than hashing all the others.
    found = np.flatnonzero(pc.is_in(among, value_set=pc.unique(wanted))) if len(wanted) else np.empty(0, np.int64)
    among_found = np.asarray(pc.index_in(wanted, among.take(found)).fill_null(-1))
    return np.append(found, -1).astype(np.int32).take(among_found)


@dataclass(frozen=True, eq=False)
class Looks:
    """The phrases, such as "have wings", that each object's features suggest."""

    phrases: tuple[str, ...]
    bits: NDArray[np.uint8]  # (objects, bytes): a bit for each phrase, as `np.packbits` lays them out

    def rows_with(self, phrase: str) -> Rows:
        if phrase not in self.phrases:
            return np.empty(0, dtype=np.intp)
        byte, bit = divmod(self.phrases.index(phrase), 8)
        return np.flatnonzero(self.bits[:, byte] & (128 >> bit))


@dataclass(frozen=True, eq=False)
class Graph:
    """What a learner may see. It holds no withheld name.

    Objects are sorted by image id and then by id, and every vocabulary is sorted,
    so the same data gives the same arrays from either store. NaN marks a missing box or size.
    """

    object_ids: pa.StringArray
    image_ids: pa.StringArray
    image_files: pa.StringArray  # null where the data names none
    image_of: Rows  # (objects,)
    image_sizes: Floats  # (images, 2): width, height
    boxes: Floats  # (objects, 4): x, y, w, h
    classes: tuple[str, ...]
    members: sparse.csc_array  # (objects, classes)
    attributes: tuple[str, ...]
    bearers: sparse.csc_array  # (objects, attributes)
    relations: tuple[str, ...]
    edges: Rows  # (edges, 3): subject, relation, object; sorted by relation
    looks: Looks | None = None  # only with the features of an image-text model

    def __len__(self) -> int:
        return len(self.image_of)

    @cached_property
    def image_starts(self) -> Rows:
        """Image `i` holds the rows from `image_starts[i]` up to `image_starts[i + 1]`."""
        return np.searchsorted(self.image_of, np.arange(len(self.image_ids) + 1))

    def rows_of(self, object_ids: Sequence[str] | pa.Array) -> Rows:
        """Each object's row, or -1 for an id that is not here."""
        return positions(object_ids, self.object_ids)

    def of_class(self, name: str) -> Rows:
        return _column(self.members, self.classes, name)

    def with_attribute(self, name: str) -> Rows:
        return _column(self.bearers, self.attributes, name)

    def with_look(self, phrase: str) -> Rows:
        return self.looks.rows_with(phrase) if self.looks else np.empty(0, dtype=np.intp)

    def pairs(self, relation: str) -> tuple[Rows, Rows]:
        """The subjects and the objects of one relation's edges."""
        index = self.relations.index(relation) if relation in self.relations else len(self.relations)
        edges = self.edges[self._relation_starts[index] : self._relation_starts[index + 1]]
        return edges[:, 0], edges[:, 2]

    def adjacency(self, relation: str) -> sparse.csr_array:
        """One relation as an (objects, objects) matrix, from subject to object."""
        return incidence(*self.pairs(relation), (len(self), len(self)))

    def of_images(self, keep: Mask) -> tuple["Graph", Rows]:
        """The scenes of some images under the same vocabularies, and their objects' rows in this graph."""
        kept = keep[self.image_of]
        rows = np.flatnonzero(kept)
        new_row = np.cumsum(kept, dtype=np.int32) - 1
        edges = self.edges[kept[self.edges[:, 0]]]
        part = replace(
            self,
            object_ids=self.object_ids.take(rows),
            image_ids=self.image_ids.filter(keep),
            image_files=self.image_files.filter(keep),
            image_of=(np.cumsum(keep, dtype=np.int32) - 1)[self.image_of[rows]],
            image_sizes=self.image_sizes[keep],
            boxes=self.boxes[rows],
            members=self.members[rows],
            bearers=self.bearers[rows],
            edges=np.column_stack([new_row[edges[:, 0]], edges[:, 1], new_row[edges[:, 2]]]),
            looks=self.looks and Looks(self.looks.phrases, self.looks.bits[rows]),
        )
        return part, rows

    @cached_property
    def _relation_starts(self) -> Rows:
        return np.searchsorted(self.edges[:, 1], np.arange(len(self.relations) + 2))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One version of a store's data, with every name. Learners get only what `showing` returns."""

    version: str
    nameless: Graph
    names: tuple[str, ...]
    name_of: Rows  # (objects,): an index into `names`, or UNNAMED

    def showing(self, known: Iterable[str]) -> Graph:
        """The graph in which only these names are classes."""
        shown = set(known)
        is_shown = np.array([name in shown for name in self.names] + [False])  # UNNAMED indexes the last
        rows = np.flatnonzero(is_shown[self.name_of])
        classes = tuple(name for name in self.names if name in shown)
        columns = (np.cumsum(is_shown) - 1)[self.name_of[rows]]
        members = incidence(rows, columns, (len(self.name_of), len(classes))).tocsc()
        return replace(self.nameless, classes=classes, members=members)

    @property
    def has_unnamed(self) -> bool:
        return bool((self.name_of == UNNAMED).any())

    def named(self, name: str) -> Mask:
        """Which objects bear this name."""
        if name not in self.names:
            return np.zeros(len(self.name_of), dtype=bool)
        return np.asarray(self.name_of == self.names.index(name))

    def by_frequency(self) -> list[tuple[str, int]]:
        """Every name with its number of objects, most frequent first."""
        counts = np.bincount(self.name_of[self.name_of != UNNAMED], minlength=len(self.names))
        return [(self.names[index], int(counts[index])) for index in np.argsort(-counts, kind="stable")]


def _column(matrix: sparse.csc_array, vocabulary: tuple[str, ...], word: str) -> Rows:
    if word not in vocabulary:
        return np.empty(0, dtype=np.int32)
    index = vocabulary.index(word)
    return matrix.indices[matrix.indptr[index] : matrix.indptr[index + 1]]
