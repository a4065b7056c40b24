"""Doing a job on a worker, with the functions that do it in the process. Doing one twice does no harm."""

import uuid
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

import numpy as np
from filelock import FileLock

from kgstore.errors import InputError
from kgstore.graph import Snapshot
from kgstore.progress import Progress
from kgstore.snapshots import MATRICES, cached_snapshot, read_snapshot
from kgstore.stores import open_store
from lacq.core.items import Items
from lacq.core.query import AggregatedAnswer
from lacq.questions import BY_KIND
from lacq.training.executor import InProcess
from lacq.training.fit_folder import FitFolder
from lacq.training.fitting import train
from lacq.training.group import TrainingGroup, scope_cache
from lacq.training.rule_jobs import find_rules
from lacq.training.scope import Scope
from lacq.workspace.embedding import shards
from lacq.workspace.embedding.jobs import Trouble
from lacq.workspace.features import features_version
from lacq.workspace.workspace import Workspace
from lacq_workers.records import DeclinedError
from lacq_workers.specs import BenchmarkSpec, EmbeddingSpec, RulesSpec, Spec, TrainingSpec, table_signature
from rulelearn.task import Candidate, Target

BENCHMARKS = {"gqa": "lacq.bench.gqa:bench_gqa", "awa": "lacq.bench.awa:bench_awa"}


class _CachedWorkspace(Workspace):
    """A workspace at one version of its graph. Its store stays closed, for the sender may be holding it."""

    def __init__(self, path: Path, version: str) -> None:
        super().__init__(path, create=False)
        self._version = version

    @property
    def store(self) -> NoReturn:
        raise DeclinedError("a worker does not open the workspace's store")

    def snapshot(self) -> Snapshot:
        self._snapshot = self._snapshot or read_snapshot(self.path / MATRICES, self._version)
        if self._snapshot is None:
            raise DeclinedError("the workspace no longer has the matrices of that version of the graph")
        return self._snapshot


def in_workspace(spec: Spec, workspace: Path, progress: Progress) -> object:
    """The result of a job that was recorded in this workspace."""
    match spec:
        case RulesSpec():
            return _learn(spec, workspace, progress)
        case TrainingSpec():
            return _train(spec, workspace, progress)
        case EmbeddingSpec():
            return _embed(spec, workspace, progress)
        case BenchmarkSpec():
            return _bench(spec, progress)


def from_store(spec: RulesSpec, store: str, cache: Path, progress: Progress) -> dict[str, list[Candidate]]:
    """Learn rules with no shared disk. The matrices are exported once for each version of the graph."""
    folder = cache / spec.workspace_id
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        Workspace(folder)
        if not any((folder / MATRICES).glob(f"{spec.graph_version}.*")):
            _export(spec, store, folder)
    return _learn(spec, folder, progress)


def _export(spec: RulesSpec, uri: str, folder: Path) -> None:
    store = open_store(uri, workspace_id=spec.workspace_id, folder=folder)
    try:
        if store.version() != spec.graph_version:
            raise DeclinedError(f"Neo4j at {uri} does not hold that version of the graph")
        cached_snapshot(store, folder / MATRICES)
    finally:
        store.close()


def _learn(spec: RulesSpec, folder: Path, progress: Progress) -> dict[str, list[Candidate]]:
    items = _items(folder, spec.graph_version, spec.scope)
    if table_signature(items) != spec.outline:
        raise DeclinedError("its table of patterns differs from the sender's")
    if any(row >= len(items) for rows in spec.examples.values() for row in rows):
        raise InputError("an example lies outside the table")
    targets = [Target(name, np.array(rows, dtype=np.int64)) for name, rows in spec.examples.items()]
    return find_rules(items, targets, spec.seed, progress)


@lru_cache(maxsize=1)
def _items(folder: Path, version: str, scope: Scope) -> Items:
    """The items without features, which rules do not depend on."""
    workspace = _CachedWorkspace(folder, version)
    return scope.items(workspace.snapshot(), cache=scope_cache(workspace, version, scope, "views"))


def _train(spec: TrainingSpec, folder: Path, progress: Progress) -> str:
    """Train into a new folder, and return its key. The sender moves the attempt that finished into place."""
    workspace = _CachedWorkspace(folder, spec.inputs.graph_version)
    if features_version(workspace) != spec.inputs.features_version:
        raise DeclinedError("the workspace's features have changed")
    aggregates = [
        AggregatedAnswer(BY_KIND[v.kind].about(v.target, v.subject), v.low, v.high, v.voices, v.is_synthetic)
        for v in spec.aggregates
    ]
    key = uuid.uuid4().hex
    train(TrainingGroup(spec.inputs, workspace, InProcess(), progress), aggregates, training_result(workspace, key))
    return key


def training_result(workspace: Workspace, key: str) -> FitFolder:
    return FitFolder(workspace.cache_folder("training", key))


def _embed(spec: EmbeddingSpec, workspace: Path, progress: Progress) -> list[Trouble]:
    _require(*spec.job.photographs, *(part.model for part in spec.job.recipe.parts if not part.revision))
    done, total = 0, sum(len(picture.boxes) for picture in spec.job.pictures)

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress("Embedding", done, total)

    return shards.embed_into(workspace / spec.folder, spec.job, advance)


def _bench(spec: BenchmarkSpec, progress: Progress) -> object:
    from joblib.externals.loky import get_reusable_executor  # type: ignore[import-untyped]

    _require(*spec.inputs.values(), spec.output)
    try:
        return resolve_name(BENCHMARKS[spec.name])(**spec.inputs, output=spec.output, **spec.options, progress=progress)
    finally:
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)  # or its processes would outlive the worker


def _require(*paths: str) -> None:
    for path in paths:
        if not Path(path).exists():
            raise DeclinedError(f"it cannot see {path}")
