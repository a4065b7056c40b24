"""If something is in the sky, how often is it a kite?"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from kgstore.graph import Floats, Rows
from lacq.maths import single
from lacq.model.draft import DraftOdds
from lacq.model.groundwork import Menu
from lacq.model.kinds.base import RuleKind, body_of
from lacq.model.replies import BOUNDS, precision_chances
from lacq.questions.query import Verdict
from lacq.questions.rules import PrecisionQuery

SLACK = 1.0  # in log-odds: about one level
SCORED = 400
_SHIFTS = single(np.linspace(-20, 20, 401))


class Precision(RuleKind):
    """The share is of everything that the rule covers, known classes included, as a person would count."""

    query = PrecisionQuery
    other_things = 2

    def chances(self, menu: Menu, regions: Rows | slice, bounds: Sequence[float] = BOUNDS) -> Floats:
        return precision_chances(single(self.study.likely_size * menu.rates[regions] / (menu.coverages + 1)), bounds)

    def correct(self, draft: DraftOdds, verdicts: Sequence[Verdict]) -> None:
        for verdict in verdicts:
            body = body_of(verdict)
            covered = self.study.covered(body)
            in_pool = covered[self.sample.items.pool[covered]]
            if len(in_pool):
                scores = draft.log_odds(in_pool[:: 1 + len(in_pool) // SCORED])
                high = verdict.high * len(covered) / len(in_pool)
                draft.shift(body, _least_shift(scores, verdict.low, high))


def _least_shift(scores: Floats, low: float, high: float) -> float:
    """What brings the mean chance to within a level of the answer. Only "usually" and "always" may move it far."""
    means = expit(scores + _SHIFTS[:, None]).mean(axis=1)
    least, most = np.interp(expit(logit([low, min(high, 1)]) + np.array([-SLACK, SLACK])), means, _SHIFTS)
    if low > 0.5:  # then at least that share is to be labelled
        least = max(least, 0.5 - np.quantile(scores, 1 - low, method="lower"))
    return float(np.clip(np.clip(0, least, max(least, most)), -2 * SLACK, np.inf if low > 0.4 else SLACK))
