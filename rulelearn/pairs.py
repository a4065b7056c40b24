"""The ordered pairs of objects within each image, and a table of the patterns that they satisfy."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from scipy import sparse

from kgstore.graph import Graph, Mask, Rows, incidence
from kgstore.rules.geometry import BOX_PREDICATES
from kgstore.rules.join import boxes_at, spans
from kgstore.rules.rule import TOGETHER, Atom, Kind, canonical
from rulelearn.box_patterns import BOX_LINKS, holding
from rulelearn.patterns import Block, Patterns, X, Y, compacted

_PAIRS = 1 << 17  # tested at once


def count_pairs(graph: Graph) -> int:
    sizes = np.diff(graph.image_starts).astype(np.int64)
    return int(sizes @ (sizes - 1))


def pairs_of(graph: Graph) -> Rows:
    """Sorted, and shaped (pairs, 2)."""
    chunks = spans(graph.image_starts[graph.image_of], graph.image_starts[graph.image_of + 1])
    return np.vstack([np.column_stack([x, y])[x != y].astype(np.int32) for x, y in chunks])


def pair_rows(graph: Graph, subjects: Rows, objects: Rows) -> Rows:
    """Where each pair stands in `pairs_of`. It is -1 for a row of -1, one object twice, or two images."""
    partners = np.diff(graph.image_starts)[graph.image_of] - 1
    image = graph.image_of[subjects]
    rows = (np.cumsum(partners) - partners)[subjects] + objects - graph.image_starts[image] - (objects > subjects)
    is_pair = (np.minimum(subjects, objects) >= 0) & (subjects != objects) & (image == graph.image_of[objects])
    return np.where(is_pair, rows, -1)


def related(graph: Graph, relation: str) -> Mask:
    """Which of `pairs_of` the relation links."""
    is_linked, rows = np.zeros(count_pairs(graph), dtype=bool), pair_rows(graph, *graph.pairs(relation))
    is_linked[rows[rows >= 0]] = True
    return is_linked


def pair_patterns(graph: Graph) -> Patterns:
    """Each side's class, attributes and shape, and the edges and box relations between the two."""
    pairs = pairs_of(graph)
    sources = chain(_side_blocks(graph, pairs), _edge_blocks(graph, len(pairs)), [_box_block(graph, pairs)])
    blocks = compacted(sources)
    return Patterns.of_blocks([([canonical(body, 2) for body in bodies], matrix) for bodies, matrix in blocks])


def _side_blocks(graph: Graph, pairs: Rows) -> Iterator[Block]:
    boxes = boxes_at(graph, np.arange(len(graph)))
    shapes = {name: box.test(boxes) for name, box in BOX_PREDICATES.items() if box.arity == 1 and box.test}
    facts = sparse.hstack([graph.members, graph.bearers, sparse.csc_array(np.column_stack([*shapes.values()]))]).tocsr()
    words = {Kind.CLASS: graph.classes, Kind.ATTRIBUTE: graph.attributes, Kind.BOX: tuple(shapes)}
    for side in (X, Y):
        yield [(TOGETHER, Atom(kind, name, (side,))) for kind in words for name in words[kind]], facts[pairs[:, side]]


def _edge_blocks(graph: Graph, count: int) -> Iterator[Block]:
    subjects, relation_of, objects = graph.edges.T
    for variables, ends in (((X, Y), (subjects, objects)), ((Y, X), (objects, subjects))):
        rows = pair_rows(graph, *ends)
        table = incidence(rows[rows >= 0], relation_of[rows >= 0], (count, len(graph.relations)))
        yield [(Atom(Kind.RELATION, name, variables),) for name in graph.relations], table


def _box_block(graph: Graph, pairs: Rows) -> Block:
    sides, parts = np.ascontiguousarray(graph.boxes.T), []
    for some in np.array_split(pairs, 1 + len(pairs) // _PAIRS):
        holds = list(holding(sides.take(some[:, X], axis=1), sides.take(some[:, Y], axis=1)))
        links = np.repeat(np.arange(len(holds)), [len(rows) for rows in holds])
        parts.append(incidence(np.concatenate(holds), links, (len(some), len(holds))))
    return [(link,) for link in BOX_LINKS], sparse.vstack(parts, format="csr")
