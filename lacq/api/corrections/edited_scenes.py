"""The differences between a COCO, YOLO, VOC or GQA dataset and the export that it was made from."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from kgstore.comparing import among
from kgstore.graph import UNNAMED, Rows, positions
from kgstore.progress import Progress
from kgstore.readers import gqa, read_dataset
from kgstore.readers.json_files import JsonFile
from kgstore.readers.source import existing_file
from kgstore.writers import WRITERS
from lacq.api.corrections.box_matching import BoxMatcher
from lacq.api.corrections.edits import Deleted, Edits
from lacq.api.corrections.recording import arities
from lacq.api.export_history import REJECTED, PastExport, comparable_exports, last_written_to
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.questions.objects import ObjectQuery
from lacq.session.answer_log import in_force
from lacq.training.trainer import Trainer
from lacq.workspace.revisions import followed, load_revisions, moved_ids
from lacq.workspace.source_records import load_records
from lacq.workspace.synonyms import load_synonyms
from lacq.workspace.workspace import Workspace

_CLASSES = 1 << 24  # a label is one number: its object's row times this, plus its class's


class _Label(msgspec.Struct):
    name: str = msgspec.field(name="class")
    probability: float = 1.0


class _Marks(msgspec.Struct):
    labels: tuple[_Label, ...] = ()


class _Object(msgspec.Struct):
    lacq: _Marks | None = None


class _Scene(msgspec.Struct):
    objects: dict[str, _Object]


class _Comparison(NamedTuple):
    export: PastExport
    rows: Rows  # of the file's boxes
    written: Rows  # the labels that the export showed in the file's images
    guessed: Rows  # those of them that were the model's
    added: Rows
    gone: Rows


class EditedScenes:
    """A file's boxes and classes, read as any dataset is, but with lacq's own guesses left in place."""

    def __init__(self, workspace: Workspace, path: Path, progress: Progress) -> None:
        self._workspace, self._snapshot, self._synonyms = workspace, workspace.snapshot(), load_synonyms(workspace)
        self._revisions, self._in_place = load_revisions(workspace), last_written_to(workspace, path)
        graph, self._scope = self._snapshot.nameless, Trainer(workspace).scope()
        dataset = read_dataset(
            path,
            stored=workspace.store.scenes(),
            stored_records=load_records(workspace),
            stored_folders=workspace.manifest.images,
            synonyms=self._synonyms,
            keeps_guesses=True,
            progress=progress,
        )
        self._names = {name: number for number, name in enumerate(self._snapshot.names)}
        self._is_gqa, self._boxes = dataset.format == gqa.FORMAT, dataset.scenes.objects
        self._is_listed = among(graph.image_ids, dataset.scenes.images["id"])[graph.image_of]
        self._strange_images = int(np.sum(~among(dataset.scenes.images["id"], graph.image_ids)))
        self._matcher, self._classes = BoxMatcher(graph, self._boxes), self._numbers(self._boxes["name"])
        self._marked = self._gqa_labels(path) if self._is_gqa else np.empty(0, np.int64)

    def edits(self, deleted: Deleted) -> Edits:
        """The export is the one that leaves least to explain. What people have answered since is explained.

        Of equals it is the one that was written here, or else the oldest, lest an ingest's changes be taken for edits.
        """
        formats = ["gqa"] if self._is_gqa else [name for name in WRITERS if WRITERS[name].can_train]
        answered = self._answered()
        found = min(
            map(self._compared, comparable_exports(self._workspace, formats)),
            key=lambda each: (
                len(np.setdiff1d(np.r_[each.added, each.gone], answered)),
                self._in_place is None or each.export.settings.path != self._in_place.settings.path,
                self._in_place is None or each.export.settings.revisions != self._in_place.settings.revisions,
                each.export.settings.revisions,
            ),
        )
        edits, is_named = Edits(), self._classes >= 0
        edits.left_out["images that this workspace does not have"] += self._strange_images
        edits.left_out["boxes that are new; `lacq ingest` adds boxes"] += int(np.sum((found.rows < 0) & is_named))
        edits.left_out["changes to a box's edges; `lacq ingest --replace` makes those"] += self._matcher.moved(
            found.rows
        )
        edits.add(self._table(found.added), is_yes=True)
        table = self._table(found.written)
        table = table.append_column(
            "source", pa.array(np.where(np.isin(found.written, found.guessed), "model", "user"))
        )
        is_gone = np.isin(found.written, found.gone)
        is_withheld = ~among(table["class"], pa.array(arities(self._workspace).keys(), pa.string()))
        edits.left_out["changes to withheld names"] += int(np.sum(is_gone & is_withheld))
        is_relabelled = np.isin(found.written // _CLASSES, found.added // _CLASSES)
        edits.add(table.filter(is_gone & is_relabelled & ~is_withheld), is_yes=False)
        edits.add_deleted(table, is_gone & ~is_relabelled & ~is_withheld, deleted)
        revised = [
            image for revision in self._revisions[found.export.settings.revisions :] for image in revision.images
        ]
        reason = "edits in images whose boxes an ingest has changed since"
        edits.leave_out_images(self._snapshot.nameless, pa.array(revised, pa.string()), reason)
        return edits

    def _compared(self, export: PastExport) -> _Comparison:
        names, labels, guessed = self._shown_by(export)
        written, matcher = np.union1d(names, labels), self._matcher
        rows = matcher.rows(self._classes, np.isin(matcher.row * _CLASSES + self._classes[matcher.box], written))
        given = np.unique((rows * _CLASSES + self._classes)[(rows >= 0) & (self._classes >= 0)])
        added = np.setdiff1d(given, names if self._is_gqa else written)  # in GQA, to name a guess is to confirm it
        added = np.union1d(added, np.setdiff1d(self._marked, written))
        gone = np.setdiff1d(written, np.r_[given, self._marked])
        if not _is_whole(export):  # it may have had no room for these
            gone = gone[matcher.is_placed[gone // _CLASSES]]
        return _Comparison(export, rows, written, guessed, added, gone)

    def _shown_by(self, export: PastExport) -> tuple[Rows, Rows, Rows]:
        """The names and the labels that an export gave to the objects of the file's images, and which were guesses."""
        settings, table, snapshot = export.settings, export.labels, self._snapshot
        table = table.filter(table["other_id"].is_null())
        rows = self._present_rows(table["id"].combine_chunks(), export)
        labels, chances = rows * _CLASSES + self._numbers(table["class"]), table["probability"].to_numpy()
        is_guess = among(table["source"], pa.array(["model"]))
        is_whole = _is_whole(export)
        is_known = np.isin(snapshot.names, self._scope.known) | is_whole | (not self._scope.simulated)
        is_named = np.append(is_known, False)[snapshot.name_of] & (snapshot.name_of != UNNAMED)
        names = np.flatnonzero(is_named & self._is_listed) * _CLASSES + snapshot.name_of[is_named & self._is_listed]
        is_shown = (rows >= 0) & self._is_listed[rows] & ~np.isin(labels, names)
        is_shown &= (chances >= LABEL_THRESHOLD) | (is_guess & (not self._is_gqa))
        if settings.for_training:
            names = np.setdiff1d(names, labels[among(table["source"], pa.array([REJECTED]))])
        shown = np.flatnonzero(is_shown & ~(is_named[rows] & is_whole & (not self._is_gqa)))
        if not self._is_gqa:  # a box has room for only its likeliest label
            shown = shown[np.argsort(-chances[shown], kind="stable")]
            shown = shown[np.unique(rows[shown], return_index=True)[1]]
        return names, labels[shown], labels[shown[is_guess[shown]]]

    def _present_rows(self, ids: pa.Array, export: PastExport) -> Rows:
        """Of the boxes that had these ids in an export, or -1."""
        graph, later = self._snapshot.nameless, self._revisions[export.settings.revisions :]
        rows, is_moved = graph.rows_of(ids).astype(np.int64), among(ids, pa.array(moved_ids(later), pa.string()))
        now = [followed([each], later) for each in ids.filter(is_moved).to_pylist()]
        rows[is_moved] = graph.rows_of(pa.array([each and each[0] for each in now], pa.string()))
        return rows

    def _gqa_labels(self, path: Path) -> Rows:
        scenes = JsonFile(existing_file(path)).decode(dict[str, _Scene]).values()
        marked = [
            (object_id, label.name)
            for scene in scenes
            for object_id, thing in scene.objects.items()
            for label in (thing.lacq.labels if thing.lacq else ())
            if label.probability >= LABEL_THRESHOLD
        ]
        return self._labels(marked)

    def _answered(self) -> Rows:
        answers = [a for a in in_force(self._workspace.store.answers()) if a.kind == ObjectQuery.kind]
        return self._labels([(answer.subject[0], answer.target) for answer in answers if len(answer.subject) == 1])

    def _labels(self, pairs: Sequence[tuple[str, str]]) -> Rows:
        """From objects' ids and classes."""
        rows = self._snapshot.nameless.rows_of([object_id for object_id, _ in pairs]).astype(np.int64)
        return (rows * _CLASSES + self._numbers(pa.array([name for _, name in pairs], pa.string())))[rows >= 0]

    def _numbers(self, names: pa.Array | pa.ChunkedArray) -> Rows:
        """Each class's number, under its present name, or -1 for none."""
        distinct = names.unique().drop_null()
        present = (self._synonyms.get(name, name) for name in distinct.to_pylist())
        numbers = [self._names.setdefault(name, len(self._names)) for name in present]
        return np.array([*numbers, -1])[positions(names, distinct)]

    def _table(self, labels: Rows) -> pa.Table:
        rows, classes = np.divmod(labels, _CLASSES)
        names, ids = pa.array(self._names.keys(), pa.string()), self._snapshot.nameless.object_ids
        return pa.table(
            {"class": names.take(classes), "id": ids.take(rows), "other_id": pa.nulls(len(rows), pa.string())}
        )


def _is_whole(export: PastExport) -> bool:
    """Whether it has every object, and every name."""
    return WRITERS[export.settings.format].round_trips and not export.settings.for_training
