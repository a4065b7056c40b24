"""The GQA benchmark's rows as tables, JSON and plots."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lacq.bench.experiments import ALONE, AUTO, AUTO_SECONDS, LACQ, LISTED, OBJECTS, RECORDED, TOGETHER
from lacq.bench.paper_protocol import POOLS
from lacq.bench.plots import plot_lines
from lacq.bench.recorded_answers import write_unanswered
from lacq.bench.results import Row, markdown, summarise, table, write_json, write_text

QUALITY = {"top1": "Top-1, appearance alone", "top1_graph": "Top-1 with the graph", "map": "Mean average precision"}
COUNTS = ("recovered", "false_positives", "misses", "rejected")
STRESSES = ("condition", "examples", "budget")
COUNTED_AT = 5  # the budget of the paper's Figure 7
AXES = {"budget": ("questions", "Questions a class"), "seconds": ("seconds", "Seconds of attention a class")}


class ResultTable(NamedTuple):
    title: str
    headers: Sequence[str]
    cells: list[list[object]]


@dataclass(frozen=True)
class GqaResults:
    """A row for each method, pool, number of examples and budget. Measures are fractions, and counts are totals."""

    rows: list[Row]
    stress: list[Row]
    folder: Path
    unanswered: Sequence[str] = ()  # the questions that a file of answers lacks, which were skipped

    @classmethod
    def of(cls, cells: list[Row], stress: list[Row], folder: Path) -> "GqaResults":
        rows = summarise(
            cells, by=("method", "pool", "examples", "budget"), measures=(*QUALITY, "ece", "seconds", *COUNTS)
        )
        unanswered = sorted({text for cell in cells for text in cell.get("unanswered", ())})
        return cls(rows, summarise(stress, by=STRESSES, measures=list(QUALITY)), folder, unanswered)

    @property
    def source(self) -> str:
        """Where the answers came from."""
        return "recorded" if any(row["method"] == RECORDED for row in self.rows) else "simulated"

    @property
    def notice(self) -> str:
        rows = 'Except in the rows of "recorded answers", answers' if self.source == "recorded" else "Answers"
        return f"{rows} are simulated from withheld names. Each cell is the mean ± the standard deviation over seeds."

    @property
    def document(self) -> dict[str, object]:
        return {"answers": self.source, "rows": self.rows, "stress": self.stress, "unanswered": len(self.unanswered)}

    def tables(self) -> list[ResultTable]:
        columns = ["method", "examples", "budget", "seconds", *QUALITY, "ece"]
        own = [_for_reading(row) for row in self.rows if _is_own(row)]
        stress_columns = [*STRESSES, *QUALITY]
        tables = [
            ResultTable("lacq on the natural pool", columns, table(own, columns)),
            *(self._by_budget(pool) for pool in POOLS),
            self._counts(),
            ResultTable("Stress tests", stress_columns, table(self.stress, stress_columns)),
        ]
        return [each for each in tables if each.cells]

    def write(self) -> None:
        write_json(self.folder / "results.json", self.document)
        write_unanswered(self.folder, self.unanswered)
        sections = (f"## {title}\n\n{markdown(headers, cells)}" for title, headers, cells in self.tables())
        write_text(self.folder / "table.md", "\n".join([f"{self.notice}\n", *sections]))
        for x, (word, label) in AXES.items():
            self._plot(f"{word}.png", self._own_panels(), x, label)
            for pool in POOLS:
                self._plot(f"{pool}-{word}.png", self._baseline_panels(pool), x, label)

    def _by_budget(self, pool: str) -> ResultTable:
        """As the paper's Tables 2 and 3."""
        rows = self._baselines(pool)
        lines: dict[tuple[str, int], list[object]] = defaultdict(list)
        for row, (cell,) in zip(rows, table(rows, ["top1_graph"]), strict=True):
            lines[row["method"], row["examples"]].append(cell)
        headers = ["method", "examples", *dict.fromkeys(str(row["budget"]) for row in rows)]
        title = f"The paper's methods on the {pool} pool: top1_graph by budget"
        return ResultTable(title, headers, [[*key, *cells] for key, cells in lines.items()])

    def _counts(self) -> ResultTable:
        cells = []
        for row in self.rows:
            if row["budget"] == COUNTED_AT and row["method"] in (LACQ, "paper, MLP"):
                members = row["recovered"] + row["misses"]
                counts = [
                    None if row[name] is None else f"{row[name]:,.0f} ({row[name] / members:.1%})" for name in COUNTS
                ]
                cells.append([row["method"].removesuffix(", MLP"), row["pool"], row["examples"], *counts])
        title = f"Labels at budget {COUNTED_AT}, and as a share of the hidden positives"
        return ResultTable(title, ["method", "pool", "examples", *COUNTS], cells)

    def _baselines(self, pool: str) -> list[Row]:
        return [row for row in self.rows if row["pool"] == pool and not _is_own(row)]

    def _own_panels(self) -> dict[str, list[Row]]:
        panels: dict[str, list[Row]] = defaultdict(list)
        for row in self.rows:
            if _is_own(row) and row["method"] not in (ALONE, TOGETHER, LISTED):
                start = [{**row, "method": OBJECTS}] if (row["method"], row["budget"]) == (LACQ, 0) else []
                panels[_examples(row)] += [row, *start]
        return panels

    def _baseline_panels(self, pool: str) -> dict[str, list[Row]]:
        """One for each learner and number of examples, with lacq beside them on the pool that it runs on."""
        panels: dict[str, list[Row]] = {}
        for row in self._baselines(pool):
            method, learner = row["method"].split(", ")
            own = [
                each
                for each in self.rows
                if (each["method"], each["pool"], each["examples"]) == (LACQ, pool, row["examples"])
            ]
            panels.setdefault(f"{learner}, {_examples(row)}, {pool} pool", own).append({**row, "method": method})
        return panels

    def _plot(self, name: str, panels: dict[str, list[Row]], x: str, label: str) -> None:
        if not panels:
            (self.folder / name).unlink(missing_ok=True)  # it would be of an earlier run
            return
        panels = {title: [row for row in rows if row[x] is not None] for title, rows in panels.items()}
        plot_lines(
            self.folder / name,
            panels,
            x=x,
            x_label=label,
            measures=QUALITY,
            title=f"{self.source.capitalize()} answers",
        )


def _is_own(row: Row) -> bool:
    return bool(row["method"].startswith(LACQ))


def _for_reading(row: Row) -> Row:
    seconds = None if row["seconds"] is None else round(row["seconds"])
    return {**row, "budget": f"{AUTO_SECONDS} s" if row["method"] == AUTO else row["budget"], "seconds": seconds}


def _examples(row: Row) -> str:
    return f"{row['examples']} example{'s' * (row['examples'] != 1)}"
