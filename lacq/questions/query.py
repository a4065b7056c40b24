"""What every kind of question has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from lacq.witness import Witness


@dataclass(frozen=True)
class Choice:
    """One possible reply, and the interval of probability that it stands for."""

    key: str
    value: str
    low: float
    high: float
    hint: str = ""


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
    def testimony(self, witness: Witness) -> Choice | None:
        """The reply of someone who knows the withheld names, or None if they cannot tell."""


@dataclass(frozen=True)
class Verdict:
    """The answers in force to one query, averaged over those who gave them."""

    query: Query
    low: float
    high: float
    voices: int = 1
