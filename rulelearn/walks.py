"""Hops between objects, and the chains of up to three hops that lead from an object to a terminal.

A terminal is the unary atom that ends a chain, such as `wheel(Z)`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kgstore.graph import Graph, Rows, incidence
from kgstore.rules.join import equal_keys, expand
from kgstore.rules.rule import Atom, Body, Kind

MAX_HOPS = 3
NO_HOP = -1
ANYTHING = 0  # the terminal that holds for every object

_MOST_WALKS = 100_000  # of one length; a denser graph is thinned evenly
_COMPARED_IMAGES = 2_000  # in which kinds of hop are compared
_ALIKE, _LEAST_SHARED = 0.95, 100  # the share and the number of their hops that make two kinds one


@dataclass(frozen=True, eq=False)
class Hops:
    """Hop `i` leads from `source[i]` to `target[i]`, and satisfies `links[kind[i]]`. Sorted by source."""

    source: Rows
    kind: Rows
    target: Rows

    @classmethod
    def of(cls, parts: Sequence[tuple[Rows, Rows, Rows]]) -> "Hops":
        source, kind, target = np.hstack([np.empty((3, 0), dtype=np.int32), *parts])
        order = np.argsort(source, kind="stable")
        order = order[source[order] != target[order]]
        return cls(source[order].astype(np.intp), kind[order], target[order].astype(np.intp))


@dataclass(frozen=True, eq=False)
class HopIndex:
    """What chains are made of. A chain is a row of `MAX_HOPS` kinds of hop, padded with NO_HOP, and a terminal."""

    links: tuple[Atom, ...]  # over a hop's source, 0, and its target, 1
    terminals: tuple[Atom | None, ...]
    is_terminal: sparse.csr_array  # (objects, terminals)

    def body(self, chain: Rows) -> Body:
        *kinds, terminal = chain.tolist()
        links = [self.links[kind] for kind in kinds if kind != NO_HOP]
        atoms = [Atom(a.kind, a.name, (a.variables[0] + n, a.variables[1] + n)) for n, a in enumerate(links)]
        if end := self.terminals[terminal]:
            atoms.append(Atom(end.kind, end.name, (len(links),)))
        return tuple(atoms)

    def chains(self, hops: Hops, starts: Rows) -> tuple[Rows, Rows]:
        """The chains that hold for each start, with repeats: positions in `starts`, and chains."""
        origins, chains = [], []
        for origin, kinds, end in _walks(hops, starts):
            padded = np.full((len(end), MAX_HOPS), NO_HOP)
            padded[:, : kinds.shape[1]] = kinds
            for walk, terminal in expand(self.is_terminal, end):
                origins.append(origin[walk])
                chains.append(np.column_stack([padded[walk], terminal]))
        return np.concatenate(origins), np.concatenate(chains)

    def keys(self, chains: Rows) -> Rows:
        """One number for each distinct chain."""
        keys = chains[:, -1].astype(np.uint64)
        for kinds in chains[:, :-1].T:  # wraps around past 64 bits, where a clash only loses a proposal
            keys = keys * np.uint64(len(self.links) + 1) + (kinds + 1).astype(np.uint64)
        return keys


def edge_hop_index(graph: Graph) -> tuple[HopIndex, Hops]:
    """Annotated edges in both directions, which lead to anything or to a known class."""
    links = tuple(Atom(Kind.RELATION, name, ends) for name in graph.relations for ends in ((0, 1), (1, 0)))
    terminals = (None, *(Atom(Kind.CLASS, name, (0,)) for name in graph.classes))
    anything = sparse.csc_array(np.ones((len(graph), 1), dtype=bool))
    is_terminal = sparse.hstack([anything, graph.members], format="csc").tocsr()
    pairs = {kind: graph.pairs(links[kind].name)[:: -1 if kind % 2 else 1] for kind in _unlike_kinds(graph)}
    parts = [(source, np.full(len(source), kind, dtype=np.int32), target) for kind, (source, target) in pairs.items()]
    return HopIndex(links, terminals, is_terminal), Hops.of(parts)


def _unlike_kinds(graph: Graph) -> list[int]:
    """One of each set of kinds that link the same pairs, forward if possible.

    In GQA "to the left of" backwards is "to the right of", which would give a chain of three hops eight spellings.
    """
    is_compared = graph.image_of % (len(graph.image_ids) // _COMPARED_IMAGES + 1) == 0
    subjects, relation, objects = graph.edges[is_compared[graph.edges[:, 0]]].astype(np.int64).T
    pairs, pair = np.unique_inverse(np.append(subjects * len(graph) + objects, objects * len(graph) + subjects))
    size = len(graph.relations)
    table = incidence(pair, np.append(relation, relation + size), (len(pairs), 2 * size)).astype(np.int32)
    shared = sparse.coo_array(table.T @ table)
    most = np.maximum(shared.diagonal()[shared.row], shared.diagonal()[shared.col])
    repeats = shared.col[(shared.row < shared.col) & (shared.data >= np.maximum(_ALIKE * most, _LEAST_SHARED))]
    return [2 * (column % size) + column // size for column in np.setdiff1d(np.arange(2 * size), repeats).tolist()]


def distinct_groups(which: Rows, group: Rows, size: int) -> Rows:
    """For each number below `size`, in how many groups it occurs in `which`."""
    return np.bincount(np.unique(group.astype(np.int64) * size + which) % max(size, 1), minlength=size)


def _walks(hops: Hops, starts: Rows) -> Iterator[tuple[Rows, Rows, Rows]]:
    """The walks of each length that meet no object twice: their start's position, kinds of hop and last object."""
    origin, visited, kinds = np.arange(len(starts)), starts[:, None], np.empty((len(starts), 0), dtype=np.intp)
    for _ in range(MAX_HOPS):
        ends = visited[:, -1]
        total = int((hops.source.searchsorted(ends, side="right") - hops.source.searchsorted(ends)).sum())
        stride = total // _MOST_WALKS + 1
        found = [(walk[::stride].copy(), hop[::stride].copy()) for walk, hop in equal_keys(ends, hops.source)]
        walk, hop = (np.concatenate(column) for column in zip(*found, strict=True))
        fresh = (visited[walk] != hops.target[hop, None]).all(axis=1)
        walk, hop = walk[fresh], hop[fresh]
        visited = np.column_stack([visited[walk], hops.target[hop]])
        origin, kinds = origin[walk], np.column_stack([kinds[walk], hops.kind[hop]])
        yield origin, kinds, visited[:, -1]
