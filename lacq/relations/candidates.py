"""The rules that a person can be asked about a relation, and which of them earlier answers have settled."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Mask, Rows
from kgstore.rules import join
from kgstore.rules.concepts import by_concept
from kgstore.rules.geometry import BOX_PREDICATES
from kgstore.rules.pair_english import is_mutual
from kgstore.rules.rule import TOGETHER, Atom, Kind, Rule, alternatives
from lacq.core.items import Items
from lacq.core.maths import one_hot
from lacq.core.query import AggregatedAnswer, Query
from lacq.questions.rules import LEVELS, PrecisionQuery, RecallQuery, RuleQuery
from rulelearn.pairs import pair_rows
from rulelearn.patterns import X, Y

_ALWAYS, _NEVER = LEVELS[0].low, LEVELS[-1].high
_CONCEPTS, _CONCEPT_PAIRS = 10, 16  # those that hold most of the relation
_LEAST_SHARE, _LEAST_PRECISION_SHARE = 0.01, 0.025  # of the relation, for a rule to be asked about
_LEAST_ANNOTATED = 0.1  # of the pairs that a link covers, for its words to suit two classes


def _both_ways(kind: Kind, *names: str) -> tuple[Atom, ...]:
    return tuple(Atom(kind, name, ends) for name in names for ends in ((X, Y), (Y, X)))


_NEXT_TO = Atom(Kind.EVERYDAY, "next_to", (X, Y))
_PLACES = (*_both_ways(Kind.BOX, "box_above", "box_in_top", "box_in_bottom"), Atom(Kind.BOX, "box_beside", (X, Y)))
_CONDITIONS = (TOGETHER, _NEXT_TO, *_both_ways(Kind.EVERYDAY, "on", "in"))


@dataclass(frozen=True, eq=False)
class RuleCandidates:
    """One relation's, with the pairs of its sample that each covers."""

    name: str
    items: Items
    rows: Rows

    def recall(self, masses: Floats) -> Iterator[tuple[Rule, Mask]]:
        """Who does it, what it is done to, and where one is on the other. `masses` add up to 1."""
        for side in (X, Y):
            for atom in self._main_concepts(side, masses):
                yield self._rule(TOGETHER, atom), self._holds(atom)
        for link in _PLACES:
            if masses @ self._holds(link) >= _LEAST_SHARE:
                yield self._rule(link), self._holds(link)

    def precision(self, masses: Floats) -> Iterator[tuple[Rule, Mask]]:
        """Two kinds of thing and one condition. These tell the relation's size."""
        ends = [(x, y) for x in self._main_concepts(X, masses) for y in self._main_concepts(Y, masses)]
        shares = {(x, y): masses @ (self._holds(x) & self._holds(y)) for x, y in ends if x.names != y.names}
        for x, y in sorted(shares, key=lambda pair: -shares[pair])[:_CONCEPT_PAIRS]:
            for link in _CONDITIONS:
                covers = self._holds(x) & self._holds(y) & self._holds(link)
                if masses @ covers >= _LEAST_PRECISION_SHARE and self._suits(link, covers):
                    yield self._rule(link, x, y), covers

    def _suits(self, link: Atom, covers: Mask) -> bool:
        """A person's box may lie in a building's, though nobody says that a person is on it. Edges show who would."""
        edges = [atom for atom in alternatives(link) if atom.kind is Kind.RELATION]
        if any(atom.name == self.name for atom in edges):
            return False
        if link in (TOGETHER, _NEXT_TO):
            return True
        annotated = np.any([self._holds(atom)[covers] for atom in edges], axis=0)
        return bool(annotated.sum() > 2 + _LEAST_ANNOTATED * len(annotated))

    def _main_concepts(self, side: int, masses: Floats) -> list[Atom]:
        shares = self._members[side].T @ masses
        best = np.argsort(-shares, kind="stable")[:_CONCEPTS]
        return [Atom.of_classes(self._concepts[index], side) for index in best if shares[index] >= _LEAST_SHARE]

    def _rule(self, *atoms: Atom) -> Rule:
        return Rule(self.name, atoms, 2)

    @cached_property
    def _concepts(self) -> list[list[str]]:
        return list(by_concept(self.items.graph.classes).values())

    @cached_property
    def _members(self) -> list[sparse.csr_array]:
        """For each side, shaped (sample, concepts)."""
        graph = self.items.graph
        column_of = {name: column for column, names in enumerate(self._concepts) for name in names}
        concepts = one_hot(np.array([column_of[name] for name in graph.classes], int), len(self._concepts))
        return [graph.members[objects] @ concepts for objects in self.items.objects[self.rows].T]

    @cached_property
    def _holds(self) -> Callable[[Atom], Mask]:
        return cache(lambda atom: np.any([self._plainly_holds(each) for each in alternatives(atom)], axis=0))

    def _plainly_holds(self, atom: Atom) -> Mask:
        graph, ends = self.items.graph, self.items.objects[self.rows].T[list(atom.variables)]
        if atom.kind is Kind.CLASS:
            return np.isin(ends[0], graph.of_class(atom.name))
        if atom.kind is Kind.RELATION:
            return np.isin(pair_rows(graph, *ends), pair_rows(graph, *graph.pairs(atom.name)))
        test = BOX_PREDICATES[atom.name].test
        return test(*(join.boxes_at(graph, end) for end in ends)) if test else np.ones(len(self.rows), bool)


def role_of(query: Query) -> int | None:
    """X if a query asks who does it, Y if it asks what it is done to, and otherwise None."""
    classes = _classes(query.rule) if isinstance(query, RecallQuery) else []
    return classes[0].variables[0] if len(classes) == 1 else None


def is_about_place(query: Query) -> bool:
    """Whether it is a rule that names no class."""
    return isinstance(query, RuleQuery) and not _classes(query.rule)


def is_redundant(query: RuleQuery, aggregates: Sequence[AggregatedAnswer], asked: Collection[Query]) -> bool:
    """Whether it was asked in other words, or follows from the answers."""
    if _topic(query) in {_topic(other) for other in asked if isinstance(other, RuleQuery)}:
        return True
    recalls = [(each, each.query.rule) for each in aggregates if isinstance(each.query, RecallQuery)]
    if is_about_place(query):
        return any(each.low >= _ALWAYS and is_about_place(each.query) for each, _ in recalls)
    for atom in _classes(query.rule):
        said = [(each, _classes(rule)[0]) for each, rule in recalls if role_of(each.query) == atom.variables[0]]
        if any(each.high <= _NEVER for each, other in said if other == atom):
            return True
        if sum(each.low for each, other in said if other != atom) >= _ALWAYS:
            return True
    return False


def _classes(rule: Rule) -> list[Atom]:
    return [atom for atom in rule.body if atom.kind is Kind.CLASS]


def _topic(query: RuleQuery) -> object:
    """Two kinds of thing are asked about once. A relation that holds both ways is not asked both ways."""
    atoms = _classes(query.rule) or query.rule.body
    topic = frozenset((atom.names, () if is_mutual(query.target) else atom.variables) for atom in atoms)
    return isinstance(query, PrecisionQuery), topic
