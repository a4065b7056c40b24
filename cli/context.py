"""What every command shares. It imports nothing heavy, so that `lacq --help` is quick."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

import lacq

if TYPE_CHECKING:
    from lacq.executor import Executor


class Settings(NamedTuple):
    """The options that come before the command."""

    path: Path
    broker: str | None

    def open(self, *, create: bool = False) -> lacq.Workspace:
        """The workspace, which closes when the command ends."""
        workspace = lacq.Workspace(self.path, create=create)
        return click.get_current_context().with_resource(workspace)

    def executor(self) -> Executor | None:
        """The workers, where there is a broker."""
        if not self.broker:
            return None
        from workers.executor import CeleryExecutor

        return CeleryExecutor(self.broker)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead.")
