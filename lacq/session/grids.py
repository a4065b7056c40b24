"""Asking about several objects at once."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from kgstore.graph import Mask, Rows
from lacq.core.query import AggregatedAnswer, Query
from lacq.core.strategy import Proposal
from lacq.questions.objects import ObjectQuery

SIZES = (4, 6, 8, 12, 18, 24)
SECONDS_PER_OBJECT = 0.7  # assumed: nobody has been timed on a grid
_GROWTH = 0.5


@dataclass(frozen=True)
class Grid:
    """Object queries that are answered in one step."""

    queries: tuple[Query, ...]
    gain: float = 0.0

    @property
    def seconds(self) -> float:
        """The attention that it is taken to cost. A grid of one costs what an object question does."""
        return ObjectQuery.seconds + SECONDS_PER_OBJECT * (len(self.queries) - 1)


@runtime_checkable
class BatchStrategy(Protocol):
    """A strategy that can choose objects whose answers complement each other."""

    def propose_batch(
        self,
        target: str,
        aggregates: Sequence[AggregatedAnswer],
        asked: Collection[Query],
        can_show: Callable[[Rows], Mask],
        is_open: Callable[[Query], bool],
    ) -> Iterator[Proposal]:
        """Each gain is what its answer adds to those before it. `can_show` is given rows of the items."""


def grid_size(answered: int) -> int:
    """A grid is at most half of what is known, since the first answers change most what is worth asking."""
    return max(size for size in SIZES if size <= max(_GROWTH * answered, SIZES[0]))
