"""Giving a workspace's objects features from their photographs."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from kgstore.comparing import among
from kgstore.errors import InputError, LacqError
from kgstore.features import Features
from kgstore.graph import Graph, Mask
from kgstore.progress import Progress, silent, stage
from lacq.workspace.additions import origin_of, record_addition, versions_of
from lacq.workspace.embedding import provenance, shards
from lacq.workspace.embedding.jobs import BATCH_SIZE, EmbeddingJob, Trouble, pictures_of, vectors_of
from lacq.workspace.embedding.recipe import DEFAULT_MODEL, Recipe, recipe_for
from lacq.workspace.embedding.text import text_vectors
from lacq.workspace.features import features_lock, load_features, merged_features, save_features
from lacq.workspace.workspace import Workspace

Advance = Callable[[int], None]
Runner = Callable[[Path, Iterable[EmbeddingJob], Advance], list[Trouble]]
"""Has `shards.embed_into` called with the folder and each job, here or elsewhere."""


@dataclass(frozen=True)
class EmbedReport:
    """The counts are of objects."""

    model: str
    dimensions: int
    embedded: int  # by this run, and by an interrupted one before it
    already: int
    without_features: int
    left_out: Mapping[str, int]  # by reason
    troubles: Sequence[Trouble]  # by image


def in_process(folder: Path, jobs: Iterable[EmbeddingJob], advance: Advance) -> list[Trouble]:
    return [trouble for job in jobs for trouble in shards.embed_into(folder, job, advance)]


def embed(
    workspace: Workspace,
    images: str | PathLike[str] | None = None,
    *,
    model: str | PathLike[str] | None = None,
    size: int | None = None,
    batch_size: int = BATCH_SIZE,
    replace: bool = False,
    runner: Runner = in_process,
    progress: Progress = silent,
) -> EmbedReport:
    """Embed each box that has no features yet, or with `replace` every box.

    `images` defaults to the workspace's folders of photographs, and `model` to the one used before, then SigLIP 2
    joined with DINOv2.
    """
    folders = photograph_folders(images, workspace.manifest.images)
    if batch_size < 1:
        raise InputError("a batch holds at least one crop")
    with _alone(workspace):
        snapshot = workspace.snapshot()
        graph, has_box = snapshot.nameless, _boxed(snapshot.nameless)
        with stage(progress, "Fetching the model"):
            recipe = _recipe(workspace, model, size, replace)
        if recipe.reads_text:
            text_vectors(workspace, recipe, {}, progress)  # the vocabulary, so that learning need not wait for it
        folder = workspace.cache_folder("embedding", [recipe.identity, snapshot.version], keep=2)
        stored = None if replace else load_features(workspace)
        is_stored = np.zeros(len(graph), bool) if stored is None else among(graph.object_ids, stored.ids)
        wanted = has_box & ~is_stored & ~among(graph.object_ids, shards.ids_in(folder))
        workspace.close()  # other commands can use the store while this one runs
        jobs = (EmbeddingJob(recipe, folders, pictures, batch_size) for pictures in pictures_of(graph, wanted))
        troubles = runner(folder, jobs, _counter(progress, int(wanted.sum())))
        workspace.manifest = Workspace(workspace.path).manifest  # they may have changed it
        new = shards.features_in(folder)
        features = stored if new is None else _store(workspace, snapshot.version, recipe, new, replace)
        if features is None:
            raise _nothing_embedded(folders, troubles)
        if new is None and recipe != provenance.recorded_recipe(workspace):  # the model has moved
            provenance.record(workspace, recipe, features)
        workspace.configure(images=tuple(dict.fromkeys(workspace.manifest.images + folders)))
        shutil.rmtree(folder)
    already, total = int(is_stored.sum()), len(features.ids)
    left_out = _skipped(troubles, int(np.sum(~has_box & ~is_stored)))
    dimensions = features.vectors.shape[1]
    return EmbedReport(recipe.name, dimensions, total - already, already, len(graph) - total, left_out, troubles)


def embed_scenes(
    graph: Graph, recipe: Recipe, folders: tuple[str, ...], left_out: Counter[str], progress: Progress
) -> Features:
    """The features of scenes that are in no workspace."""
    wanted, troubles = _boxed(graph), list[Trouble]()
    advance = _counter(progress, int(wanted.sum()))
    jobs = (EmbeddingJob(recipe, folders, pictures) for pictures in pictures_of(graph, wanted))
    features = shards.stacked([batch for job in jobs for batch in vectors_of(job, troubles, advance)])
    if features is None:
        raise _nothing_embedded(folders, troubles)
    skipped = _skipped(troubles, int(np.sum(~wanted)))
    left_out.update({f"features, for {reason}": count for reason, count in skipped.items()})
    return features


def photograph_folders(images: str | PathLike[str] | None, known: tuple[str, ...] = ()) -> tuple[str, ...]:
    if images is None:
        if not known:
            raise InputError("the workspace has no folder of photographs; name one with --images DIR")
        return known
    if not Path(images).is_dir():
        raise InputError(f"--images {images}: no such folder")
    return tuple(dict.fromkeys([str(Path(images).resolve()), *known]))


def _boxed(graph: Graph) -> Mask:
    has_box = ~np.isnan(graph.boxes[:, 0])
    if not has_box.any():
        raise InputError("no object has a box, so there is nothing to cut out of a photograph")
    return has_box


def _counter(progress: Progress, total: int) -> Advance:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress("Embedding", done, total)

    advance(0)
    return advance


def _skipped(troubles: Iterable[Trouble], without_box: int) -> dict[str, int]:
    counts = Counter({"objects without a box": without_box})
    for trouble in troubles:
        counts[trouble.reason] += trouble.objects
    return dict(+counts)


def _nothing_embedded(folders: Sequence[str], troubles: Sequence[Trouble]) -> InputError:
    first = troubles[0]
    return InputError(
        f"no box could be embedded from {', '.join(folders)}: image {first.image_id!r} has {first.reason}"
    )


def _recipe(workspace: Workspace, model: str | PathLike[str] | None, size: int | None, replace: bool) -> Recipe:
    stored = load_features(workspace)
    earlier = provenance.recipe_of(workspace, stored)
    if earlier is not None and earlier.is_given:
        earlier = None
    if stored is not None and earlier is None and not replace:
        raise InputError("the workspace has features that lacq did not embed; --replace drops them for new ones")
    if earlier is not None and model in (None, earlier.name) and size is None and not (model and replace):
        return earlier
    recipe = recipe_for(str(model or (earlier.name if earlier else DEFAULT_MODEL)), size)
    if earlier is not None and not replace and recipe.identity != earlier.identity:
        raise InputError(
            f"the workspace's features come from other weights or another size ({earlier.name} at {earlier.side} "
            "pixels); leave out --model and --size to add to them, or --replace them"
        )
    return recipe


def _store(workspace: Workspace, version: str, recipe: Recipe, new: Features, replace: bool) -> Features:
    """The record comes first: after a crash it may list too many vectors, but never too few."""
    with features_lock(workspace):
        stored = None if replace else load_features(workspace)
        earlier = provenance.recipe_of(workspace, stored)
        is_foreign = stored is not None and (earlier is None or earlier.identity != recipe.identity)
        if is_foreign or workspace.store.version() != version:
            raise LacqError("an ingest changed the workspace while it was being embedded; run `lacq embed` again")
        features = merged_features(stored, new, replace=True) or new
        provenance.record(workspace, recipe, features)
        is_addition = stored is not None and not among(new.ids, stored.ids).any()
        origin = origin_of(workspace, versions_of(workspace)) if is_addition else None
        save_features(workspace, features)
        if origin:
            record_addition(workspace, versions_of(workspace), origin)
        return features


@contextmanager
def _alone(workspace: Workspace) -> Iterator[None]:
    try:
        held = FileLock(workspace.path / "embed.lock").acquire(blocking=False)
    except Timeout as error:
        raise LacqError(f"another embed is running in {workspace.path}") from error
    with held:
        yield
