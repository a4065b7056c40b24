"""The labels benchmark: how good are the exported labels of a class that is taught from one example?"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean

import joblib  # type: ignore[import-untyped]

from kgstore.errors import InputError, did_you_mean
from kgstore.progress import Progress, silent
from lacq.bench.jobs import run_all
from lacq.bench.labels_clutter import cluttered
from lacq.bench.labels_data import LabelledData, meaningless_name, read_labelled
from lacq.bench.labels_methods import LabelsTrial
from lacq.bench.results import ResultCache, Row, markdown, summarise, write_json, write_text
from lacq.model.settings import PARTS, Settings
from lacq.workspace.embedding.recipe import DINOV2
from lacq.workspace.workspace import Location

BUDGETS = (0, 5, 11, 25, 50)
LACQ, BASELINE, NAME_ALONE = "lacq", "logistic regression, DINOv2", "the name alone"

_WRONG, _WRONG_SHARE = ", one answer in ten wrong", 0.1
_METHODS: dict[str, Callable[[LabelsTrial], Iterator[Row]]] = {
    LACQ: lambda trial: trial.lacq(trial.data.text),
    BASELINE: lambda trial: trial.regression(trial.data.vectors[DINOV2]),
    NAME_ALONE: LabelsTrial.name_alone,
    "logistic regression, lacq's features": lambda trial: trial.regression(trial.data.joined),
    "lacq, meaningless names": lambda trial: trial.lacq(trial.data.with_meaningless_names()),
    "lacq, no example": lambda trial: trial.lacq(trial.data.text, examples=0),
    "lacq, in grids": lambda trial: trial.lacq(trial.data.text, grids=True),
    LACQ + _WRONG: lambda trial: trial.lacq(trial.data.text, wrong_share=_WRONG_SHARE),
    BASELINE + _WRONG: lambda trial: trial.regression(trial.data.vectors[DINOV2], wrong_share=_WRONG_SHARE),
}


@dataclass(frozen=True)
class LabelsResults:
    """`rows` are means over the targets, with their spread over seeds. `runs` have each target and seed."""

    rows: list[Row]
    runs: list[Row]
    estimates: Row  # how honest lacq's own estimates and advice were
    folder: Path

    def table(self) -> tuple[list[str], list[list[object]]]:
        """Headers, and cells of F1 / AP."""
        budgets = sorted({row["budget"] for row in self.rows})
        cells = {(row["method"], row["budget"]): f"{row['f1']:.2f} / {row['ap']:.2f}" for row in self.rows}
        methods = dict.fromkeys(row["method"] for row in self.rows)
        headers = ["Method", *(f"{budget} answers" for budget in budgets)]
        return headers, [[method, *(cells.get((method, budget)) for budget in budgets)] for method in methods]


def bench_labels(
    path: Location,
    *,
    images: Location | None = None,
    name_vectors: Location | None = None,
    seeds: int = 3,
    budgets: Sequence[int] = BUDGETS,
    variants: bool = False,
    without: Sequence[str] = (),
    clutter: int | None = None,
    processes: int | None = None,
    output: Location = "bench-labels",
    progress: Progress = silent,
) -> LabelsResults:
    """Run seeds from 0, and write the table and JSON to `output`. Work already finished there is reused.

    `without` names parts of the model to switch off, one at a time. `clutter` is a number of true boxes.
    """
    if seeds < 1 or min(budgets, default=-1) < 0 or (processes or 1) < 1:
        raise InputError("the benchmark needs a seed, a process, and budgets of zero or more")
    for part in set(without).difference(PARTS):
        hint = did_you_mean(part, PARTS) or f"; choose from {', '.join(PARTS)}"
        raise InputError(f"the model has no part {part!r}{hint}")
    folder = Path(output)
    data, scenes, photographs = read_labelled(path, images, name_vectors, folder / "vectors", progress)
    if clutter:
        data = cluttered(data, scenes, photographs, clutter, folder / "vectors", progress)
    methods = list(_METHODS)[: None if variants else 3]
    if meaningless_name(0) not in data.text.names:
        methods = [method for method in methods if "meaningless" not in method]
    record = ResultCache(
        folder / "finished", replace(data, snapshot=replace(data.snapshot, version="")), sorted(budgets)
    )
    work = [
        partial(_runs, data, record, seed, sorted(set(budgets)), some, part)
        for part, some in [(None, methods), *((part, [LACQ]) for part in without)]
        for seed in range(seeds)
    ]
    runs = list(chain(*run_all(work, processes or joblib.cpu_count(), progress)))
    by_seed = summarise(runs, by=("method", "budget", "seed"), measures=("f1", "ap"))
    rows = summarise(by_seed, by=("method", "budget"), measures=("f1", "ap"))
    results = LabelsResults(rows, runs, honesty(run for run in runs if run["method"] == LACQ), folder)
    write_json(folder / "results.json", {"rows": rows, "estimates": results.estimates, "runs": runs})
    write_text(folder / "table.md", markdown(*results.table()))
    return results


def honesty(runs: Iterable[Row]) -> Row:
    """Shares of runs: whose intervals held the truth, and in which advice to stop was right, or given where it was.

    The widths are those at the largest budget. Advice is judged at budgets that have one 25 higher.
    """
    runs = list(runs)
    last = [run for run in runs if run["budget"] == max(run["budget"] for run in runs)]
    judged = [run for run in runs if run["could_stop"] is not None]

    def mean(some: Iterable[Row], key: str) -> float | None:
        values = [run[key] for run in some if run[key] is not None]
        return fmean(values) if values else None

    return {
        **{key: mean(runs, key) for key in ("precision_held", "missed_held")},
        **{key: mean(last, key) for key in ("precision_width", "recall_width")},
        "advice_right": mean((run for run in judged if run["advised"]), "could_stop"),
        "advice_given": mean((run for run in judged if run["could_stop"]), "advised"),
    }


def _runs(
    data: LabelledData, record: ResultCache, seed: int, budgets: Sequence[int], methods: Sequence[str], part: str | None
) -> list[Row]:
    trial = LabelsTrial(data, seed, budgets, PARTS[part](Settings()) if part else Settings())
    return [
        {"method": f"{method}, without {part}" if part else method, "seed": seed, **row}
        for method in methods
        for row in record.rows([method, part, seed], lambda: list(_METHODS[method](trial)))  # noqa: B023
    ]
