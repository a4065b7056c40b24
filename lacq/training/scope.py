"""What one group of classes is allowed to see of the store's data."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kgstore.errors import InputError
from kgstore.graph import UNNAMED, Graph, Snapshot
from kgstore.records import ClassSpec
from lacq.core.items import Appearance, Items, object_items
from lacq.core.learned_labels import Learned, with_learned, without_relations
from lacq.core.pairs import pair_items
from lacq.core.pattern_files import load_patterns, save_patterns
from rulelearn.patterns import Patterns, object_patterns


@dataclass(frozen=True)
class Scope:
    """The names and relations that a fit may see. In a simulation, every object with another name joins the pool."""

    known: tuple[str, ...]
    simulated: bool
    arity: int = 1  # of the items: objects, or pairs
    hidden: tuple[str, ...] = ()  # relations whose annotated edges are not shown
    learned: tuple[Learned, ...] = ()
    overlapped: tuple[str, ...] = ()  # known names whose objects join the pool

    @classmethod
    def of(
        cls, own: Sequence[ClassSpec], taught: Collection[ClassSpec], *, known: Iterable[str], simulated: bool
    ) -> "Scope":
        """No class sees its own name. The names of others that were `taught` are hidden only if they are withheld."""
        unseen = [*own, *(spec for spec in taught if simulated or spec.simulated)]
        classes, relations = ({spec.name for spec in unseen if spec.arity == size} for size in (1, 2))
        return cls(tuple(sorted(set(known) - classes)), simulated, own[0].arity if own else 1, tuple(sorted(relations)))

    def overlapping(self, names: Collection[str]) -> "Scope":
        return replace(self, overlapped=tuple(name for name in self.known if name in names))

    @property
    def without_learned(self) -> "Scope":
        """The key under which its pattern table is cached, so that later classes reuse the table."""
        return replace(self, learned=())

    def graph(self, snapshot: Snapshot) -> Graph:
        """What was given, without what was learned."""
        return without_relations(snapshot.showing(self.known), self.hidden)

    def items(self, snapshot: Snapshot, *, appearance: Appearance | None = None, cache: Path | None = None) -> Items:
        """`cache` is a folder that belongs to `without_learned` and this snapshot."""
        graph = self.graph(snapshot)
        if self.arity == 2:
            items = pair_items(graph, appearance)
        else:
            patterns = self._kept_patterns(graph, cache / "patterns") if cache else object_patterns(graph)
            has_unnamed = snapshot.has_unnamed
            own_pool = (snapshot.name_of == UNNAMED) | (not has_unnamed)  # every object, if all are named
            pool = None if self.simulated else own_pool
            items = object_items(graph, patterns, appearance, pool, may_hide_known=has_unnamed)
        if self.overlapped:
            is_overlapped = [name in self.overlapped for name in items.known]
            items = replace(items, pool=items.pool | np.isin(items.known_of, np.flatnonzero(is_overlapped)))
        return for_rules(with_labels(items, self.learned)) if self.learned else items

    def _kept_patterns(self, graph: Graph, path: Path) -> Patterns:
        if path.exists():
            with suppress(InputError):  # a damaged table is built again
                return load_patterns(path)
        patterns = object_patterns(graph)
        save_patterns(patterns, path)
        return patterns


def with_labels(items: Items, learned: Sequence[Learned]) -> Items:
    """What a model gets: earlier labels in the graph but not in the table, so all classes share a pool model."""
    extended = frozenset(each.name for each in learned) & {*items.graph.classes, *items.graph.relations}
    return replace(items, graph=with_learned(items.graph, learned), extended=extended)


def for_rules(items: Items) -> Items:
    """What the rule learners get: patterns of the whole graph, learned labels included."""
    return replace(items, patterns=object_patterns(items.graph), extended=frozenset()) if items.arity == 1 else items
