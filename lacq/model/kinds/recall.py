"""How often is a kite in the sky?"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Rows
from lacq.model.answers import BOUNDS, recall_chances
from lacq.model.draft import Draft
from lacq.model.kinds.base import RuleKind, body_of
from lacq.model.maths import TINY, single
from lacq.model.study import Menu
from lacq.questions.query import Verdict
from lacq.questions.rules import RecallQuery

SPREAD = 0.5  # in log-odds: how far a class's own rate tends to be from that of its regions
_SHIFTS = single(np.linspace(-4, 4, 41))


class Recall(RuleKind):
    """An answer favours the regions where the rule holds that often."""

    query = RecallQuery
    other_things = 1

    def chances(self, menu: Menu, regions: Rows | slice, bounds: Sequence[float] = BOUNDS) -> Floats:
        return recall_chances(menu.rates[regions], menu.ceilings, bounds)

    def correct(self, draft: Draft, verdicts: Sequence[Verdict]) -> None:
        """Move part of the class into or out of each rule, keeping its size."""
        for verdict in verdicts:
            body = body_of(verdict)
            masses = expit(draft.sampled) * self.survey.in_pool + TINY
            rate = masses[self.survey.positions(self.study.covered(body))].sum() / masses.sum()
            rates = rate * np.exp(_SHIFTS) / (1 + rate * np.expm1(_SHIFTS))
            (fits,) = recall_chances(rates, self.study.entry(body).ceilings, (verdict.low, verdict.high))
            shift = float(np.average(_SHIFTS, weights=fits * np.exp(-0.5 * (_SHIFTS / SPREAD) ** 2)))
            draft.shift(body, shift)
            draft.lift(-float(np.log1p(rate * np.expm1(shift))))
