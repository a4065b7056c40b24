"""Running the speed benchmark."""

import multiprocessing
import os
import resource
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from kgstore.progress import Progress, silent, stage
from lacq.bench.speed import stages
from lacq.bench.speed.commands import run
from lacq.bench.speed.inputs import Input, write_input
from lacq.bench.speed.stages import Figures
from lacq.bench.trial import TARGETS

T = TypeVar("T")
Stage = Callable[[Input, Path], Figures]

_ON_EITHER_STORE = (
    stages.ingest,
    stages.matrices,
    stages.features,
    stages.one_class,
    stages.coverage,
    stages.export_labels,
    stages.other_commands,
)
PLANS: dict[str, Sequence[Stage]] = {
    "embedded": (stages.start_up, stages.parse, *_ON_EITHER_STORE, stages.service, stages.object_questions),
    "neo4j": (stages.usual_load, *_ON_EITHER_STORE, stages.service, stages.object_questions),
}
_MANY_CLASSES = (stages.next_class, stages.rule_learning, stages.all_classes)


@dataclass(frozen=True)
class Timing:
    """One figure. `peak_mb` is the most memory that any one process of its stage held, Neo4j's server aside."""

    store: str
    figure: str
    objects: int
    value: float | None
    peak_mb: int


def bench_speed(
    path: Path,
    *,
    scales: Sequence[int] = (1, 10),
    stores: Collection[str] = tuple(PLANS),
    classes: int = TARGETS,
    more_stages: Sequence[Stage] = (),
    progress: Progress = silent,
) -> Iterator[Timing]:
    """Time every stage on copies of a GQA file, in scratch workspaces. Many classes are timed on one store only."""
    for copies in scales:
        with tempfile.TemporaryDirectory(prefix="lacq-speed-") as scratch:
            with stage(progress, f"Writing the data at {copies}x"):
                data = _in_new_process(write_input, path, Path(scratch, "data"), copies, classes + 1)
            for place, store in enumerate(stores):
                once = (*more_stages, *_MANY_CLASSES) if classes and not place else ()
                with _workspace(data.folder / store, store) as workspace:
                    for timed in (*PLANS[store], *once):
                        with stage(progress, f"{copies}x, {store}: {getattr(timed, '__name__', 'workers')}"):
                            figures, peak = _in_new_process(_measured, timed, data, workspace)
                        yield from (Timing(store, name, data.objects, value, peak) for name, value in figures.items())


@contextmanager
def _workspace(folder: Path, store: str) -> Iterator[Path]:
    if store == "embedded":
        yield folder
        return
    try:
        run(folder, "neo4j", "start")
        yield folder
    finally:
        run(folder, "neo4j", "stop")


def _in_new_process(work: Callable[..., T], *arguments: Any) -> T:
    """So that no stage inherits another's memory or warm caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def _measured(timed: Stage, data: Input, workspace: Path) -> tuple[Figures, int]:
    os.environ.pop("LACQ_BROKER", None)  # this process is the stage's own
    figures = timed(data, workspace)
    peak = max(resource.getrusage(whom).ru_maxrss for whom in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return figures, peak >> (20 if sys.platform == "darwin" else 10)
