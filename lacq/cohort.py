"""Lessons that are learned together, and what is computed for them."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from kgstore.files import atomic_write
from kgstore.graph import Rows
from kgstore.progress import Progress, stage
from kgstore.records import Lesson
from lacq.executor import Executor, RuleJob
from lacq.items import Items
from lacq.stored_features import load_features
from lacq.strategies import build_strategy
from lacq.strategy import Problem, Strategy
from lacq.view import View
from lacq.workspace import Workspace, digest
from rulelearn.task import Candidate, Target

RELEASE = version("lacq")


@dataclass(frozen=True)
class Basis:
    """Everything, answers aside, that a cohort's labels are derived from."""

    lessons: tuple[Lesson, ...]  # with one order, seed and strategy
    view: View
    graph_version: str
    features_version: str


@dataclass(eq=False)
class Cohort:
    """Each part is computed on first use, and the slow ones are cached in the workspace."""

    basis: Basis
    workspace: Workspace
    executor: Executor
    progress: Progress

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(lesson.name for lesson in self.basis.lessons)

    @property
    def seed(self) -> int:
        return self.basis.lessons[0].seed

    @cached_property
    def items(self) -> Items:
        with stage(self.progress, "Reading the graph"):
            return self.basis.view.items(self.workspace.snapshot(), load_features(self.workspace), self._cache("views"))

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        return tuple(Target(lesson.name, self._examples(lesson)) for lesson in self.basis.lessons)

    @cached_property
    def candidates(self) -> dict[str, list[Candidate]]:
        folder = self._cache("rules", self.seed, keep=256)
        files = {target.name: folder / digest([target.name, target.examples.tolist()]) for target in self.targets}
        missing = tuple(target for target in self.targets if not files[target.name].exists())
        if missing:
            job = RuleJob(self.workspace, self.basis.view, self.items, missing, self.seed)
            for name, found in self.executor.learn_rules(job, self.progress).items():
                with atomic_write(files[name]) as stream:
                    stream.write(msgspec.json.encode(found))
        return {name: msgspec.json.decode(file.read_bytes(), type=list[Candidate]) for name, file in files.items()}

    @cached_property
    def strategy(self) -> Strategy:
        cache = self._cache("models", self.basis.features_version, self.seed)
        problem = Problem(self.items, self.targets, self.candidates, self.seed, cache)
        with stage(self.progress, "Modelling the pool"):
            return build_strategy(self.basis.lessons[0].strategy, problem)

    def _examples(self, lesson: Lesson) -> Rows:
        """Those that were given and still exist, and on a user's own data every object that bears the name."""
        rows = self.items.rows_of(list(lesson.examples))
        named = [] if lesson.simulated else np.flatnonzero(self.workspace.snapshot().named(lesson.name))
        return np.union1d(rows[rows >= 0], named).astype(np.int64)

    def _cache(self, purpose: str, *more: object, keep: int = 4) -> Path:
        key = [RELEASE, self.basis.graph_version, self.basis.view, *more]
        return self.workspace.cache_folder(purpose, key, keep=keep)
