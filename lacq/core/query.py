"""What every kind of question has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from lacq.core.ground_truth import GroundTruth


@dataclass(frozen=True)
class Choice:
    """One possible reply, and the interval of probability that it stands for."""

    key: str
    value: str
    low: float
    high: float
    hint: str = ""

    @property
    def label(self) -> str:
        return f"{self.value} ({self.hint})" if self.hint else self.value


@dataclass(frozen=True)
class Query(ABC):
    """Something that can be asked about a target class or relation."""

    kind: ClassVar[str]
    seconds: ClassVar[float]  # the attention that it is taken to cost

    target: str

    @classmethod
    @abstractmethod
    def about(cls, target: str, subject: tuple[str, ...]) -> Self:
        """The query whose `subject` this is."""

    @property
    @abstractmethod
    def subject(self) -> tuple[str, ...]:
        """What is asked about, as it is stored with the answer."""

    @property
    @abstractmethod
    def text(self) -> str: ...

    @property
    @abstractmethod
    def choices(self) -> tuple[Choice, ...]: ...

    @abstractmethod
    def simulate_answer(self, ground_truth: GroundTruth) -> Choice | None:
        """The reply of someone who knows the withheld names, or None if they cannot tell."""

    def key_for(self, reply: str) -> str | None:
        """The key of the choice that a reply gives by its key or else its word, in any letter case."""
        keys = {word.casefold(): c.key for c in self.choices for word in (c.label, c.value)}
        keys |= {c.key.casefold(): c.key for c in self.choices}
        return keys.get(reply.strip().casefold())


@dataclass(frozen=True)
class AggregatedAnswer:
    """The answers in force to one query, averaged over those who gave them."""

    query: Query
    low: float
    high: float
    voices: int = 1
    is_synthetic: bool = False  # then it counts annotations, where a person speaks of the world


Kinds = tuple[type[Query], ...]
