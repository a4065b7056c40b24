"""The second paper's benchmark, on Animals with Attributes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.readers import read_dataset
from lacq.bench.awa_methods import BUDGETS, LACQ, LACQ_NO_POOL, LACQ_WRONG, Paper, lacq_cells
from lacq.bench.awa_split import AwaData
from lacq.bench.papers.semantic.methods import INTERACTIVE, SCORERS
from lacq.bench.plots import plot_lines
from lacq.bench.results import ResultCache, Row, markdown, summarise, write_json, write_text

TABLE_BUDGETS = {LACQ: (0, 10, 30), LACQ_WRONG: (10, 30), LACQ_NO_POOL: (0, 10, 30)}
PLOTS = {
    "questions.png": ("Accuracy against questions", (*TABLE_BUDGETS, INTERACTIVE, "Active")),
    "interactive.png": ("The paper's scorers: interactive against batch", SCORERS),
}


@dataclass(frozen=True)
class AwaResults:
    """Accuracies are fractions. `rows` are the table's, and `curves` have every method at every budget."""

    rows: list[Row]
    curves: list[Row]
    folder: Path

    def table(self) -> tuple[list[str], list[list[object]]]:
        """Headers and cells as in the paper's Table 2: top-1 accuracy in percent, with a column per number of shots."""
        shots = dict.fromkeys(row["examples"] for row in self.rows)
        lines: dict[tuple[str, int], list[object]] = defaultdict(list)
        for row in self.rows:
            spread = "" if row["top1_spread"] is None else f" ± {100 * row['top1_spread']:.1f}"
            lines[row["method"], row["budget"]].append(f"{100 * row['top1']:.1f}{spread}")
        headers = ["Method", "Questions a class", *map(_shots, shots)]
        return headers, [[*key, *cells] for key, cells in lines.items()]


def bench_awa(
    path: str | PathLike[str],
    *,
    features: str | PathLike[str] | None = None,
    examples: Sequence[int] = (2, 5, 10),
    seeds: int = 10,
    baselines: bool = True,
    output: str | PathLike[str] = "bench-awa",
    progress: Progress = silent,
) -> AwaResults:
    """Run seeds from 0, and write the table, JSON and plots to `output`. Work already finished there is reused."""
    if seeds < 1 or not examples:
        raise InputError("the benchmark needs at least one seed and one number of examples")
    data, folder = AwaData.of(read_dataset(path, features=features, progress=progress), path), Path(output)
    for count in examples:
        data.check_examples(count)
    cells = list(
        _cells(data, ResultCache(folder / "finished", data), sorted(set(examples)), seeds, baselines, progress)
    )
    by, measures = ("method", "examples", "budget"), ("top1", "top1_graph", "map")
    rows, curves = (summarise(some, by=by, measures=measures) for some in (_table_cells(cells), cells))
    results = AwaResults(rows, curves, folder)
    _write(results)
    return results


def _cells(
    data: AwaData, record: ResultCache, examples: Sequence[int], seeds: int, baselines: bool, progress: Progress
) -> Iterator[Row]:
    for seed in range(seeds):
        paper = cache(partial(Paper, data, seed))
        for done, count in enumerate(examples):
            progress("Asking and scoring", seed * len(examples) + done, seeds * len(examples))
            split = data.split(seed, count)
            found = record.rows(["paper", seed, count], lambda: paper().cells(split)) if baselines else []  # noqa: B023
            found += record.rows(["lacq", seed, count], partial(lacq_cells, split))
            yield from ({**cell, "examples": count, "seed": seed} for cell in found)


def _table_cells(cells: Sequence[Row]) -> Iterator[Row]:
    """lacq at fixed budgets. As in the paper, each of its scorers stops where its own measure is best."""
    runs = defaultdict(list)
    for cell in cells:
        runs[cell["method"], cell["examples"], cell["seed"]].append(cell)
    for (method, *_), run in runs.items():
        if method in SCORERS:
            yield {**max(run, key=lambda cell: cell["judged"]), "budget": BUDGETS[-1]}
        else:
            yield from (cell for cell in run if cell["budget"] in TABLE_BUDGETS.get(method, (0,)))


def _write(results: AwaResults) -> None:
    write_json(results.folder / "results.json", {"rows": results.rows, "curves": results.curves})
    write_text(results.folder / "table.md", markdown(*results.table()))
    for name, (title, methods) in PLOTS.items():
        panels = defaultdict(list)
        for row in (row for method in methods for row in results.curves if row["method"] == method):
            panels[_shots(row["examples"])].append(row)
        if panels:
            plot_lines(
                results.folder / name,
                panels,
                x="budget",
                x_label="Questions a class",
                measures={"top1": "Top-1 accuracy"},
                title=f"{title} (simulated answers)",
            )
        else:
            (results.folder / name).unlink(missing_ok=True)  # it would be of an earlier run


def _shots(count: int) -> str:
    return f"{count} example{'s' * (count != 1)}"
