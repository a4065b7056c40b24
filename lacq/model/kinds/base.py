"""What the model needs to know about a kind of question."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from kgstore.graph import Floats, Rows
from kgstore.rules.rule import Body
from lacq.model.draft import DraftOdds
from lacq.model.groundwork import Menu
from lacq.model.replies import BOUNDS, gains_of
from lacq.model.sketch import RegionBelief
from lacq.model.study import Study
from lacq.questions.query import Verdict
from lacq.questions.rules import RuleQuery
from lacq.strategy import Proposal


class QuestionKind(ABC):
    """How one kind of question about one target is chosen, and what its answers mean."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.sample = study.sample

    @abstractmethod
    def offers(self, belief: RegionBelief, verdicts: Sequence[Verdict]) -> Iterator[Proposal]:
        """Every question that could be asked, best first, with gains from `gains_of`."""

    @abstractmethod
    def likelihood(self, verdict: Verdict) -> Floats:
        """The chance of this answer, were the class each region."""

    @abstractmethod
    def correct(self, draft: DraftOdds, verdicts: Sequence[Verdict]) -> None:
        """Add what these answers say directly about the items that they name."""


class RuleKind(QuestionKind):
    """Questions about a rule, in one direction."""

    query: type[RuleQuery]
    other_things: int  # how many a question may mention and still be judged in ten seconds

    @abstractmethod
    def chances(self, menu: Menu, regions: Rows | slice, bounds: Sequence[float] = BOUNDS) -> Floats:
        """Shaped (replies, regions, bodies); by default for the five levels."""

    def offers(self, belief: RegionBelief, verdicts: Sequence[Verdict]) -> Iterator[Proposal]:
        study, most = self.study, self.sample.items.arity + self.other_things
        bodies = [body for menu in study.menus for body in menu.bodies]
        gains = np.concatenate([self.gains(menu, belief, verdicts) for menu in study.menus])
        for index in np.argsort(-gains, kind="stable"):
            if study.is_sensible(bodies[index]) and (rule := study.rule(bodies[index])).variable_count <= most:
                yield Proposal(self.query(study.name, rule), float(gains[index]))

    def gains(self, menu: Menu, belief: RegionBelief, verdicts: Sequence[Verdict]) -> Floats:
        return gains_of(self.sample, belief, partial(self.chances, menu))

    def likelihood(self, verdict: Verdict) -> Floats:
        return self.chances(self.study.entry(body_of(verdict)), slice(None), (verdict.low, verdict.high))[0, :, 0]


def body_of(verdict: Verdict) -> Body:
    assert isinstance(verdict.query, RuleQuery)
    return verdict.query.rule.body
