"""`lacq browse`."""

import sys

import click

import lacq
from lacq_cli import output
from lacq_cli.context import Settings, json_option


@click.command()
@click.argument("name", metavar="[CLASS]", required=False)
@click.option("--no-open", is_flag=True, help="Only print the link.")
@json_option
@click.pass_obj
def browse(settings: Settings, name: str | None, no_open: bool, as_json: bool) -> None:
    """Draw a class, or all taught classes, in Neo4j Browser.

    The drawing has the rules, the answers and some labelled objects. With the embedded store they are copied
    into a local Neo4j, which runs until `lacq neo4j stop`.

    \b
    Example:
      lacq browse car
    """
    import webbrowser

    link = settings.call(lacq.browse_link, name)
    if as_json:
        output.print_json(link)
        return
    password = "that `lacq neo4j status --show-password` prints" if link.password_file else "in NEO4J_PASSWORD"
    output.say(link.url)
    output.note(f"Log in as {link.user} with the password {password}, then run the query in the editor.")
    if not no_open and sys.stdout.isatty():
        webbrowser.open(link.url)


COMMANDS = [browse]
