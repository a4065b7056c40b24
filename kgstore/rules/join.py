"""Exact evaluation of a rule on the matrices."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from kgstore.graph import Graph, Mask, Rows, incidence
from kgstore.rules.geometry import BOX_PREDICATES, Box
from kgstore.rules.rule import Atom, Kind, Rule

Bindings = dict[int, Rows]

_CHUNK = 1 << 20  # partial matches held at once


def covered(graph: Graph, rule: Rule) -> Rows:
    """The sorted rows of the objects X that satisfy the body."""
    hit = np.zeros(len(graph), dtype=bool)
    for chunk in matches(graph, rule):
        hit[chunk[:, 0]] = True
    return np.flatnonzero(hit)


def covered_pairs(graph: Graph, rule: Rule) -> Rows:
    """The distinct pairs (X, Y) that satisfy the body, sorted and shaped (pairs, 2)."""
    keys = [np.unique(chunk[:, 0].astype(np.int64) * len(graph) + chunk[:, 1]) for chunk in matches(graph, rule)]
    return np.column_stack(np.divmod(np.unique(np.concatenate([np.empty(0, np.int64), *keys])), len(graph)))


def coverage(graph: Graph, rule: Rule) -> int:
    """How many objects, or pairs for a relation's rule, satisfy the body."""
    return len(covered(graph, rule) if rule.arity == 1 else covered_pairs(graph, rule))


def matches(graph: Graph, rule: Rule, *, among: Rows | None = None) -> Iterator[Rows]:
    """Every way to bind the variables, in chunks shaped (matches, variables). `among` restricts X."""
    allowed = [np.ones(len(graph), dtype=bool) for _ in range(rule.variable_count)]
    if among is not None:
        allowed[0] = _mask(graph, among)
    for atom in sorted(rule.body, key=lambda atom: atom.kind is Kind.BOX):
        _narrow(graph, atom, allowed)
    start = min(range(len(allowed)), key=lambda variable: np.count_nonzero(allowed[variable]))
    links = sorted(atom for atom in rule.body if len(atom.variables) == 2)
    for bound in _extend(graph, {start: np.flatnonzero(allowed[start])}, links, allowed):
        yield np.column_stack([bound[variable] for variable in range(len(allowed))])


def boxes_at(graph: Graph, rows: Rows) -> Box:
    return Box(*graph.boxes[rows].T, *graph.image_sizes[graph.image_of[rows]].T)


def expand(matrix: sparse.csr_array, rows: Rows) -> Iterator[tuple[Rows, Rows]]:
    """The entries of some rows of a matrix, in bounded chunks: a position in `rows`, and a column."""
    ends = np.cumsum(np.diff(matrix.indptr)[rows])
    cuts = np.searchsorted(ends, np.arange(_CHUNK, ends[-1] if len(ends) else 0, _CHUNK))
    for part in np.split(np.arange(len(rows)), np.unique(cuts)):
        entries = matrix[rows[part]]
        yield np.repeat(part, np.diff(entries.indptr)), entries.indices


def _narrow(graph: Graph, atom: Atom, allowed: list[Mask]) -> None:
    """Strike out the objects that cannot stand in this atom, whatever the other variables are."""
    first = allowed[atom.variables[0]]
    if atom.kind is Kind.CLASS:
        first &= _mask(graph, graph.of_class(atom.name))
    elif atom.kind is Kind.ATTRIBUTE:
        first &= _mask(graph, graph.with_attribute(atom.name))
    elif atom.kind is Kind.RELATION:
        for variable, ends in zip(atom.variables, graph.pairs(atom.name), strict=True):
            allowed[variable] &= _mask(graph, ends)
    elif len(atom.variables) == 1:
        rows = np.flatnonzero(first)
        first[rows] = _holds(graph, atom, {atom.variables[0]: rows})


def _extend(graph: Graph, bound: Bindings, links: list[Atom], allowed: list[Mask]) -> Iterator[Bindings]:
    """Check the links between bound variables, then bind one more along a link, edges before boxes."""
    for link in links:
        if bound.keys() >= set(link.variables):
            bound = _take(bound, _holds(graph, link, bound))
    links = [link for link in links if not bound.keys() >= set(link.variables)]
    if not links:
        yield bound
        return
    step = next(link for link in links if bound.keys() & set(link.variables))
    old, new = step.variables if step.variables[0] in bound else step.variables[::-1]
    if step.kind is Kind.RELATION:
        ends = dict(zip(step.variables, graph.pairs(step.name), strict=True))
        usable = allowed[new][ends[new]]
        reach, sources = incidence(ends[old][usable], ends[new][usable], (len(graph), len(graph))), bound[old]
        links.remove(step)
    else:
        rows = np.flatnonzero(allowed[new])
        reach = incidence(graph.image_of[rows], rows, (len(graph.image_ids), len(graph)))
        sources = graph.image_of[bound[old]]
    for position, found in expand(reach, sources):
        longer = _take(bound, position)
        distinct = np.logical_and.reduce([found != rows for rows in longer.values()])
        yield from _extend(graph, _take({**longer, new: found}, distinct), links, allowed)


def _holds(graph: Graph, atom: Atom, bound: Bindings) -> Mask:
    rows = [bound[variable] for variable in atom.variables]
    if atom.kind is Kind.RELATION:
        subjects, objects = graph.pairs(atom.name)
        return np.isin(
            rows[0].astype(np.int64) * len(graph) + rows[1], subjects.astype(np.int64) * len(graph) + objects
        )
    test = BOX_PREDICATES[atom.name].test
    if test is None:
        return np.ones(len(rows[0]), dtype=bool)  # edges never leave an image, so bound objects share one
    return np.asarray(test(*(boxes_at(graph, side) for side in rows)))


def _take(bound: Bindings, selection: Rows | Mask) -> Bindings:
    return {variable: rows[selection] for variable, rows in bound.items()}


def _mask(graph: Graph, rows: Rows) -> Mask:
    mask = np.zeros(len(graph), dtype=bool)
    mask[rows] = True
    return mask
