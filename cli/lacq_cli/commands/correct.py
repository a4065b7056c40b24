"""`lacq correct`."""

from functools import partial
from typing import Any

import click

import lacq
from lacq_cli import output
from lacq_cli.commands.learn import ExamplesType
from lacq_cli.context import Settings, counted, json_option


def _ids(ctx: click.Context, param: click.Parameter, values: tuple[int | list[str], ...]) -> list[str] | None:
    return [each for value in values for each in (value if isinstance(value, list) else [str(value)])] or None


_ids_option = partial(click.option, type=ExamplesType(), multiple=True, callback=_ids, metavar="ID,ID|@FILE")


@click.command()
@click.argument("source", metavar="PATH|CLASS")
@_ids_option("--yes", help="Objects that are of CLASS. For a relation, SUBJECT:OBJECT pairs.")
@_ids_option("--no", help="Objects that are not.")
@click.option("--by", metavar="NAME", help="Whose corrections these are.  [default: your user name]")
@click.option(
    "--deleted",
    type=click.Choice(["no", "ignore"]),
    help="What a deleted label means.  [default: no, unless most of a class's are gone]",
)
@click.option("--dry-run", is_flag=True, help="Count the corrections, and record nothing.")
@json_option
@click.pass_obj
def correct(settings: Settings, /, source: str, as_json: bool, **options: Any) -> None:
    """Record corrections: an export that was edited, or ids.

    The differences from what lacq wrote become answers, and the labels follow. `lacq undo --batch` takes them back.

    \b
    Example:
      lacq correct labels.csv
      lacq correct car --yes 1043,2210 --no @wrong.txt
    """
    report = settings.call(lacq.correct, source, **options)
    if as_json:
        output.print_json(report)
        return
    verb, answers = "Would record" if report.dry_run else "Recorded", counted(report.yes + report.no, "answer")
    repeated = f" Known already: {report.repeated:,}." * bool(report.repeated)
    output.say(f"{verb} {answers}: {report.yes:,} yes and {report.no:,} no.{repeated}")
    if report.outvoted:
        output.say(f"Cancelled or outweighed by other people's answers: {report.outvoted:,}.")
    for reason, count in report.left_out.items():
        output.say(f"Left out {count:,} {reason}.")
    for name, count in report.labelled.items():
        output.say(f"{name}: {count:,} labelled.")


COMMANDS = [correct]
