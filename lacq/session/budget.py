"""How much attention a run may ask for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kgstore.errors import InputError
from lacq.core.query import Kinds
from lacq.questions import BY_KIND


@dataclass(frozen=True)
class Budget:
    """Limits on new questions; None is no limit. Seconds are each kind's nominal cost, so a run repeats exactly."""

    questions: int | None = 5  # per class
    seconds: float | None = None  # per class
    total: int | None = None  # questions over all classes, spent where they gain most
    until_sure: bool = False  # whether a class is left once further answers would add little

    def __post_init__(self) -> None:
        if any(limit is not None and not 0 <= limit < math.inf for limit in (self.questions, self.seconds, self.total)):
            raise InputError("a budget must be a finite number, zero or more")

    def affordable(self, kinds: Kinds, *, spent: Sequence[str], spent_in_all: int) -> Kinds:
        """The kinds that may still be asked about a class on which questions of the `spent` kinds were asked."""
        if self.total is not None and spent_in_all >= self.total:
            return ()
        if self.questions is not None and len(spent) >= self.questions:
            return ()
        left = math.inf if self.seconds is None else self.seconds - sum(BY_KIND[kind].seconds for kind in spent)
        return tuple(query for query in kinds if query.seconds <= left + 1e-9)
