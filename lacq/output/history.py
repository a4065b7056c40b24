"""The labels of recent exports, so that an edited one can be compared with what was written.

The present labels would not do: they change with every answer, and those changes are nobody's corrections.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from kgstore.files import atomic_write
from kgstore.graph import Graph
from kgstore.records import LABELS
from kgstore.writers.labelling import Labelling, Ranking
from lacq.storage.workspace import Workspace, derived_folders

KEPT = 100
MIN_RECORDED = 0.01  # an export of the whole pool is mostly labels that are less likely than this
SCHEMA = LABELS.append(pa.field("class", pa.string()))

_PURPOSE, _ABOUT, _LABELS = "exports", "export.json", "labels.arrow"

log = logging.getLogger("lacq")


class ExportSettings(msgspec.Struct, frozen=True):
    format: str
    path: str | None
    min_probability: float
    for_training: bool


@dataclass(frozen=True)
class PastExport:
    settings: ExportSettings
    file: Path

    @cached_property
    def labels(self) -> pa.Table:
        """In `SCHEMA`."""
        return pa.ipc.open_file(self.file).read_all()


@contextmanager
def recording(
    workspace: Workspace, labelling: Labelling, format: str, path: Path | None, min_probability: float
) -> Iterator[Labelling]:
    """The labels that are taken from the yielded labelling are recorded, unless the export fails."""
    settings = ExportSettings(format, str(path.resolve()) if path else None, min_probability, labelling.for_training)
    tables: dict[str, pa.Table] = {}

    def ranking(name: str) -> Ranking:
        ranked = labelling.ranking(name)
        tables[name] = _table(labelling.graph, name, ranked)
        return ranked

    yield replace(labelling, ranking=ranking)
    try:
        _save(workspace, settings, pa.concat_tables([SCHEMA.empty_table(), *tables.values()]))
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


def _table(graph: Graph, name: str, ranking: Ranking) -> pa.Table:
    kept = np.flatnonzero(ranking.probabilities >= MIN_RECORDED)
    ids, *others = (graph.object_ids.take(rows) for rows in ranking.objects[kept].T)
    other_ids = others[0] if others else pa.nulls(len(kept), pa.string())
    sources = ranking.sources.take(kept).dictionary_decode()
    return pa.table([ids, other_ids, ranking.probabilities[kept], sources, pa.repeat(name, len(kept))], schema=SCHEMA)


def _save(workspace: Workspace, settings: ExportSettings, labels: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, SCHEMA, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(labels)
    content = sink.getvalue()
    folder = workspace.cache_folder(_PURPOSE, [settings, sha256(content).hexdigest()], keep=KEPT)
    for name, part in ((_LABELS, content), (_ABOUT, msgspec.json.encode(settings))):
        with atomic_write(folder / name) as stream:
            stream.write(part)
