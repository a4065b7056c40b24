"""One target, and the rules that could be asked about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit

from kgstore.graph import Floats, Rows, incidence
from kgstore.rules.rule import Body, Kind, Rule
from lacq.model.anchors import Anchors
from lacq.model.answers import ceilings_of
from lacq.model.maths import single
from lacq.model.practice import Practice
from lacq.model.sketch import Belief, Sketches
from lacq.model.survey import Survey
from rulelearn.task import Candidate, Target

COMMON_PATTERNS, CANDIDATES = 500, 16
MAX_ATOMS = 4  # a longer rule cannot be read and judged in ten seconds
_SIDEWAYS = re.compile(r"(?<![a-z])(left|right)(?![a-z])", re.IGNORECASE)  # depends on where the camera stood


@dataclass(frozen=True, eq=False)
class Menu:
    """Rule bodies, and how they lie on the chart."""

    bodies: tuple[Body, ...]
    covers: sparse.csr_array  # (bodies, the survey's items)
    rates: Floats  # (regions, bodies)
    coverages: Floats  # (bodies,): over all items, in the pool or not

    @cached_property
    def ceilings(self) -> Floats:
        return ceilings_of(self.rates)


class Study:
    """Holds what depends on a target but on no answer."""

    def __init__(
        self, practice: Practice, target: Target, common: Menu, candidates: Sequence[Candidate], anchors: Anchors
    ) -> None:
        self.anchors = anchors
        self.survey = practice.survey
        self._practice = practice
        self.name = target.name
        self.examples = target.examples
        self._common = common
        self._candidates = candidates
        self.covered = cache(self._covered)
        self.entry = cache(self._entry)

    def rule(self, body: Body) -> Rule:
        return Rule(self.name, body, self.survey.items.arity)

    def belief(self, examples: Rows) -> Belief:
        """A region that a known class fills is unlikely to be a new one."""
        return Belief.of_examples(self.survey, *self.survey.locate(examples), self.survey.pool_parts)

    @cached_property
    def menus(self) -> list[Menu]:
        """The commonest patterns, and the best of the rules that the examples suggest."""
        suggested = [candidate.rule.body for candidate in self._candidates if self.is_sensible(candidate.rule.body)]
        listed = set(self._common.bodies)
        own = [body for body in suggested if body not in listed][:CANDIDATES]
        return [self._common, self._menu(own)] if own else [self._common]

    @cached_property
    def first_chances(self) -> Floats:
        """Of the survey's items, from the examples alone; 0 for those, and outside the pool."""
        survey, weights = self.survey, self._practice.lesson(len(self.examples), answered=True).first
        sketch = Sketches.of(survey, [self.belief(self.examples)])
        chances = expit(sketch.scores(survey.points, survey.shares, survey.chart.spans, weights[None])[:, 0])
        chances[survey.positions(self.examples)] = 0
        return single(chances * survey.in_pool)

    @cached_property
    def likely_size(self) -> float:
        """A first guess at the number of members: one cluster's worth, or the examples again."""
        pool = self.survey.scale * int(self.survey.in_pool.sum())
        return max(pool * float(np.median(self.survey.sizes[self.survey.chart.spans[0]])), len(self.examples), 3)

    def is_sensible(self, body: Body) -> bool:
        """Whether a person could judge the rule, and it does not lean on the target itself."""
        names = [atom.name for atom in body if atom.kind in (Kind.CLASS, Kind.RELATION)]
        relations = [atom.name for atom in body if atom.kind is Kind.RELATION]
        return len(body) <= MAX_ATOMS and self.name not in names and not any(map(_SIDEWAYS.search, relations))

    def _covered(self, body: Body) -> Rows:
        return self.survey.items.covered(self.rule(body))

    def _entry(self, body: Body) -> Menu:
        """A menu of one rule, which may be any that a user states."""
        for menu in self.menus:
            if body in menu.bodies:
                at = [menu.bodies.index(body)]
                return Menu((body,), menu.covers[at], menu.rates[:, at], menu.coverages[at])
        return self._menu([body])

    def _menu(self, bodies: Sequence[Body]) -> Menu:
        inside = [self.survey.positions(self.covered(body)) for body in bodies]
        sets = np.repeat(np.arange(len(bodies)), [len(rows) for rows in inside])
        covers = incidence(sets, np.concatenate(inside), (len(bodies), len(self.survey.rows))).astype(np.float32)
        coverages = single([len(self.covered(body)) for body in bodies])
        return Menu(tuple(bodies), covers, self.survey.rates(covers), coverages)


def common_menu(survey: Survey) -> Menu:
    """The commonest patterns, which every target may ask about."""
    patterns, bodies = survey.items.patterns, survey.chart.space.bodies[:COMMON_PATTERNS]
    coverages = patterns.matrix.sum(axis=0)[[patterns.column_of[body] for body in bodies]]
    covers = sparse.csr_array(survey.points.facts[:, : len(bodies)].T > 0, dtype=np.float32)
    return Menu(bodies, covers, np.ascontiguousarray(survey.fact_rates[:, : len(bodies)]), single(coverages))
