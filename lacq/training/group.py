"""Classes that are learned together, and what is computed for them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from kgstore.graph import Rows
from kgstore.progress import Progress, stage
from kgstore.records import ClassSpec
from lacq.core.conflicts import Competitor, ConflictResolver
from lacq.core.ground_truth import bearing
from lacq.core.items import Items
from lacq.core.learned_labels import Learned
from lacq.core.pairs import relation_rules
from lacq.core.strategies import build_strategy
from lacq.core.strategy import Problem, Strategy, TextVectors
from lacq.training.fit_folder import FitFolder
from lacq.training.rule_jobs import RuleJob, RuleRunner
from lacq.training.scope import Scope, for_rules, with_labels
from lacq.workspace.appearance import load_appearance
from lacq.workspace.embedding.text import text_model_of, text_vectors
from lacq.workspace.looks import snapshot_with_looks
from lacq.workspace.workspace import Workspace, digest
from rulelearn.task import Candidate, Target

RELEASE = version("lacq")
_RULES = msgspec.json.Decoder(list[Candidate])


@dataclass(frozen=True)
class GroupInputs:
    """Everything, answers aside, that a group's labels are derived from."""

    specs: tuple[ClassSpec, ...]  # with one order, seed and strategy
    scope: Scope  # without learned labels
    graph_version: str
    features_version: str
    earlier: tuple[Competitor, ...] = ()  # whose fits must be complete
    text_model: str = ""  # the checksum of the image-text model that is recorded for the features
    release: str = field(default_factory=lambda: RELEASE)  # another may compute other labels


@dataclass(eq=False)
class TrainingGroup:
    """Classes of one fit, with their items, candidate rules and strategy.

    Each is computed on first use, and the slow ones are cached in the workspace.
    """

    inputs: GroupInputs
    workspace: Workspace
    executor: RuleRunner
    progress: Progress

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(spec.name for spec in self.inputs.specs)

    @property
    def seed(self) -> int:
        return self.inputs.specs[0].seed

    @cached_property
    def learned(self) -> tuple[Learned, ...]:
        """The labels of the earlier classes. They come from those fits' files, which a worker can read too."""
        claims = {each: FitFolder.of(self.workspace, each.fit).claims(each.name) for each in self.inputs.earlier}
        return ConflictResolver(claims).learned()

    @property
    def scope(self) -> Scope:
        return replace(self.inputs.scope, learned=self.learned)

    @cached_property
    def items(self) -> Items:
        with stage(self.progress, "Reading the graph"):
            snapshot, appearance = snapshot_with_looks(self.workspace, self.progress), load_appearance(self.workspace)
            items = self.inputs.scope.items(snapshot, appearance=appearance, cache=self._cache("views"))
            return with_labels(items, self.learned)

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        return tuple(Target(spec.name, self._examples(spec)) for spec in self.inputs.specs)

    @cached_property
    def candidates(self) -> dict[str, list[Candidate]]:
        if self.items.arity == 2:
            return relation_rules(self._rule_items(), self.targets, self.progress)
        job = self.rule_job()
        if job.targets:
            self.executor.learn_rules(job, self.progress)
        return {name: _RULES.decode(file.read_bytes()) for name, file in job.files.items()}

    def rule_job(self) -> RuleJob:
        """For the classes whose rules are not kept yet."""
        folder = self._cache("rules", self.seed, self.scope.learned, keep=256)
        files = {target.name: folder / digest([target.name, target.examples.tolist()]) for target in self.targets}
        for file in files.values():
            try:
                _RULES.decode(file.read_bytes())
            except (FileNotFoundError, ValueError, msgspec.DecodeError):
                file.unlink(missing_ok=True)
        missing = tuple(target for target in self.targets if self.items.arity == 1 and not files[target.name].exists())
        items = self._rule_items() if missing else self.items
        return RuleJob(self.workspace, self.inputs.graph_version, self.scope, items, missing, self.seed, files)

    @cached_property
    def strategy(self) -> Strategy:
        cache = self._cache("models", self.inputs.features_version, self.seed)
        problem = Problem(self.items, self.targets, self.candidates, self.seed, cache, self._text())
        with stage(self.progress, "Modelling the pool"):
            return build_strategy(self.inputs.specs[0].strategy, problem)

    def _text(self) -> TextVectors | None:
        recipe = text_model_of(self.workspace) if self.inputs.text_model and self.inputs.scope.arity == 1 else None
        words = {spec.name: spec.description or spec.name for spec in self.inputs.specs}
        return text_vectors(self.workspace, recipe, words, self.progress) if recipe else None

    def _rule_items(self) -> Items:
        return for_rules(self.items) if self.scope.learned else self.items

    def _examples(self, spec: ClassSpec) -> Rows:
        """Those that were given and still exist, and on a user's own data all that bears the name."""
        rows = self.items.rows_of(list(spec.examples))
        snapshot = self.workspace.snapshot()
        named = rows[:0] if spec.simulated else np.flatnonzero(bearing(snapshot, spec.name, spec.arity))
        return np.union1d(rows[rows >= 0], named).astype(np.int64)

    def _cache(self, purpose: str, *more: object, keep: int = 4) -> Path:
        return scope_cache(self.workspace, self.inputs.graph_version, self.inputs.scope, purpose, *more, keep=keep)


def scope_cache(workspace: Workspace, version: str, scope: Scope, purpose: str, *more: object, keep: int = 4) -> Path:
    """A folder for what is derived from one scope, learned labels aside, and one version of the graph."""
    return workspace.cache_folder(purpose, [RELEASE, version, scope.without_learned, *more], keep=keep)
