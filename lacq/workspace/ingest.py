"""Bringing files into a workspace: everything is read and checked first, and then loaded in one commit."""

import shutil
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout

from kgstore.errors import InputError, LacqError, StoreError
from kgstore.files import sync_folder
from kgstore.matrices import snapshot_of
from kgstore.progress import Progress, silent
from kgstore.scenes import Scenes
from kgstore.snapshots import MATRICES, write_snapshot
from kgstore.stores import EMBEDDED
from lacq.core.pairs import check_growth
from lacq.questions.objects import ObjectQuery
from lacq.workspace.additions import origin_of, record_addition, versions_of
from lacq.workspace.embedding.provenance import drop_if_outdated, recipe_of
from lacq.workspace.embedding.recipe import Recipe
from lacq.workspace.embedding.text import given_recipe, record_given
from lacq.workspace.features import (
    FEATURES,
    features_lock,
    features_version,
    load_descriptions,
    load_features,
    save_descriptions,
    save_features,
)
from lacq.workspace.ingest_plan import IngestReport, Plan, Request, WorkspaceContents, plan
from lacq.workspace.renaming import carry_over
from lacq.workspace.revisions import Revision, stage_revision
from lacq.workspace.source_records import load_records, save_records
from lacq.workspace.synonyms import load_synonyms, save_synonyms
from lacq.workspace.workspace import MANIFEST, STAGED, Location, Workspace, check_room

__all__ = ["IngestReport", "ingest"]


def ingest(
    workspace: Workspace | Location,
    path: Location | None,
    *,
    features: Location | None = None,
    features_model: str | None = None,
    images: Location | None = None,
    known: Location | None = None,
    synonyms: Location | Mapping[str, str] | None = None,
    replace: bool = False,
    dry_run: bool = False,
    progress: Progress = silent,
) -> IngestReport:
    """Add a file, folder or zip to a workspace. With no `path`, the options apply to what is already there.

    `known` is "top:N", "all" or a file of names. Where `workspace` is a folder's path, the workspace is
    made only once there is something sound to load. `features_model` names the image-text model that made the
    features, so that class names can be compared with them.
    """
    request = Request(path, features, images, known, synonyms, replace, dry_run)
    recipe = None if features_model is None else given_recipe(features_model)
    report = _ingest_at(workspace, request, recipe, progress)
    if recipe and not dry_run:
        record_given(workspace if isinstance(workspace, Workspace) else Workspace(workspace), recipe, progress)
    return report


def _ingest_at(
    workspace: Workspace | Location, request: Request, recipe: Recipe | None, progress: Progress
) -> IngestReport:
    if isinstance(workspace, Workspace):
        with _alone(workspace.path):
            return _ingest(workspace, request, recipe, progress)
    folder = Path(workspace)
    if not (folder / MANIFEST).exists():
        check_room(folder)
        planned = plan(request, WorkspaceContents(), progress)
        if request.dry_run or _start(folder, planned, progress):
            return planned.report
    with Workspace(folder) as opened, _alone(folder):
        return _ingest(opened, request, recipe, progress)


def _start(folder: Path, planned: Plan, progress: Progress) -> bool:
    """Make a workspace from a plan, unless another command has made one in the meantime."""
    is_ours = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with _alone(folder):
        if (folder / MANIFEST).exists():
            return False
        try:
            with Workspace(folder) as workspace, features_lock(workspace):
                _apply(workspace, WorkspaceContents(), planned, progress)
        except BaseException:
            if is_ours:
                shutil.rmtree(folder, ignore_errors=True)
            raise
    return True


def _ingest(workspace: Workspace, request: Request, recipe: Recipe | None, progress: Progress) -> IngestReport:
    store = workspace.store
    with features_lock(workspace):
        workspace.finish_ingest()
        scenes = Scenes.empty()
        if store.counts().images:
            progress("Reading the workspace", 0, None)
            scenes = store.scenes()
            pa.default_memory_pool().release_unused()
        specs = store.class_specs()
        judged = [(spec.name, ids) for spec in specs for ids in spec.examples]
        judged += [(a.target, a.subject) for a in store.answers() if a.kind == ObjectQuery.kind and not a.withdrawn]
        files = load_features(workspace), load_synonyms(workspace), load_records(workspace)
        held = WorkspaceContents(
            scenes, store.known(), *files, Workspace(workspace.path).manifest.images, tuple(judged)
        )
        planned = plan(request, held, progress)
        if len(planned.delta.images) and (relations := [spec.name for spec in specs if spec.arity == 2]):
            check_growth(planned.scenes, relations[0])
        if (planned.report.features or recipe) and not request.replace:
            _refuse_mixing(workspace, held, planned, recipe)
        if not request.dry_run:
            _apply(workspace, held, planned, progress)
            if request.replace and planned.report.features:
                drop_if_outdated(workspace, load_features(workspace))
            carry_over(workspace, planned.synonyms if request.synonyms else {})
    return planned.report


def _refuse_mixing(workspace: Workspace, held: WorkspaceContents, planned: Plan, named: Recipe | None) -> None:
    """Vectors from two models cannot be compared, even where they are equally long."""
    earlier = recipe_of(workspace, held.features)
    if not earlier or (named.identity == earlier.identity if named else recipe_of(workspace, planned.features)):
        return
    if earlier.is_given:
        raise InputError(
            f"this workspace's features come from {earlier.model}, and others cannot be compared with them;"
            " name it again with --features-model, or give --replace"
        )
    raise InputError(
        "this workspace's features come from `lacq embed`, and others cannot be compared with them;"
        " ingest without features and embed again, or give --replace"
    )


def _apply(workspace: Workspace, held: WorkspaceContents, planned: Plan, progress: Progress) -> None:
    """The files are written first and count once the store has their version, so that one commit decides it all."""
    is_load = len(planned.delta.images) or _as_set(planned.known) != _as_set(held.known)
    version = uuid.uuid4().hex if is_load else workspace.store.version()
    _clear_stage(workspace)
    try:
        _stage(workspace, held, planned, version)
        if is_load:
            _load(workspace, planned, version, progress)
    except Exception:
        with suppress(StoreError, OSError):  # only a store that is opened afresh can say whether it committed
            workspace.close()
            _clear_stage(workspace)
        raise
    with suppress(StoreError):  # the data is in, and the next command that reaches the store puts the files in place
        _clear_stage(workspace)


def _load(workspace: Workspace, planned: Plan, version: str, progress: Progress) -> None:
    """The scenes are at hand, so the matrices are cached now and the first class need not export them."""
    with ThreadPoolExecutor(1) as aside:
        indexing = aside.submit(snapshot_of, planned.scenes, version)
        if workspace.manifest.store == EMBEDDED:  # which loads in this process, and needs the memory
            indexing.result()
            pa.default_memory_pool().release_unused()
        workspace.store.load(
            planned.delta, known=planned.known, progress=progress, version=version, moves=planned.moves
        )
    with suppress(OSError):  # the ingest has succeeded, and a cache can be made later
        write_snapshot(indexing.result(), workspace.path / MATRICES)


def _stage(workspace: Workspace, held: WorkspaceContents, planned: Plan, version: str) -> None:
    draft = Workspace(workspace.path / STAGED / "draft")
    try:
        if planned.features is None and held.features is not None:
            (draft.path / FEATURES).touch()
        elif planned.features is not None and planned.features is not held.features:
            save_features(draft, planned.features)
        if planned.records is not None:
            save_records(draft, planned.records)
        planned.features = planned.records = None  # they are on disk now, and the load needs the memory
        stage_revision(workspace, draft, Revision(dict(planned.moves), planned.revised))
        if planned.only_adds:
            _stage_addition(workspace, draft, version)
        if planned.synonyms != held.synonyms:
            save_synonyms(draft, planned.synonyms)
        if planned.descriptions:
            save_descriptions(draft, {**load_descriptions(workspace), **planned.descriptions})
        photographs = Workspace(workspace.path).manifest.images + planned.photographs
        draft.configure(images=tuple(dict.fromkeys(photographs)))
        draft.path.rename(draft.path.with_name(version))
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)
    for folder in (draft.path.parent, workspace.path):
        sync_folder(folder)


def _stage_addition(workspace: Workspace, draft: Workspace, version: str) -> None:
    before, after = versions_of(workspace), (version, features_version(draft) or features_version(workspace))
    if after != before:
        record_addition(draft, after, origin_of(workspace, before))


def _clear_stage(workspace: Workspace) -> None:
    workspace.finish_ingest()
    shutil.rmtree(workspace.path / STAGED, ignore_errors=True)


def _as_set(names: tuple[str, ...] | None) -> set[str] | None:
    return None if names is None else set(names)


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    try:
        held = FileLock(folder / "ingest.lock").acquire(blocking=False)
    except Timeout as error:
        raise LacqError(f"another ingest is running in {folder}; try again when it has finished") from error
    with held:
        yield
