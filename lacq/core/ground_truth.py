"""The withheld names, as the synthetic oracle consults them. No learner is ever handed a `GroundTruth`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kgstore.graph import Floats, Graph, Mask, Snapshot
from kgstore.rules.rule import Kind, Rule
from lacq.core.items import covered_items
from lacq.core.looks import everyday_looks
from rulelearn.pairs import related
from rulelearn.patterns import Patterns, object_patterns


@dataclass(frozen=True)
class RuleCounts:
    """How many items satisfy a rule's body, its head, and both."""

    covered: int
    members: int
    both: int


def bearing(snapshot: Snapshot, name: str, arity: int) -> Mask:
    """Which objects, or which pairs, were annotated with a name, withheld or not."""
    return snapshot.named(name) if arity == 1 else related(snapshot.nameless, name)


@dataclass(eq=False)
class GroundTruth:
    """Knows every name in some images, and can recognise any one object or pair that it is shown."""

    labelled: Snapshot  # the scenes that it generalises from
    shown: Snapshot  # the scenes that object questions point into
    known: tuple[str, ...]
    descriptions: Mapping[str, Floats] = field(default_factory=dict)  # such as AwA's attributes

    def tally(self, rule: Rule) -> RuleCounts:
        """Counted among all objects, of a known class or not, as a person would."""
        graph = self._graph
        if not (set(rule.names(Kind.RELATION)) <= set(graph.relations) and self._knows(rule.names(Kind.CLASS))):
            return RuleCounts(0, 0, 0)  # the user taught something that the annotations lack
        if not set(rule.names(Kind.CLASS)) <= set(graph.classes):
            graph = self.labelled.showing(rule.names(Kind.CLASS))
        members = bearing(self.labelled, rule.head, rule.arity)
        covered = covered_items(graph, rule)
        return RuleCounts(len(covered), int(members.sum()), int(members[covered].sum()))

    def recognises(self, name: str, ids: tuple[str, ...]) -> bool | None:
        rows = self.shown.nameless.rows_of(ids)
        if (rows < 0).any():
            return None
        if len(rows) == 1:
            return bool(self.shown.named(name)[rows[0]])
        return bool((np.column_stack(self.shown.nameless.pairs(name)) == rows).all(axis=1).any())

    def distance(self, name: str, other: str) -> float | None:
        """How unlike two classes are: by their descriptions, or else by their attributes and surroundings.

        An everyday noun is compared with the looks of the class's members.
        """
        first, second = self._describe(name), self._describe(other)
        looks, table = self.labelled.nameless.looks, everyday_looks()
        if looks and other in table.nouns and other not in self.known and (rows := self.labelled.named(name)).any():
            first = np.unpackbits(looks.bits[rows], axis=1, count=len(looks.phrases)).mean(axis=0)
            second = table.rates[table.nouns.index(other)]
        return None if first is None or second is None else float(np.linalg.norm(first - second))

    def _knows(self, names: tuple[str, ...]) -> bool:
        return all(name in self.known or name in self.labelled.names for name in names)

    def _describe(self, name: str) -> Floats | None:
        if self.descriptions:
            return self.descriptions.get(name)
        rows = np.flatnonzero(self.labelled.named(name))
        return np.sqrt(self._patterns.matrix[rows].mean(axis=0)) if len(rows) else None

    @cached_property
    def _graph(self) -> Graph:
        return self.labelled.showing(self.known)

    @cached_property
    def _patterns(self) -> Patterns:
        return object_patterns(self._graph)
