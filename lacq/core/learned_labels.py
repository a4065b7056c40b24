"""Learned labels as part of the graph, where rules can mention them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kgstore.graph import Graph, Rows, incidence


@dataclass(frozen=True)
class Learned:
    """The objects, or the pairs, that an earlier class labels. It is plain, so that it can be sent to a worker."""

    name: str
    arity: int
    packed: bytes

    @classmethod
    def of(cls, name: str, objects: Rows) -> "Learned":
        return cls(name, objects.shape[1], objects.astype("<i4").tobytes())

    @property
    def objects(self) -> Rows:
        """Shaped (labels, arity): rows of the graph."""
        return np.frombuffer(self.packed, "<i4").reshape(-1, self.arity)


def with_learned(graph: Graph, learned: Sequence[Learned]) -> Graph:
    """A name that the graph has already keeps its annotated members."""
    if classes := {each.name: _members(graph, each) for each in learned if each.arity == 1}:
        members = {name: graph.of_class(name) for name in graph.classes} | classes
        names = sorted(members)
        columns = np.repeat(np.arange(len(names)), [len(members[name]) for name in names])
        matrix = incidence(np.concatenate([members[name] for name in names]), columns, (len(graph), len(names)))
        graph = replace(graph, classes=tuple(names), members=matrix.tocsc())
    if relations := {each.name: _pairs(graph, each) for each in learned if each.arity == 2}:
        graph = _with_edges(graph, _edges(graph) | relations)
    return graph


def without_relations(graph: Graph, names: Collection[str]) -> Graph:
    if set(names).isdisjoint(graph.relations):
        return graph
    return _with_edges(graph, {name: pairs for name, pairs in _edges(graph).items() if name not in names})


def _members(graph: Graph, learned: Learned) -> Rows:
    return np.union1d(graph.of_class(learned.name), learned.objects[:, 0])


def _pairs(graph: Graph, learned: Learned) -> Rows:
    if learned.name not in graph.relations:
        return learned.objects
    return np.unique(np.vstack([np.column_stack(graph.pairs(learned.name)), learned.objects]), axis=0)


def _edges(graph: Graph) -> dict[str, Rows]:
    return {name: np.column_stack(graph.pairs(name)) for name in graph.relations}


def _with_edges(graph: Graph, pairs: Mapping[str, Rows]) -> Graph:
    names = sorted(pairs)
    edges = [np.insert(pairs[name], 1, index, axis=1) for index, name in enumerate(names)]
    return replace(graph, relations=tuple(names), edges=np.vstack([graph.edges[:0], *edges]))
