"""The tables of the benchmarks of lifelong learning and of relations."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lacq.bench.results import Row, markdown, table, write_json, write_text

NOTICE = "All answers are simulated. Each cell is the mean over seeds, with their standard deviation."


@dataclass(frozen=True)
class Section:
    title: str
    columns: tuple[str, ...]
    rows: list[Row]

    @property
    def cells(self) -> list[list[object]]:
        return table(self.rows, self.columns)


@dataclass(frozen=True)
class Report:
    sections: dict[str, Section]  # by their keys in the JSON
    folder: Path
    notice: str = NOTICE

    @property
    def document(self) -> dict[str, object]:
        return {"simulated_answers": True, **{key: section.rows for key, section in self.sections.items()}}

    def written(self) -> Self:
        write_json(self.folder / "results.json", self.document)
        tables = (f"\n## {each.title}\n\n{markdown(each.columns, each.cells)}" for each in self.sections.values())
        write_text(self.folder / "results.md", f"{self.notice}\n{''.join(tables)}")
        return self
