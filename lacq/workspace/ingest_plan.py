"""What an ingest would change, worked out before anything is written."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from kgstore.comparing import among
from kgstore.errors import InputError
from kgstore.features import Features
from kgstore.graph import Floats
from kgstore.merging import Merge, merge, of_images
from kgstore.progress import Progress
from kgstore.readers import Dataset, read_dataset, read_features
from kgstore.records import Moves
from kgstore.renaming import by_frequency, renamed, substituted
from kgstore.scenes import Counts, Scenes
from kgstore.source_records import SourceRecords, merged_records, without_deleted
from lacq.core.class_names import spelling_notices
from lacq.workspace import withholding
from lacq.workspace.features import merged_features, without
from lacq.workspace.synonyms import extended
from lacq.workspace.workspace import Location


@dataclass(frozen=True)
class Request:
    """The arguments of `ingest`."""

    path: Location | None
    features: Location | None
    images: Location | None
    known: Location | None
    synonyms: Location | Mapping[str, str] | None
    replace: bool
    dry_run: bool


@dataclass(frozen=True)
class WorkspaceContents:
    """What a workspace has before an ingest."""

    scenes: Scenes = field(default_factory=Scenes.empty)
    known: withholding.Known = None
    features: Features | None = None
    synonyms: Mapping[str, str] = field(default_factory=dict)
    records: SourceRecords = field(default_factory=SourceRecords)
    photographs: tuple[str, ...] = ()
    judged: tuple[tuple[str, tuple[str, ...]], ...] = ()  # each example and object answer: its class and its ids


@dataclass(frozen=True)
class IngestReport:
    """`images`, `objects` and `relations` count what was read and kept, whether or not it was new."""

    format: str
    images: int
    objects: int
    relations: int
    added: Counts
    replaced: Counts
    removed: Counts
    total: Counts  # in the workspace afterwards
    unnamed: int  # of the objects read
    features: int  # objects that were given features
    without_features: int  # of all objects in the workspace
    renamed: int  # stored objects whose name a new synonym changed
    known_names: int
    withheld_names: int
    left_out: Mapping[str, int]  # by reason
    notes: tuple[str, ...]
    dry_run: bool


@dataclass
class Plan:
    scenes: Scenes  # all that the workspace will have
    delta: Scenes  # the whole images that are new or changed
    known: withholding.Known
    features: Features | None  # all that the workspace will have
    synonyms: Mapping[str, str]
    descriptions: Mapping[str, Floats]
    photographs: tuple[str, ...]
    report: IngestReport
    only_adds: bool  # so that classes may keep their classifiers
    records: SourceRecords | None  # all that the workspace will have, or None where that is what it has
    moves: Moves
    revised: list[str]  # the stored images whose objects change, other than by gaining unnamed ones


def plan(request: Request, held: WorkspaceContents, progress: Progress) -> Plan:
    if request.images is not None and not Path(request.images).is_dir():
        raise InputError(f"--images {request.images}: no such folder")
    synonyms = held.synonyms if request.synonyms is None else extended(held.synonyms, request.synonyms)
    stored = renamed(held.scenes, synonyms)
    dataset = _read(request, held, stored, synonyms, progress)
    records, deleted = without_deleted(held.records, dataset.records) if request.replace else (held.records, None)
    try:
        merged = merge(
            stored,
            dataset.scenes,
            replace=request.replace,
            redrawn=dataset.redrawn,
            crowds=dataset.records.crowds(),
            deleted=deleted,
        )
        features = without(held.features, merged.stale)
        if features is not None and merged.renumbered:
            features = replace(features, ids=substituted(features.ids, merged.renumbered))
        if dataset.features is not None:
            features = merged_features(features, dataset.features, replace=request.replace)
    except InputError as error:
        raise InputError(f"{request.path or request.features}: {error}") from error
    left_out = Counter(dataset.left_out)
    records = records.with_object_ids(merged.renumbered, without=merged.stale)
    records = merged_records(records, dataset.records, left_out, replace=request.replace)
    names = by_frequency(merged.scenes.objects["name"])
    if request.known is not None:
        known = withholding.chosen(request.known, names, synonyms)
    elif len(stored.images):
        known = withholding.carried_over(held.known, by_frequency(stored.objects["name"]), names, synonyms)
    else:
        known = dataset.known
    renamed_in = held.scenes.objects["image_id"].filter(
        among(held.scenes.objects["name"], pa.array(synonyms.keys(), pa.string()))
    )
    touched = pa.chunked_array([*merged.touched.chunks, *renamed_in.chunks], pa.string())
    withheld = 0 if known is None else len(set(names).difference(known))
    counts, total = dataset.scenes.counts, merged.scenes.counts
    report = IngestReport(
        format=dataset.format,
        images=counts.images,
        objects=counts.objects,
        relations=counts.relations,
        added=merged.added,
        replaced=merged.replaced,
        removed=merged.removed,
        total=total,
        unnamed=dataset.scenes.objects["name"].null_count,
        features=0 if dataset.features is None else len(dataset.features.ids),
        without_features=total.objects - (0 if features is None else len(features.ids)),
        renamed=len(renamed_in),
        known_names=len(names) - withheld,
        withheld_names=withheld,
        left_out=dict(+left_out),
        notes=(
            *dataset.notes,
            *_consequences(merged, held),
            *_unmatched(request, names, known, synonyms),
            *spelling_notices(names if known is None else known),
        ),
        dry_run=request.dry_run,
    )
    folders = tuple(str(Path(folder).resolve()) for folder in (request.images, dataset.photographs) if folder)
    delta = of_images(merged.scenes, touched)
    keeps_features = features is held.features or (held.features is not None and not request.replace)
    only_adds = keeps_features and _only_adds_images(held.scenes, delta, known)
    new_records = None if records is held.records else records
    return Plan(
        merged.scenes,
        delta,
        known,
        features,
        synonyms,
        dataset.descriptions,
        folders,
        report,
        only_adds,
        new_records,
        merged.moves,
        merged.revised,
    )


def _consequences(merged: Merge, held: WorkspaceContents) -> Iterator[str]:
    if merged.covered_proposals:
        yield f"{merged.covered_proposals:,} stored proposals duplicate a new named box, and are removed."
    if merged.unlisted:
        yield f"{merged.unlisted:,} stored annotations of these images are not in the file, and stay."
    moved = [(name, ids) for name, ids in held.judged if any(each in merged.moves for each in ids)]
    lapsed = [f"{':'.join(ids)} ({name})" for name, ids in moved if not all(merged.moves.get(i, i) for i in ids)]
    if len(moved) > len(lapsed):
        yield f"Examples and answers that follow their box to another id: {len(moved) - len(lapsed):,}."
    if lapsed:
        listed = ", ".join(lapsed[:10]) + f", and {len(lapsed) - 10:,} more" * (len(lapsed) > 10)
        yield f"Examples and answers that lapse, since their box is gone: {listed}."


def _only_adds_images(stored: Scenes, delta: Scenes, known: withholding.Known) -> bool:
    """Where every object had a name, all of them were the pool, and the first without one make another pool."""
    starts_pool = known is None and not stored.objects["name"].null_count and delta.objects["name"].null_count
    return bool(len(stored.images)) and not starts_pool and not among(delta.images["id"], stored.images["id"]).any()


def _unmatched(request: Request, names: list[str], known: withholding.Known, synonyms: Mapping[str, str]) -> list[str]:
    """A misspelt name in a list would otherwise go unnoticed."""
    lists = {"--known": request.known and known, "--synonyms": request.synonyms and synonyms.values()}
    absent = {option: sorted(set(listed).difference(names)) for option, listed in lists.items() if listed}
    return [
        f"No object is named {', '.join(map(repr, strays[:5]))}{', ...' * (len(strays) > 5)} (from {option})."
        for option, strays in absent.items()
        if strays
    ]


def _read(
    request: Request, held: WorkspaceContents, stored: Scenes, synonyms: Mapping[str, str], progress: Progress
) -> Dataset:
    if request.path is not None:
        return read_dataset(
            request.path,
            features=request.features,
            images=request.images,
            stored=stored,
            stored_records=held.records,
            stored_folders=held.photographs,
            synonyms=synonyms,
            progress=progress,
        )
    if not len(stored.images):
        raise InputError("the workspace is empty; give the PATH of a dataset")
    if request.features is None:
        return Dataset("settings", Scenes.empty())
    left_out: Counter[str] = Counter()
    features = read_features(request.features, stored, left_out=left_out, progress=progress)
    return Dataset("features", Scenes.empty(), features, dict(+left_out))
