"""Every one-step fact about every object, as a sparse table whose columns are rule bodies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from kgstore.graph import Graph, Rows, incidence
from kgstore.rules.geometry import BOX_PREDICATES
from kgstore.rules.join import boxes_at, expand
from kgstore.rules.rule import Atom, Body, Kind

X, Y = 0, 1

_Block = tuple[list[Body], sparse.csr_array]


@dataclass(frozen=True, eq=False)
class Patterns:
    """`matrix[i, j]` says whether item `i` satisfies the canonical body `bodies[j]`."""

    matrix: sparse.csr_array
    bodies: tuple[Body, ...]

    @cached_property
    def column_of(self) -> dict[Body, int]:
        return {body: column for column, body in enumerate(self.bodies)}

    def aligned(self, bodies: Sequence[Body]) -> sparse.csr_array:
        """The table under another list of columns. A body that is not here holds for nothing."""
        shared = [(self.column_of[body], column) for column, body in enumerate(bodies) if body in self.column_of]
        here, there = np.array(shared, dtype=np.int32).reshape(-1, 2).T
        return sparse.csr_array(self.matrix @ incidence(here, there, (len(self.bodies), len(bodies))))


def object_patterns(graph: Graph) -> Patterns:
    """Attributes, box shapes, and each edge or box relation to anything or to a known class.

    An object's own class is not among them. Columns that hold for nothing are left out.
    """
    blocks = [*_own_blocks(graph), *_edge_blocks(graph), *_box_blocks(graph)]
    matrix = sparse.hstack([matrix for _, matrix in blocks], format="csr")
    bodies = [body for block, _ in blocks for body in block]
    used, columns = _compact(matrix)
    table = sparse.csr_array((matrix.data, columns, matrix.indptr), shape=(len(graph), len(used)))
    return Patterns(table, tuple(bodies[column] for column in used))


def _compact(matrix: sparse.csr_array) -> tuple[Rows, Rows]:
    is_used = np.zeros(matrix.shape[1], dtype=bool)
    is_used[matrix.indices] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[matrix.indices]


def _own_blocks(graph: Graph) -> Iterator[_Block]:
    yield [(Atom(Kind.ATTRIBUTE, name, (X,)),) for name in graph.attributes], graph.bearers.tocsr()
    boxes = boxes_at(graph, np.arange(len(graph)))
    tests = {name: box.test for name, box in BOX_PREDICATES.items() if box.arity == 1 and box.test}
    holds = np.column_stack([test(boxes) for test in tests.values()])
    yield [(Atom(Kind.BOX, name, (X,)),) for name in tests], sparse.csr_array(holds)


def _edge_blocks(graph: Graph) -> Iterator[_Block]:
    anything = sparse.csr_array(np.ones((len(graph), 1), dtype=bool))
    ends = sparse.hstack([anything, graph.members.tocsr()], format="csr")
    subjects, relation_of, objects = graph.edges.T
    for variables, here, there in (((X, Y), subjects, objects), ((Y, X), objects, subjects)):
        edge, end = ends[there].nonzero()
        keys, columns = np.unique_inverse(relation_of[edge].astype(np.int64) * ends.shape[1] + end)
        bodies: list[Body] = []
        for relation, end_class in zip(*np.divmod(keys, ends.shape[1]), strict=True):
            link = Atom(Kind.RELATION, graph.relations[relation], variables)
            bodies.append((link, Atom(Kind.CLASS, graph.classes[end_class - 1], (Y,))) if end_class else (link,))
        yield bodies, incidence(here[edge], columns, (len(graph), len(keys)))


def _box_blocks(graph: Graph) -> Iterator[_Block]:
    links = [
        Atom(Kind.BOX, name, variables)
        for name, box in BOX_PREDICATES.items()
        if box.arity == 2
        for variables in ([(X, Y)] if box.symmetric else [(X, Y), (Y, X)])
    ]
    members = graph.members.tocsr()
    named, class_of = members.nonzero()
    by_image = incidence(graph.image_of[named], np.arange(len(named)), (len(graph.image_ids), len(named)))
    shape = (len(graph), len(links) * len(graph.classes))
    found_rows, found_columns = [], []
    for here, member in expand(by_image, graph.image_of):
        distinct = here != named[member]
        here, member = here[distinct].astype(np.int32), member[distinct]
        boxes = {X: boxes_at(graph, here), Y: boxes_at(graph, named[member])}
        for index, link in enumerate(links):
            test = BOX_PREDICATES[link.name].test
            holds = test(*(boxes[variable] for variable in link.variables)) if test else slice(None)
            found_rows.append(here[holds])
            found_columns.append(class_of[member[holds]] + index * len(graph.classes))
    bodies: list[Body] = [(link, Atom(Kind.CLASS, name, (Y,))) for link in links for name in graph.classes]
    yield bodies, incidence(np.concatenate(found_rows), np.concatenate(found_columns), shape)
