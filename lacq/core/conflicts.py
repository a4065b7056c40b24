"""Resolving conflicts between classes that were fitted apart and label the same object. Nothing is retrained."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Rows
from kgstore.records import ClassSpec
from lacq.core.labels import ANSWER, EXAMPLE, MODEL, Labels
from lacq.core.learned_labels import Learned
from lacq.core.metrics import LABEL_THRESHOLD

CLAIM = 0.05  # a class affects its rivals only on objects that it finds at least this likely
_TIE = 1.001  # keeps two classes that are equally sure below 0.5, whatever the rounding
_DOUBT = 1e-6  # the floor of 1 - p, which keeps odds finite


@dataclass(frozen=True)
class Competitor:
    """A class or a relation, and the fit that labelled it."""

    name: str
    arity: int
    order: int
    overlaps: tuple[str, ...]
    simulated: bool
    fit: str

    @classmethod
    def of(cls, spec: ClassSpec, fit: str) -> "Competitor":
        return cls(spec.name, spec.arity, spec.order, spec.overlaps, spec.simulated, fit)


def compete(one: ClassSpec | Competitor, other: ClassSpec | Competitor) -> bool:
    """Classes exclude each other unless either declares an overlap. Relations never do."""
    may_overlap = one.name in other.overlaps or other.name in one.overlaps
    return one.arity == other.arity == 1 and one.name != other.name and not may_overlap


def claims_of(labels: Labels) -> Labels:
    """The labels that can affect a rival."""
    return labels.at_least(CLAIM)


class ConflictResolver:
    """One softmax over all classes and "none", from each class's own probability p.

    With odds o = p / (1 - p), a class gets o / (1 + o + the sum of its rivals' o), so at most one reaches 0.5. Rivals
    of the same fit are left out of the sum, since their probabilities exclude each other already. An object that a
    person gave to a rival gets 0.
    """

    def __init__(self, claims: Mapping[Competitor, Labels]) -> None:
        self._claims = {competitor.name: labels for competitor, labels in claims.items()}
        self._competitors = {competitor.name: competitor for competitor in claims}
        self._classes = [competitor for competitor in claims if competitor.arity == 1]
        own = [claims[competitor] for competitor in self._classes]
        self._odds = _table(own, [_odds(labels) for labels in own])
        self._given = _table(own, [self._precedence(e.name, claims[e]) for e in self._classes])

    def resolve(self, name: str, labels: Labels) -> Labels:
        """The final form of any of a class's own labels."""
        me = self._competitors[name]
        rivals = np.flatnonzero([compete(me, other) for other in self._classes])
        if not len(rivals):
            return labels
        rows, own, sources = labels.objects[:, 0], labels.probabilities, labels.sources
        at = np.flatnonzero((sources == MODEL) & (rows < self._odds.shape[0]))
        is_apart = np.array([compete(me, other) and other.fit != me.fit for other in self._classes])
        odds, doubt = (self._odds @ is_apart)[rows[at]], np.maximum(1 - own[at].astype(float), _DOUBT)
        probabilities = own.copy()
        probabilities[at] = own[at] / (1 + _TIE * odds * doubt)
        given = self._given[:, rivals].tocoo()
        at = np.flatnonzero(np.isin(rows, given.row))
        strongest = np.zeros(given.shape[0])
        np.maximum.at(strongest, given.row, given.data)
        lost = at[strongest[rows[at]] > self._precedence(name, labels)[at]]
        probabilities[lost] = 0
        if len(overruled := lost[sources[lost] == EXAMPLE]):
            sources = sources.copy()
            sources[overruled] = ANSWER
        return Labels(labels.objects, probabilities, sources)

    def positives(self, name: str) -> Labels:
        """The resolved labels that reach the threshold."""
        return self.resolve(name, self._claims[name].at_least(LABEL_THRESHOLD)).at_least(LABEL_THRESHOLD)

    def learned(self) -> tuple[Learned, ...]:
        """Every class's positives, for the rules of later classes."""
        return tuple(Learned.of(name, self.positives(name).objects) for name in self._competitors)

    def _precedence(self, name: str, labels: Labels) -> Floats:
        """Zero unless a person gave the label. An answer outranks an example, and a later class an earlier one."""
        ranked = sorted(self._classes, key=lambda competitor: (competitor.order, competitor.name))
        place = np.float32(1 + ranked.index(self._competitors[name]))
        is_given = (labels.sources != MODEL) & (labels.probabilities >= LABEL_THRESHOLD)
        return np.asarray(is_given * place + (is_given & (labels.sources == ANSWER)) * np.float32(len(ranked)))


def _table(claims: list[Labels], values: list[Floats]) -> sparse.csc_array:
    """Shaped (objects, claims), up to the last object that is claimed."""
    rows: Rows = np.concatenate([np.zeros(0, np.int32), *(labels.objects[:, 0] for labels in claims)])
    columns = np.repeat(np.arange(len(claims)), [len(labels.objects) for labels in claims])
    shape = rows.max(initial=0) + 1, len(claims)
    table = sparse.csc_array((np.concatenate([np.zeros(0), *values]), (rows, columns)), shape=shape)
    table.eliminate_zeros()
    return table


def _odds(labels: Labels) -> Floats:
    chances = labels.probabilities.astype(float)
    return np.asarray(chances / np.maximum(1 - chances, _DOUBT))
