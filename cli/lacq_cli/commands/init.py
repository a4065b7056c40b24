"""`lacq init`."""

import click

import lacq
from lacq_cli import output
from lacq_cli.context import Settings, json_option


@click.command()
@click.option("--store", metavar="URI", help="A Neo4j server's URI, or `embedded`.  [default: no change]")
@json_option
@click.pass_obj
def init(settings: Settings, store: str | None, as_json: bool) -> None:
    """Make a workspace, or choose its store.

    Data and answers that the workspace holds move to the new store. The server's password comes from
    NEO4J_PASSWORD, and its user from NEO4J_USERNAME (neo4j by default).

    \b
    Example:
      lacq init --store bolt://localhost:7687
      lacq init --store embedded
    """
    workspace = settings.open(create=True)
    with output.progress() as progress:
        lacq.init(workspace, workspace.manifest.store if store is None else store, progress=progress)
    if as_json:
        output.print_json({"workspace": workspace.path, "store": workspace.manifest.store})
    else:
        output.say(f"Workspace {workspace.path}, store {workspace.manifest.store}")


COMMANDS = [init]
