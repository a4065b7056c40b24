"""The labels of recent exports, so that an edited one can be compared with what was written.

The present labels would not do: they change with every answer, and those changes are nobody's corrections.
"""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from kgstore.errors import InputError
from kgstore.files import atomic_write
from kgstore.graph import Graph
from kgstore.records import LABELS
from kgstore.writers import WRITERS
from kgstore.writers.labelling import Labelling, Ranking
from lacq.core.labels import MODEL, SOURCES
from lacq.workspace.revisions import load_revisions
from lacq.workspace.workspace import Workspace, derived_folders

KEPT = 100
MIN_RECORDED = 0.01  # an export of the whole pool is mostly labels that are less likely than this
REJECTED = "rejected"  # the source of a user's annotation that got a "no"
SCHEMA = pa.schema([*LABELS, ("class", pa.string())])

_PURPOSE, _ABOUT, _LABELS = "exports", "export.json", "labels.arrow"

log = logging.getLogger("lacq")


class ExportSettings(msgspec.Struct, frozen=True):
    format: str
    path: str | None
    min_probability: float
    for_training: bool
    revisions: int = 0  # how many the workspace had, which tells what its ids meant


@dataclass(frozen=True)
class PastExport:
    settings: ExportSettings
    file: Path

    @cached_property
    def labels(self) -> pa.Table:
        """In `SCHEMA`."""
        try:
            return pa.ipc.open_file(self.file).read_all()
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"the record of an export, {self.file}, is damaged; delete its folder") from error


@contextmanager
def recording(
    workspace: Workspace, labelling: Labelling, format: str, path: Path | None, min_probability: float
) -> Iterator[Labelling]:
    """The labels that are taken from the yielded labelling are recorded, unless the export fails."""
    place, revisions = str(path.resolve()) if path else None, len(load_revisions(workspace))
    settings = ExportSettings(format, place, min_probability, labelling.for_training, revisions)
    graph, tables = labelling.graph, dict[str, pa.Table]()
    best, best_class = np.zeros(len(graph)), np.zeros(len(graph), np.int32)  # of each object's unrecorded labels

    def ranking(name: str) -> Ranking:
        ranked = labelling.ranking(name)
        if name not in tables:
            tables[name] = _table(graph, name, ranked.filter(ranked.probabilities >= MIN_RECORDED))
            if name in labelling.classes:
                is_better = (ranked.probabilities < MIN_RECORDED) & (ranked.probabilities > best[ranked.objects[:, 0]])
                rows = ranked.objects[is_better, 0]
                best[rows], best_class[rows] = ranked.probabilities[is_better], len(tables) - 1
        return ranked

    yield replace(labelling, ranking=ranking)
    parts = [_table(graph, name, ranked, REJECTED) for name, ranked in labelling.rejected.items()]
    if WRITERS[format].can_train:  # these show each object's likeliest class, however unlikely
        for number, name in enumerate(tables):
            rows = np.flatnonzero((best > 0) & (best_class == number))
            parts.append(_table(graph, name, Ranking(rows[:, None], best[rows], None), SOURCES[MODEL]))
    try:
        _save(workspace, settings, pa.concat_tables([SCHEMA.empty_table(), *tables.values(), *parts]))
    except OSError as error:
        log.info(f"The export is complete, but `lacq correct` has no record to compare it with: {error.strerror}.")


def past_exports(workspace: Workspace) -> list[PastExport]:
    """The newest first."""
    found = []
    for folder in derived_folders(workspace.path / "cache" / _PURPOSE):
        with suppress(OSError, msgspec.DecodeError):  # unfinished, or being pruned
            settings = msgspec.json.decode((folder / _ABOUT).read_bytes(), type=ExportSettings)
            found.append(((folder / _ABOUT).stat().st_mtime_ns, PastExport(settings, folder / _LABELS)))
    return [export for _, export in sorted(found, key=lambda entry: -entry[0])]


def comparable_exports(workspace: Workspace, formats: Collection[str]) -> Iterator[PastExport]:
    """Each is read when it is reached, and need not be kept."""
    found = [export for export in past_exports(workspace) if export.settings.format in formats]
    if not found:
        raise InputError(
            "this workspace has no record of such an export to compare it with; if no answer or data has been added"
            " since it was written, export again to another name, with the same options, and then repeat this"
        )
    return map(replace, found)


def last_written_to(workspace: Workspace, path: Path) -> PastExport | None:
    place = str(path.resolve())
    return next((export for export in past_exports(workspace) if export.settings.path == place), None)


def _table(graph: Graph, name: str, ranking: Ranking, source: str | None = None) -> pa.Table:
    first, *others = ranking.objects.T
    columns = [
        graph.object_ids.take(first),
        graph.object_ids.take(others[0]) if others else pa.nulls(len(first), pa.string()),
        ranking.probabilities,
        pa.repeat(source, len(first)) if source else ranking.sources.dictionary_decode(),
        pa.repeat(name, len(first)),
    ]
    return pa.table(columns, schema=SCHEMA)


def _save(workspace: Workspace, settings: ExportSettings, labels: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, SCHEMA, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(labels)
    content = sink.getvalue()
    folder = workspace.cache_folder(_PURPOSE, [settings, sha256(content).hexdigest()], keep=KEPT)
    for name, part in ((_LABELS, content), (_ABOUT, msgspec.json.encode(settings))):
        with atomic_write(folder / name) as stream:
            stream.write(part)
