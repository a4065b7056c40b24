"""Exact evaluation of a rule on the matrices."""

from collections.abc import Iterator
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from kgstore.graph import Graph, Mask, Rows
from kgstore.rules.box_index import box_index
from kgstore.rules.geometry import BOX_PREDICATES, Box
from kgstore.rules.rule import TOGETHER, Atom, Body, Kind, Rule, alternatives, simplified

Bindings = dict[int, Rows]

_CHUNK = 1 << 16  # partial matches held at once; they fit the processor's cache
_DENSE = 16  # a relation with an edge for this many objects gets a table of every object's edges


class _Edges:
    """One relation in one direction, sorted by the object that an edge leads from."""

    def __init__(self, sources: Rows, targets: Rows, objects: int) -> None:
        order = np.argsort(sources, kind="stable")
        self._targets = targets[order]
        self._is_dense = _is_dense(sources, objects)
        if self._is_dense:
            self._index = np.bincount(sources + 1, minlength=objects + 1).cumsum()
        else:
            self._index = sources[order].astype(np.intp)

    def leaving(self, rows: Rows) -> Iterator[tuple[Rows, Rows]]:
        """In chunks: a position in `rows`, and an object that it leads to."""
        index = self._index
        for position, edge in spans(index[rows], index[rows + 1]) if self._is_dense else equal_keys(rows, index):
            yield position, self._targets[edge].astype(np.intp)


_EDGES: WeakKeyDictionary[Graph, dict[tuple[str, bool], _Edges]] = WeakKeyDictionary()


def covered(graph: Graph, rule: Rule) -> Rows:
    """The sorted rows of the objects X that satisfy the body."""
    return np.flatnonzero(satisfying(graph, rule.body))


def satisfying(graph: Graph, body: Body) -> Mask:
    """Which objects X satisfy a body, which need not be canonical."""
    hit = np.zeros(len(graph), dtype=bool)
    for bound in _bindings(graph, body, only_x=True):
        hit[bound[0]] = True
    return hit


def covered_pairs(graph: Graph, rule: Rule) -> Rows:
    """The distinct pairs (X, Y) that satisfy the body, sorted and shaped (pairs, 2)."""
    keys = [distinct(chunk[:, 0].astype(np.int64) * len(graph) + chunk[:, 1]) for chunk in matches(graph, rule)]
    return np.column_stack(np.divmod(distinct(np.concatenate([np.empty(0, np.int64), *keys])), len(graph)))


def coverage(graph: Graph, rule: Rule) -> int:
    """How many objects, or pairs for a relation's rule, satisfy the body."""
    return len(covered(graph, rule) if rule.arity == 1 else covered_pairs(graph, rule))


def matches(graph: Graph, rule: Rule, *, among: Rows | None = None) -> Iterator[Rows]:
    """Every way to bind the variables, in chunks shaped (matches, variables). `among` restricts X."""
    for bound in _bindings(graph, rule.body, among):
        yield np.column_stack([bound[variable] for variable in range(rule.variable_count)])


def distinct(keys: Rows) -> Rows:
    """Numbers from 0 up, sorted and without repeats. `np.unique` hashes, which is slower where most differ."""
    keys = np.sort(keys)
    return keys.compress(np.diff(keys, prepend=keys.dtype.type(-1)) != 0)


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


def _bindings(graph: Graph, body: Body, among: Rows | None = None, *, only_x: bool = False) -> Iterator[Bindings]:
    """The join starts from the variable with the fewest objects that could stand in it.

    With `only_x`, it finds every X, but not every way to bind the other variables.
    """
    body = simplified(body)
    allowed = {variable: np.ones(len(graph), dtype=bool) for atom in body for variable in atom.variables}
    if among is not None:
        allowed[0] = _mask(graph, among)
    for atom in sorted(body, key=lambda atom: atom.kind is Kind.BOX):
        _narrow(graph, atom, allowed)
    links = sorted(atom for atom in body if len(atom.variables) == 2)
    tied = {0, *(variable for link in links if not _is_together(link) for variable in link.variables)}
    if only_x and box_index(graph).is_crowded.any():
        for variable in allowed.keys() - tied:  # any will do, so long as the other variables cannot take them all
            rows = np.flatnonzero(allowed[variable])
            images = graph.image_of[rows]
            allowed[variable] = _mask(graph, rows[np.arange(len(rows)) - images.searchsorted(images) < len(allowed)])
    start = min(sorted(allowed), key=lambda variable: np.count_nonzero(allowed[variable]))
    return _extend(graph, {start: np.flatnonzero(allowed[start])}, links, allowed)


def _narrow(graph: Graph, atom: Atom, allowed: dict[int, Mask]) -> None:
    """Strike out the objects that cannot stand in this atom, whatever the other variables are."""
    first = allowed[atom.variables[0]]
    if atom.kind is Kind.CLASS:
        first &= _mask(graph, np.concatenate([graph.of_class(name) for name in atom.names]))
    elif atom.kind is Kind.ATTRIBUTE:
        first &= _mask(graph, graph.with_attribute(atom.name))
    elif atom.kind is Kind.LOOK:
        first &= _mask(graph, graph.with_look(atom.name))
    elif atom.kind is Kind.RELATION:
        for variable, ends in zip(atom.variables, graph.pairs(atom.name), strict=True):
            if not _is_dense(ends, len(graph)):  # or it would take long, and strike out few
                allowed[variable] &= _mask(graph, ends)
    elif len(atom.variables) == 1:
        rows = np.flatnonzero(first)
        first[rows] = _holds(graph, atom, {atom.variables[0]: rows})


def _extend(graph: Graph, bound: Bindings, links: list[Atom], allowed: dict[int, Mask]) -> Iterator[Bindings]:
    """Check the links between bound variables, then bind one more along a link, edges before boxes."""
    for link in links:
        if bound.keys() >= set(link.variables):
            bound = _take(bound, np.flatnonzero(_holds(graph, link, bound)))
    links = [link for link in links if not bound.keys() >= set(link.variables)]
    if not links:
        yield bound
        return
    step = next(link for link in links if bound.keys() & set(link.variables))
    old, new = step.variables if step.variables[0] in bound else step.variables[::-1]
    links.remove(step)
    for position, found in _steps(graph, step, old, bound[old], allowed[new]):
        longer = _take(bound, position)
        usable = np.logical_and.reduce([allowed[new][found], *(found != rows for rows in longer.values())])
        yield from _extend(graph, _take({**longer, new: found}, np.flatnonzero(usable)), links, allowed)


def _steps(graph: Graph, link: Atom, old: int, rows: Rows, allowed: Mask) -> Iterator[tuple[Rows, Rows]]:
    """In chunks: a position in `rows`, which stand for the variable `old`, and an object that the link holds with."""
    if link.kind is Kind.RELATION:
        yield from _edges(graph, link.name, forward=old == link.variables[0]).leaving(rows)
    elif link.kind is Kind.BOX:
        yield from _within_images(graph, link, old, rows, allowed)
    else:
        ways = _ways(graph, link)
        for index, way in enumerate(ways):
            for position, found in _steps(graph, way, old, rows, allowed):
                ends = {variable: rows[position] if variable == old else found for variable in link.variables}
                is_new = ~_any_holds(graph, ways[:index], ends)  # or a match would be found twice
                yield position[is_new], found[is_new]


def _ways(graph: Graph, atom: Atom) -> list[Atom]:
    """An everyday atom's alternatives, without the relations that this graph lacks."""
    return [way for way in alternatives(atom) if way.kind is not Kind.RELATION or way.name in graph.relations]


def _edges(graph: Graph, relation: str, *, forward: bool) -> _Edges:
    """Sorted on first use, and kept for as long as the graph is."""
    kept = _EDGES.setdefault(graph, {})
    if (relation, forward) not in kept:
        sources, targets = graph.pairs(relation)[:: 1 if forward else -1]
        kept[relation, forward] = _Edges(sources, targets, len(graph))
    return kept[relation, forward]


def _is_together(link: Atom) -> bool:
    return (link.kind, link.name) == (TOGETHER.kind, TOGETHER.name)


def _is_dense(ends: Rows, objects: int) -> bool:
    return len(ends) * _DENSE > objects


def _within_images(graph: Graph, link: Atom, old: int, rows: Rows, allowed: Mask) -> Iterator[tuple[Rows, Rows]]:
    """`_steps` along a box predicate."""
    for position, found in _neighbours(graph, rows, allowed) if _is_together(link) else _near(graph, rows):
        if not (usable := allowed[found]).all():
            position, found = position.compress(usable), found.compress(usable)
        ends = {variable: rows[position] if variable == old else found for variable in link.variables}
        linked = np.flatnonzero(_holds(graph, link, ends))
        yield position[linked], found[linked]


def _neighbours(graph: Graph, rows: Rows, allowed: Mask) -> Iterator[tuple[Rows, Rows]]:
    """Every allowed object of each row's image."""
    images = graph.image_of[rows]
    if not box_index(graph).is_crowded[images].any():
        return spans(graph.image_starts[images], graph.image_starts[images + 1])
    others = np.flatnonzero(allowed)
    return ((position, others[at]) for position, at in equal_keys(images, graph.image_of[others]))


def _near(graph: Graph, rows: Rows) -> Iterator[tuple[Rows, Rows]]:
    """At least the objects whose boxes may pass a test with each row's."""
    images, index = graph.image_of[rows], box_index(graph)
    starts = graph.image_starts[images]
    yield from spans(starts, np.where(index.is_crowded[images], starts, graph.image_starts[images + 1]))
    yield from index.near(rows)


def _any_holds(graph: Graph, atoms: list[Atom], bound: Bindings) -> Mask:
    holds = np.zeros(len(next(iter(bound.values()))), dtype=bool)
    for atom in atoms:
        holds |= _holds(graph, atom, bound)
    return holds


def _holds(graph: Graph, atom: Atom, bound: Bindings) -> Mask:
    if atom.kind is Kind.EVERYDAY:
        return _any_holds(graph, _ways(graph, atom), bound)
    rows = [bound[variable] for variable in atom.variables]
    if atom.kind is Kind.RELATION:
        holds = np.zeros(len(rows[0]), dtype=bool)
        for position, found in _edges(graph, atom.name, forward=True).leaving(rows[0]):
            holds[position[found == rows[1][position]]] = True
        return holds
    test = BOX_PREDICATES[atom.name].test
    if test is None:
        return np.ones(len(rows[0]), dtype=bool)  # edges never leave an image, so bound objects share one
    if len(rows) == 1:
        return np.asarray(test(boxes_at(graph, rows[0])))
    return np.asarray(test(*(Box(*graph.boxes.take(side, axis=0).T) for side in rows)))


def _take(bound: Bindings, selection: Rows) -> Bindings:
    return {variable: rows[selection] for variable, rows in bound.items()}


def _mask(graph: Graph, rows: Rows) -> Mask:
    mask = np.zeros(len(graph), dtype=bool)
    mask[rows] = True
    return mask
