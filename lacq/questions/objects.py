"""Questions about one object, or one pair."""

from dataclasses import dataclass
from typing import Self

from kgstore.rules import english
from lacq.core.ground_truth import GroundTruth
from lacq.core.query import Choice, Query

YES = Choice("y", "yes", 1.0, 1.0)
NO = Choice("n", "no", 0.0, 0.0)


@dataclass(frozen=True)
class ObjectLocation:
    """Where to look for an object."""

    object_id: str
    image_id: str
    file: str | None  # the photograph's name in the dataset
    photograph: str | None  # its path, if it is found
    box: tuple[float, ...] | None  # x, y, w, h, in pixels of the annotated image size

    def __str__(self) -> str:
        parts = [f"object {self.object_id} in image {self.image_id}", self.photograph or self.file]
        if self.box:
            parts.append("{2:g} x {3:g} at ({0:g}, {1:g})".format(*self.box))
        return ", ".join(filter(None, parts))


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

    def simulate_answer(self, ground_truth: GroundTruth) -> Choice | None:
        is_member = ground_truth.recognises(self.target, self.ids)
        return None if is_member is None else YES if is_member else NO
