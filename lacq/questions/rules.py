"""Questions about a rule, in either direction."""

from dataclasses import dataclass
from typing import Self

from kgstore.rules import english
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Rule
from lacq.core.ground_truth import GroundTruth
from lacq.core.query import Choice, Query

LEVELS = (
    Choice("1", "always", 0.8, 1.0, "over 80%"),
    Choice("2", "usually", 0.45, 0.8, "45 to 80%"),
    Choice("3", "sometimes", 0.15, 0.45, "15 to 45%"),
    Choice("4", "rarely", 0.03, 0.15, "3 to 15%"),
    Choice("5", "never", 0.0, 0.03, "under 3%"),
)


def level_at(share: float) -> Choice:
    return next(level for level in LEVELS if share >= level.low)


def level_of(part: int, whole: int) -> Choice | None:
    """The level that holds this share, or None for a share of nothing."""
    return level_at(part / whole) if whole else None


@dataclass(frozen=True)
class RuleQuery(Query):
    """How often a rule's body and its head go together."""

    seconds = 8.3

    rule: Rule

    @classmethod
    def about(cls, target: str, subject: tuple[str, ...]) -> Self:
        return cls(target, parse_rule(subject[0]))

    @property
    def subject(self) -> tuple[str, ...]:
        return (str(self.rule),)

    @property
    def choices(self) -> tuple[Choice, ...]:
        return LEVELS


@dataclass(frozen=True)
class PrecisionQuery(RuleQuery):
    """If something is in the sky, how often is it a kite?"""

    kind = "precision"

    @property
    def text(self) -> str:
        return english.precision_question(self.rule)

    def simulate_answer(self, ground_truth: GroundTruth) -> Choice | None:
        tally = ground_truth.tally(self.rule)
        return level_of(tally.both, tally.covered)


@dataclass(frozen=True)
class RecallQuery(RuleQuery):
    """How often is a kite in the sky?"""

    kind = "recall"

    @property
    def text(self) -> str:
        return english.recall_question(self.rule)

    def simulate_answer(self, ground_truth: GroundTruth) -> Choice | None:
        tally = ground_truth.tally(self.rule)
        return level_of(tally.both, tally.members)
