"""What the loop asks of a way of learning. The default and the papers' recipes all implement it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from kgstore.graph import Floats, Rows
from lacq.questions import Kinds
from lacq.questions.query import Query, Verdict
from lacq.tables.items import Items
from rulelearn.task import Candidate, Target


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that a strategy starts from."""

    items: Items
    targets: tuple[Target, ...]  # one may have no examples at all, when a user only states rules for it
    candidates: Mapping[str, Sequence[Candidate]]  # per target, best first
    seed: int = 0
    cache: Path | None = None  # a folder for whatever depends only on `items` and `seed`


@dataclass(frozen=True)
class Proposal:
    """A query worth asking. Gains compare across kinds and targets: the expected fall in the share of wrong labels."""

    query: Query
    gain: float


@dataclass(frozen=True)
class Outlook:
    """A quick estimate of a target's labels, for showing between questions."""

    labelled: int
    precision: float | None


class Classifier(Protocol):
    """One trained model over all targets. It works on any items, seen or not, and needs no store."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        """Shaped (rows, classes), from appearance and the graph. What a row lacks of 1 is "none of these"."""

    def appearance_scores(self, vectors: Floats) -> Floats:
        """Shaped (vectors, classes), from appearance alone; the highest is the likeliest."""

    def save(self, folder: Path) -> None:
        """Write `model.safetensors` and `model.json`, whose "kind" says how to load them."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Labels and a classifier, derived from examples and verdicts."""

    probabilities: Mapping[str, Floats]  # per target, (items,): 1 for examples, 0 outside the pool
    classifier: Classifier
    resembles: Mapping[str, tuple[tuple[str, float], ...]] = field(default_factory=dict)  # nearest known classes


class Strategy(Protocol):
    """Built from a `Problem`. Each method is a pure function of its arguments, whatever was called before."""

    def propose(
        self, target: str, verdicts: Sequence[Verdict], kinds: Kinds, asked: Collection[Query]
    ) -> Proposal | None:
        """The query with the most gain per second that is not in `asked`. `verdicts` are those about this target."""

    def outlook(self, target: str, verdicts: Sequence[Verdict]) -> Outlook: ...

    def fit(self, verdicts: Sequence[Verdict]) -> Fit:
        """Learn all targets together."""
