"""`lacq learn-class`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import lacq
from cli.context import Settings, json_option


class ExamplesType(click.ParamType[int | list[str]]):
    """A count, ids with commas between them, or `@FILE` with an id on each line."""

    name = "N|ID,ID|@FILE"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> int | list[str]:
        if value.isdecimal() and value == str(int(value)):
            return int(value)
        if value.startswith("@"):
            from kgstore.readers.name_lists import read_names
            from kgstore.readers.source import existing_file

            return read_names(existing_file(Path(value[1:])))
        ids = [part.strip() for part in value.split(",") if part.strip()]
        return ids or self.fail(f"{value!r} holds no object id", param, ctx)


questions_option = click.option(
    "--questions",
    type=click.Choice(["rules", "similarity", "objects", "auto"]),
    help="What to ask.  [default: rules; similarity without scenes; auto with --seconds]",
)


@click.command("learn-class")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option("--budget", type=click.IntRange(min=0), help="New questions per class.  [default: 5]")
@click.option("--seconds", type=click.FloatRange(min=0), help="Seconds of attention per class, instead of a count.")
@click.option(
    "--examples",
    type=ExamplesType(),
    metavar=ExamplesType.name,
    help="How many to draw from withheld names, object ids, or a file with an id a line.  [default: 25]",
)
@click.option("--oracle", type=click.Choice(["terminal", "synthetic"]), help="Who answers.  [default: terminal]")
@click.option("--oracle-command", metavar="COMMAND", help="A program that reads a JSON question and prints its answer.")
@click.option(
    "--oracle-timeout", type=click.FloatRange(0, 86_400, min_open=True), default=60, help="Its seconds per question."
)
@click.option("--by", metavar="NAME", help="Whose answers these are.  [default: your user name, or the program's]")
@questions_option
@click.option("--strategy", metavar="NAME", help="How to learn: lacq, or paper for the first paper's recipe.")
@click.option("--seed", type=click.IntRange(min=0), help="The same seed gives the same result.  [default: 0]")
@click.option("--detach", is_flag=True, help="Only prepare the questions; a later run asks them.")
@json_option
@click.pass_obj
def learn_class(settings: Settings, /, names: tuple[str, ...], detach: bool, as_json: bool, **options: Any) -> None:
    """Learn classes by answering questions.

    Each answer is saved at once. Run it again to be asked more.

    \b
    Example:
      lacq learn-class car --budget 5
      lacq learn-class kite --examples 1043,2210 --seconds 60
    """
    from cli import output, summaries

    if detach:
        _prepare(settings, names, as_json, **{key: options[key] for key in ("examples", "strategy", "seed")})
        return
    options["oracle"] = _oracle(options)
    with output.progress() as progress:
        classes = lacq.learn_class(settings.open(), *names, executor=settings.executor(), progress=progress, **options)
    if as_json:
        output.print_json({"classes": classes})
    else:
        summaries.show(classes)


def _prepare(settings: Settings, names: tuple[str, ...], as_json: bool, **options: Any) -> None:
    from cli import output
    from lacq.preparing import prepare_class

    with output.progress() as progress:
        prepared = prepare_class(settings.open(), *names, executor=settings.executor(), progress=progress, **options)
    if as_json:
        output.print_json(prepared)
    elif prepared.jobs:
        output.say(f"The workers are preparing the questions; `lacq jobs` follows {', '.join(prepared.jobs)}.")
        output.say("To answer them, run this again without --detach.")
    else:
        output.say("The questions are ready. To answer them, run this again without --detach.")


def _oracle(options: dict[str, Any]) -> object:
    """The oracle that the options describe. Those that only a program needs are taken out of them."""
    command, timeout = options.pop("oracle_command"), options.pop("oracle_timeout")
    if command is None:
        return options["oracle"] or "terminal"
    if options["oracle"]:
        raise click.UsageError("give --oracle or --oracle-command, not both")
    return lacq.ProgramOracle(command, name=options["by"], timeout=timeout)


COMMANDS = [learn_class]
