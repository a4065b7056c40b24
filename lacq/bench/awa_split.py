"""One seed's split of Animals with Attributes into anchors, examples, a validation half and a test half."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgstore.errors import InputError
from kgstore.features import Features
from kgstore.graph import Floats, Rows, Snapshot
from kgstore.matrices import snapshot_of
from kgstore.readers import Dataset
from lacq.bench.papers.semantic.embedding import Samples
from lacq.core.draws import generator, part_of
from lacq.core.ground_truth import GroundTruth
from lacq.core.items import Appearance, object_items
from lacq.core.strategy import Problem
from rulelearn.patterns import object_patterns
from rulelearn.task import Target

IMAGES_PER_ANCHOR = 30


@dataclass(frozen=True)
class AwaData:
    """The benchmark's data. `descriptions` are for the oracle alone."""

    snapshot: Snapshot
    features: Features
    anchors: tuple[str, ...]
    targets: tuple[str, ...]
    descriptions: Mapping[str, Floats]

    @classmethod
    def of(cls, dataset: Dataset, path: object) -> "AwaData":
        snapshot = snapshot_of(dataset.scenes)
        if dataset.known is None or not dataset.descriptions or len(dataset.scenes.images) != len(snapshot.name_of):
            raise InputError(f"{path}: this is not Animals with Attributes, which has class attributes and a split")
        if dataset.features is None:
            raise InputError(f"{path}: there are no features in it; give them with --features")
        seen = np.unique(snapshot.name_of[Appearance.of(snapshot.nameless, dataset.features).present])
        names = [name for index, name in enumerate(snapshot.names) if index in seen]
        anchors = tuple(name for name in names if name in dataset.known)
        targets = tuple(name for name in names if name not in dataset.known)
        if min(len(anchors), len(targets)) < 2:
            raise InputError(f"{path}: the benchmark needs features for two training classes and two test classes")
        return cls(snapshot, dataset.features, anchors, targets, dataset.descriptions)

    @cached_property
    def appearance(self) -> Appearance:
        return Appearance.of(self.snapshot.nameless, self.features)

    @cached_property
    def ground_truth(self) -> GroundTruth:
        return GroundTruth(self.snapshot, self.snapshot, self.anchors, self.descriptions)

    def check_examples(self, count: int) -> None:
        most = min(len(self._members(name)) for name in self.targets) - 2
        if not 1 <= count <= most:
            raise InputError(
                f"the number of examples must be from 1 to {most}, to leave images for validation and test"
            )

    def anchor_rows(self, seed: int) -> list[Rows]:
        return [self._shuffled(name, seed)[:IMAGES_PER_ANCHOR] for name in self.anchors]

    def split(self, seed: int, examples: int) -> "Split":
        shuffled = [self._shuffled(name, seed) for name in self.targets]
        parts = [np.split(rows, [examples, (len(rows) + examples) // 2]) for rows in shuffled]
        return Split(self, seed, self.anchor_rows(seed), *map(list, zip(*parts, strict=True)))

    def samples(self, by_class: list[Rows]) -> Samples:
        labels = np.repeat(np.arange(len(by_class)), [len(rows) for rows in by_class])
        return Samples(self.appearance.at(np.concatenate(by_class)), labels)

    def _shuffled(self, name: str, seed: int) -> Rows:
        return generator(seed, "split", name).permutation(self._members(name))

    def _members(self, name: str) -> Rows:
        return np.flatnonzero(self.snapshot.named(name) & self.appearance.present)


@dataclass(frozen=True, eq=False)
class Split:
    """Rows of the whole dataset, class by class."""

    data: AwaData
    seed: int
    anchors: list[Rows]
    examples: list[Rows]
    validation: list[Rows]
    test: list[Rows]

    def problem(self, *, with_pool: bool) -> tuple[Problem, Snapshot]:
        """What lacq's learner is given, and the true names of the same items. The test half is in neither."""
        data, whole = self.data, self.data.snapshot.nameless
        rows = np.sort(np.concatenate([*self.anchors, *self.examples, *(self.validation if with_pool else ())]))
        truth = part_of(data.snapshot, np.isin(np.arange(len(whole.image_ids)), whole.image_of[rows]))
        graph = truth.showing(data.anchors)
        features = Features(graph.object_ids, data.appearance.at(rows))
        items = object_items(
            graph, object_patterns(graph), Appearance.of(graph, features), None if with_pool else rows < 0
        )
        examples = (np.searchsorted(rows, np.sort(own)) for own in self.examples)
        return Problem(items, tuple(map(Target, data.targets, examples)), {}, self.seed), truth
