"""Lessons that are learned together, and what is computed for them."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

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
        job = self.rule_job()
        if job.targets:
            self.executor.learn_rules(job, self.progress)
        return {name: msgspec.json.decode(file.read_bytes(), type=list[Candidate]) for name, file in job.files.items()}

    def rule_job(self) -> RuleJob:
        """For the targets whose rules are not kept yet."""
        folder = self._cache("rules", self.seed, keep=256)
        files = {target.name: folder / digest([target.name, target.examples.tolist()]) for target in self.targets}
        missing = tuple(target for target in self.targets if not files[target.name].exists())
        return RuleJob(self.workspace, self.basis.graph_version, self.basis.view, self.items, missing, self.seed, files)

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
        return view_cache(self.workspace, self.basis.graph_version, self.basis.view, purpose, *more, keep=keep)


def view_cache(workspace: Workspace, version: str, view: View, purpose: str, *more: object, keep: int = 4) -> Path:
    """A folder for what is derived from one view of one version of the graph."""
    return workspace.cache_folder(purpose, [RELEASE, version, view, *more], keep=keep)
