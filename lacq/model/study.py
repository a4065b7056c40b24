"""One target, and the rules that could be asked about it."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Rows, incidence
from kgstore.rules.rule import Body, Kind, Rule
from lacq.maths import single
from lacq.model.chart import Placed
from lacq.model.groundwork import Groundwork, Menu
from lacq.model.sketch import RegionBelief, Sketches
from rulelearn.task import Candidate, Target

CANDIDATES = 16
MAX_ATOMS = 4  # a longer rule cannot be read and judged in ten seconds
_SIDEWAYS = re.compile(r"(?<![a-z])(left|right)(?![a-z])", re.IGNORECASE)  # depends on where the camera stood


class Study:
    """Holds what depends on a target but on no answer."""

    def __init__(self, groundwork: Groundwork, target: Target, candidates: Sequence[Candidate]) -> None:
        self.groundwork = groundwork
        self.sample = groundwork.sample
        self.name = target.name
        self.examples = target.examples
        self._candidates = candidates
        self.covered = cache(self._covered)
        self.entry = cache(self._entry)

    def rule(self, body: Body) -> Rule:
        return Rule(self.name, body, self.sample.items.arity)

    def belief(self, examples: Rows) -> RegionBelief:
        """A region that a known class fills is unlikely to be a new one."""
        return RegionBelief.of_examples(self.sample, self.locate(examples), self.sample.pool_parts)

    def locate(self, rows: Rows) -> Placed:
        """The target's own examples are placed only once."""
        if np.isin(rows, self.examples).all():
            return self._placed[np.searchsorted(np.sort(self.examples), rows)]
        return self.sample.locate(rows)

    @cached_property
    def _placed(self) -> Placed:
        return self.sample.locate(np.sort(self.examples))

    @cached_property
    def menus(self) -> list[Menu]:
        """The commonest patterns, and the best of the rules that the examples suggest."""
        suggested = [candidate.rule.body for candidate in self._candidates if self.is_sensible(candidate.rule.body)]
        common = self.groundwork.common_menu
        own = [body for body in suggested if body not in common.place_of][:CANDIDATES]
        return [common, self._menu(own)] if own else [common]

    @cached_property
    def first_chances(self) -> Floats:
        """Of the sample's items, from the examples alone; 0 for those, and outside the pool."""
        sample, weights = self.sample, self.groundwork.practice.drill(len(self.examples), answered=True).first
        sketch = Sketches.of(sample, [self.belief(self.examples)])
        chances = expit(sketch.scores(sample.placed, weights[None])[:, 0])
        chances[sample.positions(self.examples)] = 0
        return single(chances * sample.in_pool)

    @cached_property
    def likely_size(self) -> float:
        """A first guess at the number of members: one cluster's worth, or the examples again."""
        pool = self.sample.scale * int(self.sample.in_pool.sum())
        return max(pool * float(np.median(self.sample.sizes[self.sample.chart.spans[0]])), len(self.examples), 3)

    def is_sensible(self, body: Body) -> bool:
        """Whether a person could judge the rule, and it does not lean on the target itself."""
        names = [atom.name for atom in body if atom.kind in (Kind.CLASS, Kind.RELATION)]
        relations = [atom.name for atom in body if atom.kind is Kind.RELATION]
        return len(body) <= MAX_ATOMS and self.name not in names and not any(map(_SIDEWAYS.search, relations))

    def _covered(self, body: Body) -> Rows:
        return self.sample.items.covered(self.rule(body))

    def _entry(self, body: Body) -> Menu:
        """A menu of one rule, which may be any that a user states."""
        for menu in self.menus:
            if body in menu.place_of:
                at = [menu.place_of[body]]
                return Menu((body,), menu.covers[at], menu.rates[:, at], menu.coverages[at])
        return self._menu([body])

    def _menu(self, bodies: Sequence[Body]) -> Menu:
        excerpt = self.sample.excerpt
        covered = [excerpt.covered(self.rule(body)) for body in bodies]
        inside = [self.sample.positions(rows) for rows in covered]
        sets = np.repeat(np.arange(len(bodies)), [len(rows) for rows in inside])
        covers = incidence(sets, np.concatenate(inside), (len(bodies), len(self.sample.rows))).astype(np.float32)
        coverages = single([len(rows) * excerpt.scale for rows in covered])
        return Menu(tuple(bodies), covers, self.sample.rates(covers), coverages)
