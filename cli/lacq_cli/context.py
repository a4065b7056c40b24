"""What every command shares. It imports nothing heavy, so that `lacq --help` is quick."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, Literal, NamedTuple, ParamSpec, TypeVar, cast

import click

import lacq
from lacq_cli import output

if TYPE_CHECKING:
    from lacq_workers.executor import CeleryExecutor

P = ParamSpec("P")
T = TypeVar("T")


class Settings(NamedTuple):
    """The options that come before the command."""

    path: Path
    broker: str | None

    def open(self, *, create: bool = False) -> lacq.Workspace:
        """The workspace, which closes when the command ends."""
        workspace = lacq.Workspace(self.path, create=create)
        return click.get_current_context().with_resource(workspace)

    def executor(self) -> CeleryExecutor | None:
        """The workers, where there is a broker."""
        if not self.broker:
            return None
        from lacq_workers.executor import CeleryExecutor

        return CeleryExecutor(self.broker)

    def call(self, function: Callable[Concatenate[lacq.Workspace, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function of the API on the workspace, with the executor and a progress bar."""
        workspace = self.open()
        with output.progress() as progress:
            kwargs.update(executor=self.executor(), progress=progress)
            return function(workspace, *args, **kwargs)

    def benchmark(self, name: Literal["gqa", "awa"], here: Callable[P, T]) -> Callable[P, T]:
        """The benchmark as a worker runs it, where there is a broker."""
        executor = self.executor()
        if executor and self.path.exists():
            return cast("Callable[P, T]", partial(executor.bench, self.open(), name))
        if executor:
            logging.getLogger("lacq").info("No workspace is at %s, so the benchmark runs in this process.", self.path)
        return here


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead.")
