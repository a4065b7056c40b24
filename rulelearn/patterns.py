"""Every one-step fact about every object, as a sparse table whose columns are rule bodies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress, product

import numpy as np
from scipy import sparse

from kgstore.graph import Graph, Mask, Rows, incidence
from kgstore.rules.geometry import BOX_PREDICATES
from kgstore.rules.join import boxes_at
from kgstore.rules.rule import TOGETHER, Atom, Body, Kind, alternatives
from rulelearn.box_patterns import BOX_LINKS, classes_in_scene, linked_classes
from rulelearn.threads import in_order, thread_count

X, Y = 0, 1

_BOXES = 1 << 15  # tested at once

Block = tuple[list[Body], sparse.csr_array]


@dataclass(frozen=True, eq=False)
class Patterns:
    """`matrix[i, j]` says whether item `i` satisfies the canonical body `bodies[j]`."""

    matrix: sparse.csr_array
    bodies: tuple[Body, ...]

    @classmethod
    def of_blocks(cls, blocks: Sequence[Block]) -> "Patterns":
        matrix = sparse.hstack([matrix for _, matrix in blocks], format="csr")
        return cls(matrix, tuple(body for bodies, _ in blocks for body in bodies))

    @classmethod
    def empty(cls, items: int) -> "Patterns":
        return cls(sparse.csr_array((items, 0), dtype=bool), ())

    @cached_property
    def column_of(self) -> dict[Body, int]:
        return {body: column for column, body in enumerate(self.bodies)}

    def covered(self, column: int) -> Rows:
        """The sorted rows that one body holds for."""
        start, stop = self._by_column.indptr[column : column + 2]
        return self._by_column.indices[start:stop]

    def columns_of(self, body: Body) -> list[int] | None:
        """The columns whose union is what a body covers, or None if it is no such union.

        An everyday link to some classes is one, in a table of `object_patterns`.
        """
        if body in self.column_of:
            return [self.column_of[body]]
        shape = [(atom.kind, sorted(atom.variables)) for atom in body]
        if shape != [(Kind.EVERYDAY, [X, Y]), (Kind.CLASS, [Y])]:
            return None
        return [self.column_of[each] for each in product(*map(alternatives, body)) if each in self.column_of]

    def covered_by_any(self, columns: Sequence[int]) -> Rows:
        """The sorted rows that at least one of these bodies holds for."""
        if len(columns) == 1:
            return self.covered(columns[0])
        holds = np.zeros(self.matrix.shape[0], dtype=bool)
        for column in columns:
            holds[self.covered(column)] = True
        return np.flatnonzero(holds)

    def sizes(self, among: Mask) -> Rows:
        """How many of these rows each body holds for."""
        return np.array([np.count_nonzero(among.take(self.covered(column))) for column in range(len(self.bodies))])

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return self.matrix.tocsc()

    def selector(self, bodies: Sequence[Body]) -> sparse.csr_array:
        """Rows times this are the rows under another list of columns. A body that is not here holds for nothing."""
        shared = [(self.column_of[body], column) for column, body in enumerate(bodies) if body in self.column_of]
        here, there = np.array(shared, dtype=np.int32).reshape(-1, 2).T
        return incidence(here, there, (len(self.bodies), len(bodies)))


def object_patterns(graph: Graph) -> Patterns:
    """Attributes, box shapes, and each edge or box relation to anything or to a known class.

    An object's own class is not among them. Columns that hold for nothing are left out.
    """
    tasks = [partial(compacted, source(graph)) for source in (_box_blocks, _edge_blocks, _own_blocks)]
    boxes, edges, own = in_order(tasks, thread_count())
    return Patterns.of_blocks(own + edges + boxes)


def compacted(blocks: Iterable[Block]) -> list[Block]:
    """Without the columns that hold for nothing."""
    return [_compact(*block) for block in blocks]


def _compact(bodies: list[Body], matrix: sparse.csr_array) -> Block:
    is_used = np.zeros(len(bodies), dtype=bool)
    is_used[matrix.indices] = True
    if is_used.all():
        return bodies, matrix
    entries = matrix.data, (np.cumsum(is_used, dtype=np.int32) - 1)[matrix.indices], matrix.indptr
    return list(compress(bodies, is_used)), sparse.csr_array(entries, shape=(matrix.shape[0], int(is_used.sum())))


def _own_blocks(graph: Graph) -> Iterator[Block]:
    yield [(Atom(Kind.ATTRIBUTE, name, (X,)),) for name in graph.attributes], graph.bearers.tocsr()
    tests = {name: box.test for name, box in BOX_PREDICATES.items() if box.arity == 1 and box.test}
    parts = []
    for rows in np.array_split(np.arange(len(graph)), 1 + len(graph) // _BOXES):
        boxes = boxes_at(graph, rows)
        holds = np.flatnonzero(np.column_stack([test(boxes) for test in tests.values()]))
        parts.append(incidence(*np.divmod(holds, len(tests)), (len(rows), len(tests))))
    yield [(Atom(Kind.BOX, name, (X,)),) for name in tests], sparse.vstack(parts, format="csr")


def _edge_blocks(graph: Graph) -> Iterator[Block]:
    anything = sparse.csr_array(np.ones((len(graph), 1), dtype=bool))
    ends = sparse.hstack([anything, graph.members.tocsr()], format="csr")
    subjects, relation_of, objects = graph.edges.T
    for variables, here, there in (((X, Y), subjects, objects), ((Y, X), objects, subjects)):
        edge, end = ends[there].nonzero()
        key_of = relation_of[edge].astype(np.int64) * ends.shape[1] + end
        keys = np.unique(key_of)  # asking for the inverse would sort them all
        bodies: list[Body] = []
        for relation, end_class in zip(*np.divmod(keys, ends.shape[1]), strict=True):
            link = Atom(Kind.RELATION, graph.relations[relation], variables)
            bodies.append((link, Atom(Kind.CLASS, graph.classes[end_class - 1], (Y,))) if end_class else (link,))
        yield bodies, incidence(here[edge], keys.searchsorted(key_of), (len(graph), len(keys)))


def _box_blocks(graph: Graph) -> Iterator[Block]:
    ends = [Atom(Kind.CLASS, name, (Y,)) for name in graph.classes]
    yield [(TOGETHER, end) for end in ends], classes_in_scene(graph)
    yield [(link, end) for link in BOX_LINKS for end in ends], linked_classes(graph)
