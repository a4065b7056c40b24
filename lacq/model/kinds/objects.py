"""Is this a kite?"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.maths import fit_logistic, single
from lacq.model.draft import DraftOdds
from lacq.model.kinds.base import QuestionKind
from lacq.model.replies import gains_of, likeliest
from lacq.model.sketch import RegionBelief
from lacq.questions.objects import ObjectQuery
from lacq.questions.query import Verdict
from lacq.strategy import Proposal
from lacq.tables.items import Items

SHORTLIST = 1000
PURITY, DOUBT = 0.7, 0.02  # the chance of yes at the heart of the class's region, and far from it
FIRMNESS = 0.5  # against turning toward the answered items
OWN_LABEL = 1.0  # the worth of settling the item itself


class Objects(QuestionKind):
    """An item answered yes also becomes an example."""

    def offers(self, belief: RegionBelief, verdicts: Sequence[Verdict]) -> Iterator[Proposal]:
        sample, at = self.sample, self._shortlist

        def replies(regions: Rows) -> Floats:
            yes = self._chance_of_yes(sample.shares[np.ix_(at, regions)], regions).T
            return np.stack([yes, 1 - yes])

        chances = np.mean([belief.posterior[top] @ replies(top)[0] for top in likeliest(sample, belief)], axis=0)
        gains = gains_of(sample, belief, replies) + OWN_LABEL * chances * (1 - chances) / self.study.likely_size
        for index in np.argsort(-gains, kind="stable"):
            yield Proposal(ObjectQuery(self.study.name, sample.items.ids(sample.rows[at[index]])), float(gains[index]))

    def likelihood(self, verdict: Verdict) -> Floats:
        rows, agreement = answered(self.sample.items, [verdict])
        yes = self._chance_of_yes(self.sample.locate(rows).shares, slice(None))
        return single(np.prod(agreement[:, None] * yes + (1 - agreement[:, None]) * (1 - yes), axis=0))

    def correct(self, draft: DraftOdds, verdicts: Sequence[Verdict]) -> None:
        """A logistic regression on what the sketch still gets wrong."""
        rows, agreement = answered(self.sample.items, verdicts)
        inputs, still = self.sample.locate(rows).points.affine, np.zeros_like(draft.direction)
        draft.turn(fit_logistic(inputs, agreement, prior=still, firmness=FIRMNESS, offsets=draft.log_odds(rows)))

    def _chance_of_yes(self, shares: Floats, regions: Rows | slice) -> Floats:
        share = self.study.likely_size / (self.sample.scale * len(self.sample.rows) + 1)
        return single(DOUBT + PURITY * np.tanh(shares * (2 * share / self.sample.sizes[regions])))

    @cached_property
    def _shortlist(self) -> Rows:
        """The positions in the sample of the pool items that are most like the examples."""
        chances = self.study.first_chances
        return np.argsort(-chances, kind="stable")[: min(SHORTLIST, np.count_nonzero(chances))]


def answered(items: Items, verdicts: Sequence[Verdict]) -> tuple[Rows, Floats]:
    """The rows that object verdicts are about, and the share of voices that said yes to each."""
    verdicts = [verdict for verdict in verdicts if isinstance(verdict.query, ObjectQuery)]
    rows = items.rows_of([verdict.query.subject for verdict in verdicts])
    return rows[rows >= 0], single([verdict.low for verdict in verdicts])[rows >= 0]
