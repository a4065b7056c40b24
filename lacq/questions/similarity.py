"""Questions that compare a class with two known ones."""

from dataclasses import dataclass
from typing import Self

from kgstore.rules import english
from lacq.core.ground_truth import GroundTruth
from lacq.core.query import Choice, Query


@dataclass(frozen=True)
class SimilarityQuery(Query):
    """Is a zebra more like a horse or a cow? A choice's interval is the chance that `first` is the nearer."""

    kind = "similarity"
    seconds = 5.0  # neither paper timed it; it is read faster than a rule, and needs more thought than an object

    first: str
    second: str

    @classmethod
    def about(cls, target: str, subject: tuple[str, ...]) -> Self:
        return cls(target, *subject)

    @property
    def subject(self) -> tuple[str, ...]:
        return self.first, self.second

    @property
    def text(self) -> str:
        return english.similarity_question(self.target, self.first, self.second)

    @property
    def choices(self) -> tuple[Choice, ...]:
        return Choice("1", self.first, 1.0, 1.0), Choice("2", self.second, 0.0, 0.0), Choice("n", "neither", 0.5, 0.5)

    def simulate_answer(self, ground_truth: GroundTruth) -> Choice | None:
        to_first, to_second = (
            ground_truth.distance(self.target, self.first),
            ground_truth.distance(self.target, self.second),
        )
        if to_first is None or to_second is None:
            return None
        first, second, neither = self.choices
        return first if to_first < to_second else second if to_second < to_first else neither
