"""Small text files of names: one a line, or a group of synonyms a line."""

import csv
import re

from kgstore.readers.source import File

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def read_names(file: File) -> list[str]:
    """A spreadsheet's column may come with quotes, and with empty cells after it."""
    cells = (line.rstrip(",; \t") for line in _lines(file))
    names = (found[1].replace('""', '"') if (found := _QUOTED.fullmatch(cell)) else cell for cell in cells)
    if listed := [name.strip() for name in names if name.strip()]:
        return listed
    raise file.error("the file is empty")


def _lines(file: File) -> list[str]:
    file.require_content()
    return [line.strip() for line in file.text().split("\n") if line.strip()]


def read_groups(file: File) -> list[list[str]]:
    """Names are separated by commas, semicolons or tabs, and may be quoted. `#` starts a comment line."""
    lines = [line for line in _lines(file) if not line.startswith("#")]
    try:
        rows = [
            next(csv.reader([line], delimiter=max(",;\t", key=line.count), skipinitialspace=True)) for line in lines
        ]
    except csv.Error as error:
        raise file.error(error) from error
    groups = ([name.strip() for name in row if name.strip()] for row in rows)
    return [group for group in groups if len(group) > 1]
