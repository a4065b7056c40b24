"""Labels out of a workspace."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import among, with_columns
from kgstore.errors import InputError, LacqError
from kgstore.progress import Progress, silent, stage
from kgstore.scenes import Scenes
from kgstore.writers import WRITERS, FileWriter, Writer, choose_writer
from kgstore.writers.labelling import Labelling, Ranking
from lacq.fitting.course import Course
from lacq.fitting.executor import Executor
from lacq.labels import SOURCES, Labels
from lacq.output.history import recording
from lacq.simulating.scoring import LABEL_THRESHOLD
from lacq.storage.destinations import file_destination, outside
from lacq.storage.photos import photo_path
from lacq.storage.workspace import Location, Workspace

_NOT_CSV = (".json", ".xls", ".xlsx", ".parquet", ".xml", ".yaml", ".zip")


@dataclass(frozen=True)
class ExportReport:
    format: str
    path: Path | None  # None for stdout
    labels: Mapping[str, int]  # by class or relation: how many reach the threshold
    left_out: Mapping[str, int]  # by reason


def export(
    workspace: Workspace,
    *classes: str,
    format: str | None = None,
    to: Location | None = None,
    min_probability: float = LABEL_THRESHOLD,
    for_training: bool = False,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> ExportReport:
    """Write the labels of some classes, or of all, to a file, a folder or stdout.

    The format is CSV unless `format` or the file's suffix says otherwise.
    With `for_training`, COCO and YOLO hold only boxes that have a class, in the form that detectors train on.
    """
    output = Output.checked(format, to, min_probability, for_training, workspace.path)
    course = Course(workspace, executor=executor, progress=progress)
    labelling = _labelling(course, classes, min_probability, for_training, output.writer.round_trips)
    with recording(workspace, labelling, output.format, output.path, min_probability) as recorded:
        return output.write(recorded, progress)


def label_table(workspace: Workspace, *classes: str, min_probability: float = LABEL_THRESHOLD) -> pa.Table:
    """The rows of a CSV export, with every text exactly as it is stored."""
    return table_of(_labelling(Course(workspace), classes, checked_probability(min_probability), for_training=False))


@dataclass(frozen=True)
class Output:
    """Where labels go, and in which format."""

    format: str
    path: Path | None
    writer: Writer

    @classmethod
    def checked(
        cls, format: str | None, to: Location | None, min_probability: float, for_training: bool, workspace: Path | None
    ) -> "Output":
        """Refuses a mistake before any slow work is done."""
        checked_probability(min_probability)
        path = None if to is None else outside(workspace, to)
        format = format or _format_for(path)
        writer = choose_writer(format, path, for_training=for_training)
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
        return ExportReport(self.format, self.path, dict(counts), dict(+labelling.left_out))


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
    course: Course, names: tuple[str, ...], min_probability: float, for_training: bool, round_trips: bool = False
) -> Labelling:
    workspace, lessons = course.workspace, course.lessons(names)
    classes, relations = (tuple(lesson.name for lesson in lessons if lesson.arity == arity) for arity in (1, 2))
    snapshot, results = workspace.snapshot(), course.results(names)

    def check_unchanged() -> None:
        if workspace.store.version() != snapshot.version:
            raise LacqError("an ingest changed the workspace during the export; run it again")

    def scenes() -> Scenes:
        stored, view = workspace.store.scenes(), course.view()
        check_unchanged()
        needs_all_names = round_trips and not for_training
        return showing(stored, view.known) if view.simulated and not needs_all_names else stored

    check_unchanged()
    return Labelling(
        graph=snapshot.nameless,
        classes=classes,
        relations=relations,
        ranking=lambda name: ranking_of(results[name].labels(name), min_probability),
        scenes=scenes,
        photograph=partial(photo_path, workspace.manifest.images),
        for_training=for_training,
    )
