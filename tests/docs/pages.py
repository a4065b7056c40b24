"""The pages of the manual, and their fenced blocks."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAMS = ("sh", "python")
DATA = ("text", "json", "csv", "yaml", "toml", "cypher", "mermaid")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))

_FENCE = re.compile(r"^( *)```(\w*) *(.*)\n((?s:.*?))^\1```$", re.M)
_NOT_RUN = re.compile(r'not-run="([^"]+)"')


class Block(NamedTuple):
    place: str
    language: str
    mark: str  # what follows the language
    code: str

    @property
    def is_well_marked(self):
        return self.language in (*PROGRAMS, *DATA) and (not self.mark or bool(_NOT_RUN.fullmatch(self.mark)))

    @property
    def runs(self):
        return self.language in PROGRAMS and not self.mark


def blocks(page):
    text, found = page.read_text(encoding="utf-8"), []
    for fence in _FENCE.finditer(text):
        indent, language, mark, code = fence.groups()
        line = text.count("\n", 0, fence.start()) + 1
        found.append(Block(f"{page.name}:{line}", language, mark, re.sub(f"(?m)^{indent}", "", code)))
    return found
