"""How often is a kite in the sky?"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Rows
from lacq.maths import TINY, single
from lacq.model.draft import DraftOdds
from lacq.model.groundwork import Menu
from lacq.model.kinds.base import RuleKind, body_of
from lacq.model.replies import BOUNDS, recall_chances
from lacq.model.sketch import RegionBelief
from lacq.questions.query import Verdict
from lacq.questions.rules import RecallQuery, RuleQuery

# In log-odds: how far a class's own rate tends to be from the sketch's. Without looks, patterns must do all the work.
SPREAD, SPREAD_WITHOUT_LOOKS = 0.4, 1.7
SURPRISE, SURPRISE_SPREAD = 0.1, 3.0  # how often it is much further, as when a look-alike is mixed in
DIRECT = 0.3  # the worth of correcting the items that a rule covers, beside that of choosing among regions
NOISE = 0.08  # of the answer alone, on the scale of RECALL_NOISE, which also covers the regions' misfit
_SHIFTS = single(np.linspace(-4, 4, 41))


class Recall(RuleKind):
    """An answer favours the regions where the rule holds that often."""

    query = RecallQuery
    other_things = 1

    def chances(self, menu: Menu, regions: Rows | slice, bounds: Sequence[float] = BOUNDS) -> Floats:
        return recall_chances(menu.rates[regions], menu.ceilings, bounds)

    def gains(self, menu: Menu, belief: RegionBelief, verdicts: Sequence[Verdict]) -> Floats:
        """A rule is also worth asking if it splits the likeliest items, and the examples leave its rate in doubt."""
        chances = self.study.first_chances
        stakes = chances**2
        total = stakes.sum() + TINY
        for verdict in verdicts:
            if isinstance(verdict.query, RuleQuery):  # much of what it covers is corrected already
                stakes[self.study.entry(body_of(verdict)).covers.indices] *= 0.3
        rates, split = menu.covers @ chances / (chances.sum() + TINY), menu.covers @ stakes / total
        doubt = 1 / (self._spread**-2 + len(belief.examples) * rates * (1 - rates))
        noise = (2 * NOISE) ** 2 / (rates * (1 - rates) + 0.05)
        return single(super().gains(menu, belief, verdicts) + DIRECT * split * (1 - split) * doubt**2 / (doubt + noise))

    def correct(self, draft: DraftOdds, verdicts: Sequence[Verdict]) -> None:
        """Move part of the class into or out of each rule, keeping its size."""
        for verdict in verdicts:
            body = body_of(verdict)
            masses = expit(draft.sampled) * self.sample.in_pool + TINY
            rate = masses[self.study.entry(body).covers.indices].sum() / masses.sum()
            rates = rate * np.exp(_SHIFTS) / (1 + rate * np.expm1(_SHIFTS))
            (fits,) = recall_chances(rates, self.study.entry(body).ceilings, (verdict.low, verdict.high), NOISE)
            shift = float(np.average(_SHIFTS, weights=fits * self._shift_prior))
            draft.shift(body, shift)
            draft.lift(-float(np.log1p(rate * np.expm1(shift))))

    @cached_property
    def _shift_prior(self) -> Floats:
        parts = ((1 - SURPRISE, self._spread), (SURPRISE, SURPRISE_SPREAD))
        return single(sum(share / spread * np.exp(-0.5 * (_SHIFTS / spread) ** 2) for share, spread in parts))

    @cached_property
    def _spread(self) -> float:
        return SPREAD if self.sample.has_looks else SPREAD_WITHOUT_LOOKS
