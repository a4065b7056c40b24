"""Small text files of names: one a line, or a group of synonyms a line."""

import csv

from kgstore.readers.source import File


def read_names(file: File) -> list[str]:
    file.require_content()
    return [line.strip() for line in file.text().split("\n") if line.strip()]


def read_groups(file: File) -> list[list[str]]:
    """Names are separated by commas, semicolons or tabs, and may be quoted. `#` starts a comment line."""
    lines = [line for line in read_names(file) if not line.startswith("#")]
    try:
        rows = [
            next(csv.reader([line], delimiter=max(",;\t", key=line.count), skipinitialspace=True)) for line in lines
        ]
    except csv.Error as error:
        raise file.error(error) from error
    groups = ([name.strip() for name in row if name.strip()] for row in rows)
    return [group for group in groups if len(group) > 1]
