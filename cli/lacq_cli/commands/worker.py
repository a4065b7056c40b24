"""`lacq worker`."""

from typing import Any

import click
from click.core import ParameterSource

from lacq_cli.context import Settings

_COUNT = click.IntRange(1, 1024)


@click.command()
@click.option("--store", envvar="NEO4J_URI", metavar="URI", help="Learn rules for any workspace on this Neo4j.")
@click.option("--cache", type=click.Path(file_okay=False), metavar="DIR", help="For the matrices from --store.")
@click.option("--concurrency", type=_COUNT, metavar="N", help="Jobs at once.  [default: one for each GPU, or 1]")
@click.option("--threads", type=_COUNT, metavar="N", help="For each job.  [default: its share of the cores]")
@click.option("--check", is_flag=True, help="Start nothing; succeed if a worker is running on this machine.")
@click.pass_context
def worker(ctx: click.Context, /, check: bool, **options: Any) -> None:
    """Do heavy work for the commands that use the same broker.

    A worker serves the workspace that it is started on. On a machine without that workspace, give it --store (or
    NEO4J_URI) and NEO4J_PASSWORD. Ctrl-C stops it once its jobs are done.

    \b
    Example:
      lacq --broker redis://localhost:6379 worker
      lacq --broker redis://hub:6379 worker --store bolt://hub:7687
    """
    settings: Settings = ctx.obj
    if not settings.broker:
        raise click.UsageError("a worker needs a broker: lacq --broker redis://localhost:6379 worker, or LACQ_BROKER")
    if check:
        _check(settings.broker)
        return
    from lacq_workers.worker import run_worker

    is_named = ctx.find_root().get_parameter_source("workspace") != ParameterSource.DEFAULT
    has_workspace = is_named or settings.path.exists() or not options["store"]
    run_worker(settings.broker, workspace=settings.open(create=True) if has_workspace else None, **options)


def _check(url: str) -> None:
    import socket

    from lacq_workers.broker import Broker

    broker = Broker(url)
    if all(worker.host != socket.gethostname() for worker in broker.workers()):
        raise click.ClickException(f"no worker of this machine is running on {broker.label}")


COMMANDS = [worker]
