"""Showing results on stdout and progress on stderr. Libraries are imported on use, so that `lacq --help` is quick."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass

import click

from kgstore.progress import Progress
from lacq.core.text import plain


def say(message: str) -> None:
    click.echo(plain(message))


def note(message: str) -> None:
    click.echo(plain(message), err=True)


def print_json(document: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(_with_rules_as_text(document), enc_hook=str)))


def _with_rules_as_text(value: object) -> object:
    """msgspec would write a rule as the dataclass that it is."""
    from kgstore.rules.rule import Rule

    if isinstance(value, Rule):
        return str(value)
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: _with_rules_as_text(each) for key, each in value.items()}
    return [*map(_with_rules_as_text, value)] if isinstance(value, list | tuple) else value


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Integers get thousands separators, floats two decimals, and None an empty cell."""
    from rich import box, console, table, text

    rows = list(rows)
    grid = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, header in enumerate(headers):
        is_numeric = any(isinstance(row[column], int | float) for row in rows)
        grid.add_column(text.Text(header), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(text.Text(_cell(value)) for value in row))
    console.Console(width=None if sys.stdout.isatty() else 10_000).print(grid)


@contextmanager
def progress() -> Iterator[Progress]:
    """A bar on a terminal; elsewhere, a line for each stage."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as ProgressBar

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    bar = ProgressBar(*columns, console=console, transient=True, redirect_stdout=False)
    task, last_stage = bar.add_task("", total=None), ""

    def report(stage: str, done: int, total: int | None) -> None:
        nonlocal task, last_stage
        if stage != last_stage:
            bar.remove_task(task)
            task, last_stage = bar.add_task(plain(stage), total=total), stage
            if not console.is_terminal:
                note(f"{stage} ...")
        bar.update(task, completed=done, total=total)
        if console.is_terminal:
            bar.live.stop() if done == total else bar.start()  # between stages, the terminal is free for questions

    try:
        yield report
    finally:
        bar.live.stop()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else plain(value)
