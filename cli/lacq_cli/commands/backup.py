"""`lacq backup`."""

import shlex
from pathlib import Path

import click

import lacq
from lacq_cli import output
from lacq_cli.context import Settings, json_option


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@json_option
@click.pass_obj
def backup(settings: Settings, folder: Path, as_json: bool) -> None:
    """Copy the whole workspace into a new FOLDER.

    The copy is a workspace with an embedded store, whichever store the original has.
    Your own files in the workspace's folder are not copied.

    \b
    Example:
      lacq backup backups/monday
      lacq --workspace backups/monday answers
    """
    with output.progress() as progress:
        written = lacq.backup(settings.open(), folder, progress=progress)
    if as_json:
        output.print_json({"folder": written})
    else:
        output.say(f"Backed up. To use the copy: lacq --workspace {shlex.quote(str(written))} status")


COMMANDS = [backup]
