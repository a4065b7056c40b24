"""Exact evaluation of a rule on the matrices."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from kgstore.graph import Graph, Mask, Rows
from kgstore.rules.geometry import BOX_PREDICATES, Box
from kgstore.rules.rule import Atom, Kind, Rule

Bindings = dict[int, Rows]

_CHUNK = 1 << 16  # partial matches held at once; they fit the processor's cache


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
    return Box(*graph.boxes.take(rows, axis=0).T, *graph.image_sizes.take(graph.image_of[rows], axis=0).T)


def runs(lengths: Rows, chunk: int) -> list[slice]:
    """Consecutive positions whose lengths add up to about `chunk`. There is at least one run."""
    ends = np.cumsum(lengths)
    cuts = np.searchsorted(ends, np.arange(chunk, ends[-1] if len(ends) else 0, chunk))
    return [slice(*run) for run in pairwise([0, *sorted(set(cuts.tolist()) - {0}), len(ends)])]


def spans(starts: Rows, stops: Rows, chunk: int = _CHUNK) -> Iterator[tuple[Rows, Rows]]:
    """Every number in each range, after the range's position, about `chunk` at a time. No range is split."""
    lengths = stops - starts
    for run in runs(lengths, chunk):
        position = np.repeat(np.arange(run.start, run.stop), lengths[run])
        yield position, np.arange(len(position)) + np.repeat(stops[run] - np.cumsum(lengths[run]), lengths[run])


def equal_keys(wanted: Rows, keys: Rows, chunk: int = _CHUNK) -> Iterator[tuple[Rows, Rows]]:
    """Every position in `wanted` and position in the sorted `keys` that hold the same value, in chunks."""
    return spans(keys.searchsorted(wanted), keys.searchsorted(wanted, side="right"), chunk)


def expand(matrix: sparse.csr_array, rows: Rows) -> Iterator[tuple[Rows, Rows]]:
    """The entries of some rows of a matrix, in bounded chunks: a position in `rows`, and a column."""
    for position, entry in spans(matrix.indptr[rows], matrix.indptr[rows + 1]):
        yield position, matrix.indices[entry]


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
        links.remove(step)
        steps = _along_edges(graph, step, bound, allowed)
    else:
        steps = _within_images(graph, bound[old], allowed[new])
    for position, found in steps:
        longer = _take(bound, position)
        distinct = np.logical_and.reduce([found != rows for rows in longer.values()])
        yield from _extend(graph, _take({**longer, new: found}, distinct), links, allowed)


def _along_edges(graph: Graph, link: Atom, bound: Bindings, allowed: list[Mask]) -> Iterator[tuple[Rows, Rows]]:
    ends = dict(zip(link.variables, graph.pairs(link.name), strict=True))
    old, new = sorted(link.variables, key=lambda variable: variable not in bound)
    usable = np.flatnonzero(allowed[new][ends[new]] & allowed[old][ends[old]])
    usable = usable[np.argsort(ends[old][usable], kind="stable")]
    for position, edge in equal_keys(bound[old], ends[old][usable]):
        yield position, ends[new][usable[edge]]


def _within_images(graph: Graph, rows: Rows, allowed: Mask) -> Iterator[tuple[Rows, Rows]]:
    images = graph.image_of[rows]
    for position, found in spans(graph.image_starts[images], graph.image_starts[images + 1]):
        usable = np.flatnonzero(allowed[found])
        yield position[usable], found[usable]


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
