"""Labels out of a workspace."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import among, with_columns
from kgstore.errors import InputError, LacqError
from kgstore.progress import Progress, silent, stage
from kgstore.readers.photo_paths import PhotoFinder
from kgstore.scenes import Scenes
from kgstore.source_records import SourceRecords
from kgstore.writers import WRITERS, FileWriter, Writer, choose_writer
from kgstore.writers.coco_files import has_several_files
from kgstore.writers.labelling import Labelling, Ranking
from lacq.api.answered_labels import answered_labels
from lacq.api.export_history import recording
from lacq.api.training_set import doubtful_images, expected_unlabelled, rejected_annotations, unphotographed_images
from lacq.core.labels import SOURCES, Labels
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.training.class_fit import ClassFit
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.destinations import file_destination, outside
from lacq.workspace.source_records import load_records
from lacq.workspace.workspace import NO_SOURCE_RECORDS, Location, Workspace

_NOT_CSV = (".json", ".xls", ".xlsx", ".parquet", ".xml", ".yaml", ".zip")


@dataclass(frozen=True)
class ExportReport:
    format: str
    path: Path | None  # None for stdout
    labels: Mapping[str, int]  # by class or relation: how many reach the threshold
    left_out: Mapping[str, int]  # by reason
    notes: tuple[str, ...] = ()
    unreviewed: Mapping[str, int] = field(default_factory=dict)  # for training: guesses in `val` and in `test`
    probably_unlabelled: Mapping[str, float] = field(default_factory=dict)  # for training, by class: members missed


def export(
    workspace: Workspace,
    *classes: str,
    format: str | None = None,
    to: Location | None = None,
    min_probability: float = LABEL_THRESHOLD,
    for_training: bool = False,
    skip_doubtful: bool = False,
    skip_missing: bool = False,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> ExportReport:
    """Write the labels of some classes, or of all, to a file, a folder or stdout.

    The format is CSV unless `format` or the file's suffix says otherwise.
    With `for_training`, COCO, YOLO and VOC hold only boxes that have a class, in the form that detectors train on.
    It may skip the images whose labels are in doubt, and those whose photographs are missing.
    """
    if (skip_doubtful or skip_missing) and not for_training:
        raise InputError("--skip-doubtful and --skip-missing go with --for-training")
    several = format == "coco" and has_several_files(load_records(workspace))
    output = Output.checked(format, to, min_probability, for_training, workspace.path, has_several_files=several)
    trainer = Trainer(workspace, executor=executor, progress=progress)
    fits = trainer.train_and_publish(classes)
    labelling = _labelling(workspace, fits, classes, min_probability, for_training, output.writer)
    labels = {name: fits[name].labels() for name in labelling.classes if for_training and name in fits}
    graph, is_kept = labelling.graph, np.ones(len(labelling.graph.image_ids), dtype=bool)
    for reason, is_skipped in {
        "images whose photograph is missing": unphotographed_images(labelling) if skip_missing else False,
        "images whose labels are in doubt": doubtful_images(graph, labels, min_probability) if skip_doubtful else False,
    }.items():
        labelling.left_out[reason] += int(np.sum(is_kept & is_skipped))
        is_kept &= np.logical_not(is_skipped)
    if not is_kept.any() and output.writer.can_train:
        causes = "".join(f"; left out {count:,} {reason}" for reason, count in (+labelling.left_out).items())
        raise InputError(f"there is no image to write{causes}")
    labelling = labelling if is_kept.all() else labelling.of_images(is_kept)
    with recording(workspace, labelling, output.format, output.path, min_probability) as recorded:
        report = output.write(recorded, progress)
    missed = {name: expected_unlabelled(own, min_probability, is_kept[graph.image_of]) for name, own in labels.items()}
    return replace(report, probably_unlabelled=missed)


def label_table(workspace: Workspace, *classes: str, min_probability: float = LABEL_THRESHOLD) -> pa.Table:
    """The rows of a CSV export, with every text exactly as it is stored."""
    threshold = checked_probability(min_probability)
    fits = Trainer(workspace).train_and_publish(classes)
    return table_of(_labelling(workspace, fits, classes, threshold, for_training=False, writer=WRITERS["csv"]))


@dataclass(frozen=True)
class Output:
    """Where labels go, and in which format."""

    format: str
    path: Path | None
    writer: Writer

    @classmethod
    def checked(
        cls,
        format: str | None,
        to: Location | None,
        min_probability: float,
        for_training: bool,
        workspace: Path | None,
        *,
        has_several_files: bool = False,
    ) -> "Output":
        """Refuses a mistake before any slow work is done."""
        checked_probability(min_probability)
        path = None if to is None else outside(workspace, to)
        format = format or _format_for(path)
        as_folder = path is not None and (
            path.is_dir()
            or str(to).endswith(("/", os.sep))
            or (has_several_files and not (path.suffix or path.exists()))
        )
        writer = choose_writer(format, path, for_training=for_training, as_folder=as_folder)
        if path and isinstance(writer, FileWriter):
            file_destination(workspace, path)
        return cls(format, path, writer)

    def write(self, labelling: Labelling, progress: Progress) -> ExportReport:
        counts = Counter[str]()

        def counted(name: str) -> Ranking:
            ranking = labelling.ranking(name)
            counts[name] = len(ranking)
            return ranking

        with stage(progress if self.path else silent, "Writing"):
            self.writer.write(replace(labelling, ranking=counted), self.path)
        left_out, unreviewed = dict(+labelling.left_out), dict(sorted(labelling.unreviewed.items(), reverse=True))
        return ExportReport(self.format, self.path, dict(counts), left_out, tuple(labelling.notes), unreviewed)


def checked_probability(value: float) -> float:
    if not 0 <= value <= 1:
        raise InputError(f"a probability lies between 0 and 1, and {value} does not")
    return value


def ranking_of(labels: Labels, min_probability: float) -> Ranking:
    """The threshold applies to each probability as it is written: the shortest decimal that identifies it."""
    close = np.flatnonzero(labels.probabilities >= np.float32(min_probability))
    written = pa.array(labels.probabilities[close]).cast(pa.string()).cast(pa.float64()).to_numpy()
    order = np.argsort(-written, kind="stable")[: np.count_nonzero(written >= min_probability)]
    sources = pa.DictionaryArray.from_arrays(labels.sources[close[order]], SOURCES)
    return Ranking(labels.objects[close[order]], written[order], sources)


def table_of(labelling: Labelling) -> pa.Table:
    names, schema = labelling.one_kind()
    return pa.Table.from_batches(labelling.rows(names), schema)


def showing(scenes: Scenes, known: tuple[str, ...]) -> Scenes:
    """Without the names that a simulation withholds."""
    names = scenes.objects["name"]
    shown = pc.if_else(among(names, pa.array(known, pa.string())), names, None)
    return replace(scenes, objects=with_columns(scenes.objects, name=shown))


def _format_for(to: Path | None) -> str:
    """The format of an export that names none."""
    suffix = to.suffix.lower() if to else ""
    if suffix in _NOT_CSV:
        raise InputError(f"{to}: say what it should hold with --format; lacq writes {', '.join(WRITERS)}")
    return "jsonl" if suffix in (".jsonl", ".ndjson") else "csv"


def _labelling(
    workspace: Workspace,
    fits: Mapping[str, ClassFit],
    names: tuple[str, ...],
    min_probability: float,
    for_training: bool,
    writer: Writer,
) -> Labelling:
    specs = [fits[name].spec for name in dict.fromkeys(names or fits)]
    classes, relations = (tuple(spec.name for spec in specs if spec.arity == arity) for arity in (1, 2))
    snapshot = workspace.snapshot()
    fitted_on = {fit.step.inputs.graph_version for fit in fits.values()}
    answered = {} if names else answered_labels(workspace)

    def check_unchanged() -> None:
        if workspace.store.version() != snapshot.version or fitted_on - {snapshot.version}:
            raise LacqError("an ingest changed the workspace during the export; run it again")

    def scenes() -> Scenes:
        stored, scope = workspace.store.scenes(), Trainer(workspace).scope()
        check_unchanged()
        needs_all_names = writer.round_trips and not for_training
        return showing(stored, scope.known) if scope.simulated and not needs_all_names else stored

    holds_dataset = writer.can_train or writer.round_trips
    records = load_records(workspace) if holds_dataset else SourceRecords()
    rejected = rejected_annotations(workspace)
    check_unchanged()
    return Labelling(
        graph=snapshot.nameless,
        classes=(*classes, *answered),
        relations=relations,
        ranking=lambda name: ranking_of(answered.get(name) or fits[name].labels(), min_probability),
        scenes=scenes,
        photograph=PhotoFinder(workspace.manifest.images, snapshot.nameless.image_files.to_pylist()),
        for_training=for_training,
        records=records,
        rejected={name: own for name, own in rejected.items() if holds_dataset or not names or name in names},
        notes=[NO_SOURCE_RECORDS] if writer.can_train and workspace.manifest.migrated and not records.headers else [],
    )
