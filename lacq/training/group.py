"""Lessons that are learned together, and what is computed for them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from kgstore.graph import Rows
from kgstore.progress import Progress, stage
from kgstore.records import Lesson
from kgstore.rules.rule import Rule
from lacq.core.conflicts import Entrant
from lacq.core.ground_truth import bearing
from lacq.core.items import Items
from lacq.core.learned_labels import Learned
from lacq.core.pairs import relation_rules
from lacq.core.strategies import build_strategy
from lacq.core.strategy import Problem, Strategy, TextVectors
from lacq.training.appearance import load_appearance
from lacq.training.precedents import with_precedents
from lacq.training.results import Result, contest_of
from lacq.training.rule_jobs import RuleJob, RuleRunner
from lacq.training.scope import View, for_rules, knowing
from lacq.workspace.embedding.text import text_model_of, text_vectors
from lacq.workspace.workspace import Workspace, digest
from rulelearn.task import Candidate, Target

RELEASE = version("lacq")
_RULES = msgspec.json.Decoder(list[Candidate])


@dataclass(frozen=True)
class Basis:
    """Everything, answers aside, that a cohort's labels are derived from."""

    lessons: tuple[Lesson, ...]  # with one order, seed and strategy
    view: View  # its ground
    graph_version: str
    features_version: str
    earlier: tuple[Entrant, ...] = ()  # whose results must be complete
    text_model: str = ""  # the checksum of the image-text model that is recorded for the features
    release: str = field(default_factory=lambda: RELEASE)  # another may compute other labels


@dataclass(eq=False)
class Cohort:
    """Each part is computed on first use, and the slow ones are cached in the workspace."""

    basis: Basis
    workspace: Workspace
    executor: RuleRunner
    progress: Progress

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(lesson.name for lesson in self.basis.lessons)

    @property
    def seed(self) -> int:
        return self.basis.lessons[0].seed

    @cached_property
    def inheritance(self) -> tuple[tuple[Learned, ...], tuple[Rule, ...]]:
        """The earlier lessons' labels, and the rules that their answers affirmed."""
        workspace, earlier = self.workspace, self.basis.earlier
        findings = (Result.kept(workspace, fit).findings() for fit in dict.fromkeys(each.fit for each in earlier))
        precedents = tuple(rule for by_name in findings for found in by_name.values() for rule in found.precedents)
        return contest_of(workspace, earlier).learned(), precedents

    @property
    def view(self) -> View:
        return replace(self.basis.view, learned=self.inheritance[0])

    @cached_property
    def items(self) -> Items:
        with stage(self.progress, "Reading the graph"):
            snapshot, appearance = self.workspace.snapshot(), load_appearance(self.workspace)
            items = self.basis.view.items(snapshot, appearance=appearance, cache=self._cache("views"))
            return knowing(items, self.inheritance[0])

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        return tuple(Target(lesson.name, self._examples(lesson)) for lesson in self.basis.lessons)

    @cached_property
    def candidates(self) -> dict[str, list[Candidate]]:
        if self.items.arity == 2:
            found = relation_rules(self._rule_items(), self.targets, self.progress)
        else:
            job = self.rule_job()
            if job.targets:
                self.executor.learn_rules(job, self.progress)
            found = {name: _RULES.decode(file.read_bytes()) for name, file in job.files.items()}
        return {t.name: with_precedents(found[t.name], t, self.items, self.inheritance[1]) for t in self.targets}

    def rule_job(self) -> RuleJob:
        """For the classes whose rules are not kept yet."""
        folder = self._cache("rules", self.seed, self.view.learned, keep=256)
        files = {target.name: folder / digest([target.name, target.examples.tolist()]) for target in self.targets}
        for file in files.values():
            try:
                _RULES.decode(file.read_bytes())
            except (FileNotFoundError, ValueError, msgspec.DecodeError):
                file.unlink(missing_ok=True)
        missing = tuple(target for target in self.targets if self.items.arity == 1 and not files[target.name].exists())
        items = self._rule_items() if missing else self.items
        return RuleJob(self.workspace, self.basis.graph_version, self.view, items, missing, self.seed, files)

    @cached_property
    def strategy(self) -> Strategy:
        cache = self._cache("models", self.basis.features_version, self.seed)
        problem = Problem(self.items, self.targets, self.candidates, self.seed, cache, self._text())
        with stage(self.progress, "Modelling the pool"):
            return build_strategy(self.basis.lessons[0].strategy, problem)

    def _text(self) -> TextVectors | None:
        recipe = text_model_of(self.workspace) if self.basis.text_model and self.basis.view.arity == 1 else None
        words = {lesson.name: lesson.description or lesson.name for lesson in self.basis.lessons}
        return text_vectors(self.workspace, recipe, words, self.progress) if recipe else None

    def _rule_items(self) -> Items:
        return for_rules(self.items) if self.view.learned else self.items

    def _examples(self, lesson: Lesson) -> Rows:
        """Those that were given and still exist, and on a user's own data all that bears the name."""
        rows = self.items.rows_of(list(lesson.examples))
        snapshot = self.workspace.snapshot()
        named = rows[:0] if lesson.simulated else np.flatnonzero(bearing(snapshot, lesson.name, lesson.arity))
        return np.union1d(rows[rows >= 0], named).astype(np.int64)

    def _cache(self, purpose: str, *more: object, keep: int = 4) -> Path:
        return view_cache(self.workspace, self.basis.graph_version, self.basis.view, purpose, *more, keep=keep)


def view_cache(workspace: Workspace, version: str, view: View, purpose: str, *more: object, keep: int = 4) -> Path:
    """A folder for what is derived from one view's ground and one version of the graph."""
    return workspace.cache_folder(purpose, [RELEASE, version, view.ground, *more], keep=keep)
