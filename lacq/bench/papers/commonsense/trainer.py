"""Training a classifier on the labels that a method has acquired. Every method uses this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kgstore.graph import Rows
from lacq.bench.papers.commonsense.classifier import PaperClassifier
from lacq.bench.papers.commonsense.inputs import Inputs, Learner
from lacq.bench.papers.commonsense.network import (
    Labelled,
    NetworkSettings,
    Weights,
    new_body,
    train,
    with_head,
    without_head,
)
from lacq.core.draws import generator
from lacq.core.items import NO_CLASS, Items
from lacq.core.strategy import Fit
from rulelearn.task import Target

NOTHING: Rows = np.empty(0, dtype=np.int64)

_MOST_KNOWN = 30_000  # items that pre-training reads


@dataclass(frozen=True, eq=False)
class AcquiredLabels:
    """The rows that questions have labelled for one target."""

    yes: Rows = field(default_factory=NOTHING.copy)
    no: Rows = field(default_factory=NOTHING.copy)
    accepted: Rows = field(default_factory=NOTHING.copy)  # because a rule covers them


@dataclass(frozen=True, eq=False)
class NetworkTrainer:
    """Trains one kind of learner for some targets. `validation` holds further members of each, to stop training by."""

    items: Items
    targets: tuple[Target, ...]
    seed: int
    learner: Learner = "MLP"
    validation: Sequence[Rows] = ()
    training: NetworkSettings = field(default_factory=NetworkSettings)
    body: Weights | None = None  # the hidden layers to start from, in place of the pre-trained ones

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.items, self.targets, self.learner)

    @cached_property
    def known(self) -> Labelled:
        """A sample of the items of known classes."""
        rows = np.flatnonzero(self.items.known_of != NO_CLASS)
        rows = generator(self.seed, "known").permutation(rows)[:_MOST_KNOWN]
        return Labelled(self.inputs.of_items(self.items, rows), self.items.known_of[rows])

    @cached_property
    def pretrained(self) -> Weights:
        """Hidden layers that were trained to tell the known classes apart."""
        random = generator(self.seed, "pre-training")
        body = new_body(self.inputs.width, self.training, random)
        if not self.known:
            return body
        return without_head(train(with_head(body, len(self.items.known)), self.known, self.training, random))

    def fit(self, labels: Mapping[str, AcquiredLabels]) -> Fit:
        """Examples and answered objects keep their labels; the rest of the pool gets the classifier's."""
        classifier = self.classifier(labels)
        pool = np.flatnonzero(self.items.pool)
        chances = np.zeros((len(self.targets), len(self.items)), dtype=np.float32)
        chances[:, pool] = classifier.probabilities(self.items, pool).T
        for target, row in zip(self.targets, chances, strict=True):
            row[labels[target.name].no] = 0
            row[labels[target.name].yes] = row[target.examples] = 1
        return Fit(dict(zip(classifier.classes, chances, strict=True)), classifier)

    def classifier(self, labels: Mapping[str, AcquiredLabels]) -> PaperClassifier:
        """Train on the positives and the negatives, with as many background items as positives."""
        random = generator(self.seed, "training")
        own = [labels[target.name] for target in self.targets]
        members = [
            np.unique(np.concatenate([target.examples, its.yes, its.accepted]))
            for target, its in zip(self.targets, own, strict=True)
        ]
        weights = train(
            with_head(self.body or self.pretrained, len(members) + 1),
            self.labelled([*members, self._background(np.concatenate(members), random)]),
            self.training,
            random,
            negatives=self.labelled([its.no for its in own]),
            validation=self.labelled(self.validation),
        )
        return PaperClassifier(tuple(target.name for target in self.targets), self.inputs, weights)

    def labelled(self, groups: Sequence[Rows]) -> Labelled:
        """Each group of rows as a class."""
        classes = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])
        return Labelled(self.inputs.of_items(self.items, np.concatenate([NOTHING, *groups])), classes)

    def _background(self, positives: Rows, random: np.random.Generator) -> Rows:
        """Items of known classes or, where there are none, any others."""
        is_free = np.ones(len(self.items), dtype=bool)
        is_free[positives] = False
        is_known = is_free & (self.items.known_of != NO_CLASS)
        rows = np.flatnonzero(is_known if is_known.any() else is_free)
        count = max(1, len(positives))
        return random.choice(rows, count, replace=count > len(rows)) if len(rows) else NOTHING
