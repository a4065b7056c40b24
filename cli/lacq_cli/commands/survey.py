"""`lacq survey`."""

from pathlib import Path
from typing import Any

import click

import lacq
from lacq_cli import output
from lacq_cli.commands.export import destination
from lacq_cli.commands.learn import questions_option
from lacq_cli.context import Settings, counted, json_option


@click.group()
def survey() -> None:
    """Send questions out as a spreadsheet, and read the answers back.

    \b
    Example:
      lacq survey export car -o survey.csv
      lacq survey import survey.csv --by ana
    """


@survey.command()
@click.argument("classes", nargs=-1, metavar="[CLASS]...")
@click.option("--budget", type=click.IntRange(min=0), default=10, show_default=True, help="New questions per class.")
@questions_option
@click.option("--answered", is_flag=True, help="Add the questions that have an answer, for a second opinion.")
@click.option("-o", "--output", "to", type=click.Path(dir_okay=False), help="Write here, not to stdout.")
@json_option
@click.pass_obj
def export(settings: Settings, /, classes: tuple[str, ...], to: str | None, as_json: bool, **options: Any) -> None:
    """Write questions as CSV, with a column to answer in.

    \b
    Example:
      lacq survey export car bus --budget 10 -o survey.csv
    """
    to = destination(to, as_json, "the sheet needs -o")
    count = settings.call(lacq.write_survey, *classes, to=to, **options)
    if as_json:
        output.print_json({"path": to, "questions": count})
    else:
        output.note(f"Wrote {counted(count, 'question')}.")


@survey.command("import")
@click.argument("sheet", type=click.Path(path_type=Path))
@click.option("--by", metavar="NAME", help="Who answered the rows that name nobody.  [default: the sheet's file name]")
@click.option("--replace", is_flag=True, help="Let the sheet change answers given before under the same name.")
@json_option
@click.pass_obj
def import_(settings: Settings, /, sheet: Path, as_json: bool, **options: Any) -> None:
    """Record a filled-in sheet as answers. Reading it again adds nothing.

    \b
    Example:
      lacq survey import survey.csv --by ana
    """
    report = settings.call(lacq.read_survey, sheet, **options)
    if as_json:
        output.print_json(report)
        return
    output.say(f"{report.recorded:,} answers recorded, {report.repeated:,} known already, {report.blank:,} left blank.")
    for name, count in report.labelled.items():
        output.say(f"{name}: {count:,} labelled.")


COMMANDS = [survey]
