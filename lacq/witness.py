"""The withheld names, as the synthetic oracle consults them. No learner is ever handed a `Witness`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kgstore.graph import Floats, Graph, Snapshot
from kgstore.rules import join
from kgstore.rules.rule import Kind, Rule
from rulelearn.patterns import Patterns, object_patterns


@dataclass(frozen=True)
class Tally:
    """How many items satisfy a rule's body, its head, and both."""

    covered: int
    members: int
    both: int


@dataclass(eq=False)
class Witness:
    """Knows every name in some images, and can recognise any one object that it is shown."""

    labelled: Snapshot  # the scenes that it generalises from
    shown: Snapshot  # the scenes that object questions point into
    known: tuple[str, ...]
    descriptions: Mapping[str, Floats] = field(default_factory=dict)  # such as AwA's attributes

    def tally(self, rule: Rule) -> Tally:
        """Counted among all objects, of a known class or not, as a person would."""
        graph = self._graph
        if not set(rule.names(Kind.CLASS)) <= set(graph.classes):
            graph = self.labelled.showing(rule.names(Kind.CLASS))
        members = self.labelled.named(rule.head)
        covered = join.covered(graph, rule)
        return Tally(len(covered), int(members.sum()), int(members[covered].sum()))

    def recognises(self, name: str, ids: tuple[str, ...]) -> bool | None:
        (row,) = self.shown.nameless.rows_of(ids)
        return None if row < 0 else bool(self.shown.named(name)[row])

    def distance(self, name: str, other: str) -> float | None:
        """How unlike two classes are: by their descriptions, or else by their attributes and surroundings."""
        first, second = self._describe(name), self._describe(other)
        return None if first is None or second is None else float(np.linalg.norm(first - second))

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
