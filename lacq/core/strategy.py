"""The protocol of a strategy, which chooses questions and fits a classifier, and the values that cross it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.core.items import Items
from lacq.core.labels import Labels
from lacq.core.looks import LookTable
from lacq.core.maths import unit
from lacq.core.query import AggregatedAnswer, Kinds, Query
from rulelearn.task import Candidate, Target


@dataclass(frozen=True, eq=False)
class TextVectors:
    """From the text side of the image-text model whose vectors the features begin with. Each has length 1."""

    names: Mapping[str, Floats]  # per target: of its description, or else its name
    vocabulary: Floats  # (words, dimensions): everyday nouns, which a name must beat
    temperature: float  # the model's factor from a cosine to a logit
    looks: LookTable | None = None  # of the vocabulary's words

    @classmethod
    def of(cls, names: Mapping[str, Floats], vocabulary: Floats, looks: LookTable | None = None) -> "TextVectors":
        """From vectors whose length is the temperature."""
        temperature = float(np.linalg.norm(vocabulary[0]))
        return cls({name: unit(vector) for name, vector in names.items()}, unit(vocabulary), temperature, looks)


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that a strategy starts from."""

    items: Items
    targets: tuple[Target, ...]  # one may have no examples at all, when a user only states rules for it
    candidates: Mapping[str, Sequence[Candidate]]  # per target, best first
    seed: int = 0
    cache: Path | None = None  # a folder for whatever depends only on `items` and `seed`
    text: TextVectors | None = None


@dataclass(frozen=True)
class Proposal:
    """A query worth asking. Gains compare across kinds and targets: the expected fall in the share of wrong labels."""

    query: Query
    gain: float


@dataclass(frozen=True, eq=False)
class Preview:
    """A target's labels between questions: those that a fit would give, for the pool or a sample of it."""

    labels: Labels
    scale: float  # how many pool items each of the model's labels stands for; 1 for the whole pool
    deviation: float | None = None  # as in `Fit`
    offset: float = 0.0  # as in `Fit`


class Predictor(Protocol):
    """One trained model over all targets. It works on any items, seen or not, and needs no store."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        """Shaped (rows, classes), from appearance and the graph. What a row lacks of 1 is "none of these"."""


class Classifier(Predictor, Protocol):
    """A predictor that can be saved. Those of format 1 can only be loaded."""

    def appearance_scores(self, vectors: Floats) -> Floats:
        """Shaped (vectors, classes), from appearance alone; the highest is the likeliest."""

    def save(self, folder: Path) -> None:
        """Write `model.safetensors` and `model.json`, whose "kind" says how to load them."""


@dataclass(frozen=True, eq=False)
class Fit:
    """What a strategy returns for its targets, before conflicts with other groups are resolved."""

    probabilities: Mapping[str, Floats]  # per target, (items,): after `override`; otherwise 0 outside the pool
    classifier: Classifier
    resembles: Mapping[str, tuple[tuple[str, float], ...]] = field(default_factory=dict)  # nearest known classes
    deviations: Mapping[str, float] = field(default_factory=dict)  # of an error that all of a target's log-odds share
    offsets: Mapping[str, float] = field(default_factory=dict)  # how far they were raised above calibrated ones


class Strategy(Protocol):
    """Built from a `Problem`. Each method is a pure function of its arguments, whatever was called before."""

    def propose(
        self, target: str, aggregates: Sequence[AggregatedAnswer], kinds: Kinds, asked: Collection[Query]
    ) -> Proposal | None:
        """The query with the most gain per second that is not in `asked`. `aggregates` are those about this target."""

    def preview(self, target: str, aggregates: Sequence[AggregatedAnswer]) -> Preview:
        """`aggregates` are those about all targets, which compete."""

    def fit(self, aggregates: Sequence[AggregatedAnswer]) -> Fit:
        """Learn all targets together."""
