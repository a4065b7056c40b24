"""One seed's split of a scene-graph dataset into pool, oracle and test images, and scoring on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kgstore.errors import InputError
from kgstore.features import Features
from kgstore.graph import Rows, Snapshot
from lacq.core.draws import ORACLE_SHARE, draw_examples, image_lots, part_of
from lacq.core.ground_truth import GroundTruth
from lacq.core.items import Appearance, Items, object_items
from lacq.core.metrics import average_precision
from lacq.core.query import AggregatedAnswer, Kinds
from lacq.core.strategy import Fit, Problem, Strategy
from lacq.session.answer_log import MemoryAnswerLog, aggregate_answers
from lacq.session.budget import Budget
from lacq.session.oracle import Oracle, SyntheticOracle, run_session
from lacq.session.session import Session
from rulelearn.learn import learn_rules
from rulelearn.patterns import object_patterns
from rulelearn.task import Target

KNOWN, TARGETS = 50, 70
TEST_SHARE = 0.1
# With a second dataset as the oracle, the first is small: it keeps more test images, and only classes with enough data.
SMALL_TEST_SHARE, SMALL_RANKS, SMALL_MIN_OBJECTS = 0.3, 200, 30


@dataclass(frozen=True)
class Corpus:
    """A benchmark's data. `oracle` is a second dataset that ranks the names and answers the questions."""

    snapshot: Snapshot
    features: Features | None
    oracle: Snapshot | None = None

    @cached_property
    def known(self) -> tuple[str, ...]:
        return self._ranked[:KNOWN]

    @cached_property
    def targets(self) -> tuple[str, ...]:
        if self.oracle is None:
            return self._ranked[KNOWN : KNOWN + TARGETS]
        seen = np.ones(len(self.snapshot.name_of), dtype=bool)
        if self.features is not None:
            seen = Appearance.of(self.snapshot.nameless, self.features).present
        names = self._ranked[KNOWN:SMALL_RANKS]
        return tuple(name for name in names if (self.snapshot.named(name) & seen).sum() >= SMALL_MIN_OBJECTS)

    @cached_property
    def _ranked(self) -> tuple[str, ...]:
        return tuple(name for name, _ in (self.oracle or self.snapshot).by_frequency())


@dataclass(frozen=True)
class Scores:
    """Top-1 accuracy on test objects from appearance alone and with the graph, and mean AP over the pool."""

    top1: float | None
    top1_graph: float
    map: float


@dataclass(frozen=True, eq=False)
class Trial:
    """Learners get `items`. The rest is for the oracle and for scoring."""

    seed: int
    names: tuple[str, ...]
    items: Items
    pool_truth: Snapshot
    ground_truth: GroundTruth
    test_items: Items
    test_truth: Snapshot

    @classmethod
    def of(cls, corpus: Corpus, seed: int) -> "Trial":
        lots = image_lots(corpus.snapshot, seed)
        is_test = lots >= 1 - (SMALL_TEST_SHARE if corpus.oracle else TEST_SHARE)
        is_oracle = lots < (0 if corpus.oracle else ORACLE_SHARE)
        pool, test = part_of(corpus.snapshot, ~is_test & ~is_oracle), part_of(corpus.snapshot, is_test)
        ground_truth = GroundTruth(corpus.oracle or part_of(corpus.snapshot, is_oracle), pool, corpus.known)
        trial = cls.of_parts(corpus, seed, pool, ground_truth, test)
        if not len(trial.tested_rows):
            raise InputError(
                f"too little data for the benchmark: beyond the {KNOWN} most frequent names, which are known, "
                "it needs one with two objects in the pool's images and one in the test images"
            )
        return trial

    @classmethod
    def of_parts(cls, corpus: Corpus, seed: int, pool: Snapshot, ground_truth: GroundTruth, test: Snapshot) -> "Trial":
        """The targets are the corpus's that have an example and one more object in the pool."""
        items = items_of(pool, corpus)
        seen = items.appearance.present if items.appearance else True
        names = tuple(name for name in corpus.targets if (pool.named(name) & seen).sum() >= 2)
        return cls(seed, names, items, pool, ground_truth, items_of(test, corpus), test)

    @cached_property
    def tested_rows(self) -> Rows:
        """The test objects of the target classes, with features if there are any."""
        appearance = self.test_items.appearance
        indices = [index for index, name in enumerate(self.test_truth.names) if name in self.names]
        return np.flatnonzero(np.isin(self.test_truth.name_of, indices) & (appearance.present if appearance else True))

    def targets(self, examples: int) -> tuple[Target, ...]:
        """Each class with its examples: as many as asked for, but never more than half of its pool objects."""
        return tuple(Target(name, self._examples(name, examples)) for name in self.names)

    def problem(self, targets: Sequence[Target], **options: Any) -> Problem:
        """`options` go to `learn_rules`."""
        items = self.items
        candidates = learn_rules(items.graph, items.patterns, targets, seed=self.seed, pool=items.pool, **options)
        return Problem(items, tuple(targets), candidates, self.seed)

    def ask(
        self, strategy: Strategy, names: Sequence[str], kinds: Kinds, budget: Budget, oracle: Oracle | None = None
    ) -> tuple[AggregatedAnswer, ...]:
        """Run the loop, by default against the synthetic oracle."""
        oracle = oracle or SyntheticOracle(self.ground_truth)
        answer_log = MemoryAnswerLog(self.items.graph)
        run_session(Session(dict.fromkeys(names, strategy), answer_log, oracle.respondent, kinds, budget), oracle)
        return aggregate_answers(answer_log.answers())

    def score(self, fit: Fit, targets: Sequence[Target]) -> Scores:
        truth = np.column_stack([self.test_truth.named(name) for name in fit.classifier.classes])
        appearance = self.test_items.appearance
        rows = np.flatnonzero(truth.any(axis=1) & (appearance.present if appearance else True))

        def accuracy(scores: np.ndarray) -> float:
            return float(truth[rows, scores.argmax(axis=1)].mean())

        return Scores(
            top1=accuracy(fit.classifier.appearance_scores(appearance.at(rows))) if appearance else None,
            top1_graph=accuracy(fit.classifier.probabilities(self.test_items, rows)),
            map=float(np.mean([self.average_precision(fit, target) for target in targets])),
        )

    def average_precision(self, fit: Fit, target: Target) -> float:
        rows = self.scored_rows(target)
        return average_precision(fit.probabilities[target.name][rows], self.pool_truth.named(target.name)[rows])

    def scored_rows(self, target: Target) -> Rows:
        """The pool without the target's examples."""
        return np.setdiff1d(np.flatnonzero(self.items.pool), target.examples, assume_unique=True)

    def _examples(self, name: str, count: int) -> Rows:
        appearance = self.items.appearance
        members = np.flatnonzero(self.pool_truth.named(name) & (appearance.present if appearance else True))
        return draw_examples(members, self.items.image_of, min(count, max(1, len(members) // 2)), self.seed, name)


def items_of(snapshot: Snapshot, corpus: Corpus) -> Items:
    """What a learner may see of some of a corpus's scenes."""
    graph = snapshot.showing(corpus.known)
    appearance = None if corpus.features is None else Appearance.of(graph, corpus.features)
    return object_items(graph, object_patterns(graph), appearance, may_hide_known=snapshot.has_unnamed)
