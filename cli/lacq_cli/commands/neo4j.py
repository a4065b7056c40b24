"""`lacq neo4j start`, `stop` and `status`."""

from __future__ import annotations

import click

import lacq
from lacq_cli import output
from lacq_cli.context import Settings, json_option

password_option = click.option("--show-password", is_flag=True, help="Print the server's password too.")


@click.group()
def neo4j() -> None:
    """Run a local Neo4j for this workspace. It needs Java, and no Docker.

    \b
    Example:
      lacq neo4j start
    """


@neo4j.command()
@password_option
@json_option
@click.pass_obj
def start(settings: Settings, show_password: bool, as_json: bool) -> None:
    """Start the server and make it the workspace's store.

    Data and answers that the workspace holds move there. The first start downloads Neo4j.

    \b
    Example:
      lacq neo4j start
    """
    from kgstore.stores import LOCAL

    workspace = settings.open(create=True)
    with output.progress() as progress:
        lacq.init(workspace, LOCAL, progress=progress)
    _report(workspace, show_password, as_json)


@neo4j.command()
@json_option
@click.pass_obj
def stop(settings: Settings, as_json: bool) -> None:
    """Stop the server. Its data stays in the workspace.

    \b
    Example:
      lacq neo4j stop
    """
    from lacq.workspace.moving import local_server

    workspace = settings.open()
    local_server(workspace).stop()
    _report(workspace, False, as_json)


@neo4j.command()
@password_option
@json_option
@click.pass_obj
def status(settings: Settings, show_password: bool, as_json: bool) -> None:
    """Say whether the server is running, and where.

    \b
    Example:
      lacq neo4j status --show-password
    """
    _report(settings.open(), show_password, as_json)


def _report(workspace: lacq.Workspace, show_password: bool, as_json: bool) -> None:
    from kgstore.server.local import USER
    from lacq.workspace.moving import local_server

    server = local_server(workspace)
    running = server.running()
    facts = {"bolt": running and running.bolt, "browser": running and running.browser, "user": USER}
    if show_password and server.password_file.exists():
        facts["password"] = server.password()
    if as_json:
        output.print_json({"running": bool(running), "pid": running and running.pid, **facts})
    elif running:
        output.say(f"Neo4j is running as process {running.pid}.")
        facts.setdefault("password", "shown by `lacq neo4j status --show-password`")
        for name, value in facts.items():
            output.say(f"  {name:9}{value}")
    else:
        output.say("Neo4j is not running; `lacq neo4j start` starts it.")


COMMANDS = [neo4j]
