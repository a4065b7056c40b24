"""How long it takes to add a class to a workspace, early and late."""

import time
from os import PathLike
from tempfile import TemporaryDirectory

from kgstore.progress import Progress
from lacq.api.learn import learn_class
from lacq.bench.results import Row
from lacq.bench.trial import KNOWN, Corpus
from lacq.workspace.ingest import ingest
from lacq.workspace.workspace import Workspace


def speed_rows(
    path: str | PathLike[str],
    features: str | PathLike[str] | None,
    corpus: Corpus,
    examples: int,
    seed: int,
    progress: Progress,
) -> list[Row]:
    """Teach every class in a real workspace, each in a run of its own, from its rules to its stored labels."""
    seconds: list[float] = []
    with TemporaryDirectory() as folder, Workspace(folder) as workspace:
        ingest(workspace, path, features=features, known=f"top:{KNOWN}")
        for name in corpus.targets:
            start = time.perf_counter()
            learn_class(workspace, name, examples=examples, oracle="synthetic", seed=seed)
            seconds.append(time.perf_counter() - start)
            progress("Adding classes", len(seconds), len(corpus.targets))
    second, last = seconds[min(1, len(seconds) - 1)], seconds[-1]
    return [{"classes": len(seconds), "seed": seed, "second": second, "last": last, "ratio": last / second}]
