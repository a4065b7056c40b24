"""Labels out of a workspace."""

import sys
from os import PathLike
from pathlib import Path

import pyarrow as pa

from kgstore.files import atomic_write
from kgstore.graph import Graph
from kgstore.progress import Progress, silent
from kgstore.writers import WRITERS
from kgstore.writers.labelling import CLASS_LABELS, Labelling
from lacq.course import Course
from lacq.executor import Executor
from lacq.labels import Labels
from lacq.workspace import Workspace


def export(
    workspace: Workspace,
    *classes: str,
    format: str = "csv",
    to: str | PathLike[str] | None = None,
    min_probability: float = 0.5,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> None:
    """Write the labels of some classes, or of all, to a file or to stdout."""
    results = Course(workspace, executor=executor, progress=progress).results(classes)
    graph = workspace.snapshot().nameless
    labelling = Labelling(
        tuple(results),
        (),
        lambda name: _rows(name, results[name].labels(name), graph, min_probability),
        workspace.store.scenes,
    )
    if to is None:
        sys.stdout.buffer.writelines(WRITERS[format](labelling))
    else:
        with atomic_write(Path(to)) as stream:
            stream.writelines(WRITERS[format](labelling))


def _rows(name: str, labels: Labels, graph: Graph, min_probability: float) -> pa.Table:
    table = labels.table(graph, min_probability)
    probabilities = table["probability"].cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    image_ids = graph.image_ids.take(graph.image_of[graph.rows_of(table["id"])])
    return pa.table(
        [table["id"], image_ids, pa.repeat(name, len(table)), probabilities, table["source"]], schema=CLASS_LABELS
    )
