"""Small generated worlds in which each class has a look and some habits."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest

from kgstore.features import Features
from kgstore.graph import Snapshot
from kgstore.matrices import snapshot_of
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes
from lacq.core.ground_truth import GroundTruth
from lacq.core.items import Appearance, Items, object_items
from lacq.core.metrics import quality_of
from lacq.core.strategy import Problem
from lacq.model.learner import Learner
from lacq.session.answer_log import MemoryAnswerLog, aggregate_answers
from lacq.session.budget import Budget
from lacq.session.oracle import SyntheticOracle, run_session
from lacq.session.session import Session
from rulelearn.patterns import object_patterns
from rulelearn.task import Target


@dataclass(frozen=True)
class World:
    snapshot: Snapshot
    items: Items

    def members(self, name):
        return np.flatnonzero(self.snapshot.named(name))

    def problem(self, *names, examples=5, **options):
        targets = tuple(Target(name, self.members(name)[:examples]) for name in names)
        return replace(Problem(self.items, targets, {}), **options)

    def learner(self, *names, **options):
        return Learner(self.problem(*names, **options))

    def ask(self, learner, names, kinds, questions):
        oracle = SyntheticOracle(GroundTruth(self.snapshot, self.snapshot, self.items.known))
        answer_log = MemoryAnswerLog(self.items.graph)
        run_session(
            Session(dict.fromkeys(names, learner), answer_log, oracle.respondent, kinds, Budget(questions)), oracle
        )
        return aggregate_answers(answer_log.answers())

    def quality(self, fit, name, examples=5):
        rows = np.setdiff1d(np.flatnonzero(self.items.pool), self.members(name)[:examples])
        return quality_of(fit.probabilities[name][rows], self.snapshot.named(name)[rows])


def world_of(names, attributes, known, vectors=None, seen=slice(None)):
    ids = [f"{row:05}" for row in range(len(names))]
    objects = [
        {"id": ids[row], "image_id": ids[row // 4], "name": name, "attributes": list(attributes[row])}
        for row, name in enumerate(names)
    ]
    images = pa.Table.from_pylist([{"id": image} for image in ids[: (len(ids) + 3) // 4]], IMAGES)
    snapshot = snapshot_of(Scenes(images, pa.Table.from_pylist(objects, OBJECTS), EDGES.empty_table()))
    graph = snapshot.showing(known)
    features = None if vectors is None else Features(pa.array(ids[seen]), vectors[seen])
    return World(snapshot, object_items(graph, object_patterns(graph), features and Appearance.of(graph, features)))


def generated(*, size=2000, classes=30, known=10, dimensions=24, noise=1.0, habits=12, share=None, **options):
    """Classes c0, c1 and so on, of which the last are known. `share` is that of c0."""
    random = np.random.default_rng(0)
    class_of = random.integers(classes, size=size)
    if share:
        class_of = np.where(random.random(size) < share, 0, np.maximum(class_of, 1))
    holds = random.random((size, habits)) < random.beta(0.3, 0.6, (classes, habits))[class_of]
    vectors = random.normal(size=(classes, dimensions))[class_of] + noise * random.normal(size=(size, dimensions))
    return world_of(
        [f"c{index}" for index in class_of],
        [[f"habit{habit}" for habit in np.flatnonzero(row)] for row in holds],
        [f"c{index}" for index in range(classes - known, classes)],
        vectors.astype(np.float16) if dimensions else None,
        **options,
    )


@pytest.fixture(scope="session")
def make_world():
    return generated


@pytest.fixture(scope="session")
def listed_world():
    return world_of


@pytest.fixture(scope="session")
def world():
    """Noisy enough that one example leaves doubt."""
    return generated(noise=2.0)
