"""Questions about one object, or one pair."""

from dataclasses import dataclass
from typing import Self

from kgstore.rules import english
from lacq.questions.query import Choice, Query
from lacq.simulating.witness import Witness

YES = Choice("y", "yes", 1.0, 1.0)
NO = Choice("n", "no", 0.0, 0.0)


@dataclass(frozen=True)
class ObjectQuery(Query):
    """Is this a kite?"""

    kind = "object"
    seconds = 3.7

    ids: tuple[str, ...]

    @classmethod
    def about(cls, target: str, subject: tuple[str, ...]) -> Self:
        return cls(target, subject)

    @property
    def subject(self) -> tuple[str, ...]:
        return self.ids

    @property
    def text(self) -> str:
        return english.object_question(self.target, len(self.ids))

    @property
    def choices(self) -> tuple[Choice, ...]:
        return YES, NO

    def testimony(self, witness: Witness) -> Choice | None:
        is_member = witness.recognises(self.target, self.ids)
        return None if is_member is None else YES if is_member else NO
