"""`lacq jobs`."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import shorten
from typing import TYPE_CHECKING

import click

from lacq_cli import output
from lacq_cli.context import Settings, json_option

if TYPE_CHECKING:
    from lacq_workers.records import Job

ids_argument = click.argument("ids", nargs=-1, metavar="[ID]...")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def jobs(ctx: click.Context, as_json: bool) -> None:
    """List, wait for or cancel the jobs sent to workers.

    \b
    Example:
      lacq jobs
      lacq jobs wait
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_, as_json=as_json)
    elif as_json:
        ctx.default_map = {ctx.invoked_subcommand: {"as_json": True}}


@jobs.command("list")
@json_option
@click.pass_obj
def list_(settings: Settings, as_json: bool) -> None:
    """Show the workspace's jobs, and the broker's workers.

    \b
    Example:
      lacq jobs list --json
    """
    from lacq_workers.jobs import list_jobs, list_workers

    found = list_jobs(settings.open(), settings.broker)
    workers = list_workers(settings.broker) if settings.broker else None
    if as_json:
        output.print_json({"jobs": found, "workers": workers})
        return
    _show(found, "There are no jobs.")
    if workers is None:
        output.note("No broker is set, so jobs are shown as they were last seen.")
    else:
        output.say(f"Workers: {', '.join(worker.name for worker in workers) or 'none is running'}.")


@jobs.command()
@ids_argument
@json_option
@click.pass_obj
def wait(settings: Settings, ids: tuple[str, ...], as_json: bool) -> None:
    """Wait for some jobs, or for all that are open. It fails unless each gets done.

    \b
    Example:
      lacq jobs wait && lacq learn-class car
    """
    from lacq_workers.jobs import require_done, wait_for_jobs

    with output.progress() as progress:
        ended = wait_for_jobs(settings.open(), settings.broker, *ids, progress=progress)
    output.print_json({"jobs": ended}) if as_json else _show(ended, "No job is open.")
    require_done(ended)


@jobs.command()
@ids_argument
@json_option
@click.pass_obj
def cancel(settings: Settings, ids: tuple[str, ...], as_json: bool) -> None:
    """Cancel some jobs, or all that are open.

    \b
    Example:
      lacq jobs cancel 3f2a9c1b07de
    """
    from lacq_workers.jobs import cancel_jobs

    ended = cancel_jobs(settings.open(), settings.broker, *ids)
    output.print_json({"jobs": ended}) if as_json else _show(ended, "No job is open.")


def _show(found: Sequence[Job], if_none: str) -> None:

    if not found:
        output.say(if_none)
        return
    rows = [
        (job.id, job.kind, shorten(job.about, 40), job.state, _progress(job), job.attempts, job.worker, job.error)
        for job in found
    ]
    output.print_table(["Job", "Kind", "About", "State", "Progress", "Attempts", "Worker", "Error"], rows)


def _progress(job: Job) -> str:
    return f"{job.done:,}/{job.total:,}" if job.total else ""


COMMANDS = [jobs]
