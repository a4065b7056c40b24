"""Is a zebra more like a horse or a cow?"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Rows
from lacq.maths import single
from lacq.model.draft import DraftOdds
from lacq.model.kinds.base import QuestionKind
from lacq.model.replies import gains_of
from lacq.model.sketch import RegionBelief
from lacq.questions.query import Verdict
from lacq.questions.similarity import SimilarityQuery
from lacq.strategy import Proposal

SHORTLIST = 16  # a person can compare only with classes that the new one is at all like
NOISE = 0.15  # in likeness
SLIP = 0.1  # the chance of either reply whatever is true


class Similarity(QuestionKind):
    """An answer favours the regions that are nearer to the chosen known class than to the other."""

    def offers(self, belief: RegionBelief, verdicts: Sequence[Verdict]) -> Iterator[Proposal]:
        anchors = self.study.groundwork.anchors
        nearest = np.argsort(-anchors.expected(belief), kind="stable")[:SHORTLIST]
        first, second = np.sort(nearest)[np.array(np.triu_indices(len(nearest), 1))]
        gains = gains_of(self.sample, belief, partial(self._replies, first, second))
        for at in np.argsort(-gains, kind="stable"):
            query = SimilarityQuery(self.study.name, anchors.names[first[at]], anchors.names[second[at]])
            yield Proposal(query, float(gains[at]))

    def likelihood(self, verdict: Verdict) -> Floats:
        """With "neither", or people who disagree, it is highest where the two are equally near."""
        names = self.study.groundwork.anchors.names
        if not set(names).issuperset(verdict.query.subject):
            return np.ones_like(self.sample.sizes)
        first, second = (np.array([names.index(name)]) for name in verdict.query.subject)
        for_first, for_second = self._replies(first, second, slice(None))[:, :, 0]
        return single(for_first**verdict.low * for_second ** (1 - verdict.low))

    def correct(self, draft: DraftOdds, verdicts: Sequence[Verdict]) -> None:
        """These answers name no item."""

    def _replies(self, first: Rows, second: Rows, regions: Rows | slice) -> Floats:
        likeness = self.study.groundwork.anchors.likeness[regions]
        for_first = SLIP + (1 - 2 * SLIP) * expit((likeness[:, first] - likeness[:, second]) / NOISE)
        return np.stack([for_first, 1 - for_first])
