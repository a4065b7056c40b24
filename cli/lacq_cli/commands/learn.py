"""`lacq learn-class` and `lacq learn-relation`."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

import lacq
from lacq_cli.context import Settings, json_option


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
    help="What to ask.  [default: rules; similarity without scenes; auto with --seconds or --until-sure]",
)


_SHARED = [
    click.argument("names", nargs=-1, required=True, metavar="NAME..."),
    click.option("--budget", type=click.IntRange(min=0), help="New questions for each name.  [default: 5]"),
    click.option(
        "--total-budget", type=click.IntRange(min=0), help="New questions in all, spent where they gain most."
    ),
    click.option("--seconds", type=click.FloatRange(min=0), help="Seconds of attention for each, instead of a count."),
    click.option("--until-sure", is_flag=True, help="Ask until 25 more answers would add under 0.02 to F1."),
    click.option("--oracle", type=click.Choice(["terminal", "synthetic"]), help="Who answers.  [default: terminal]"),
    click.option(
        "--oracle-command", metavar="COMMAND", help="A program that reads a JSON question and prints its answer."
    ),
    click.option(
        "--oracle-timeout",
        type=click.FloatRange(0, 86_400, min_open=True),
        default=60,
        help="Its seconds per question.",
    ),
    click.option("--by", metavar="NAME", help="Whose answers these are.  [default: your user name, or the program's]"),
    questions_option,
    click.option("--seed", type=click.IntRange(min=0), help="The same seed gives the same result.  [default: 0]"),
]


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    return reduce(lambda decorated, option: option(decorated), reversed(_SHARED), command)


@click.command("learn-class")
@click.option(
    "--examples",
    type=ExamplesType(),
    metavar=ExamplesType.name,
    help="How many to draw from withheld names, object ids, or a file with an id a line.  [default: 25]",
)
@click.option("--describe", metavar="WORDS", help="What it looks like, for image-text features, in place of its name.")
@_shared_options
@click.option("--overlaps", multiple=True, metavar="CLASS", help="A class that may share objects with it; repeatable.")
@click.option("--strategy", metavar="NAME", help="How to learn: lacq, or paper for the first paper's recipe.")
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
      lacq learn-class no-helmet --describe "a bare head with hair" --until-sure
      lacq learn-class bus train truck --total-budget 15
      lacq learn-class vehicle --examples @ids.txt --overlaps bus
    """
    if detach:
        _note_unused(options)
        used = {key: options[key] for key in ("examples", "describe", "overlaps", "strategy", "seed")}
        _prepare(settings, names, as_json, **used)
    else:
        _learn(settings, lacq.learn_class, names, "classes" if as_json else None, options)


@click.command("learn-relation")
@click.option(
    "--examples",
    type=ExamplesType(),
    metavar="N|ID:ID,ID:ID|@FILE",
    help="How many pairs to draw in a simulation, or SUBJECT:OBJECT pairs, or a file with one a line.  "
    "[default: its edges; 10 in a simulation]",
)
@_shared_options
@json_option
@click.pass_obj
def learn_relation(settings: Settings, /, names: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Learn relations between objects of one image by answering questions.

    \b
    Example:
      lacq learn-relation wear --budget 5
      lacq learn-relation ride --examples 1043:1044,2210:2207
    """
    _learn(settings, lacq.learn_relation, names, "relations" if as_json else None, options)


def _learn(
    settings: Settings, learn: Callable[..., Any], names: tuple[str, ...], json_key: str | None, options: dict[str, Any]
) -> None:
    from lacq_cli import output, summaries

    options["oracle"] = _oracle(options)
    with output.progress() as progress:
        learned = learn(settings.open(), *names, executor=settings.executor(), progress=progress, **options)
    if json_key:
        output.print_json({json_key: learned})
    else:
        summaries.show(learned)


def _prepare(settings: Settings, names: tuple[str, ...], as_json: bool, **options: Any) -> None:
    from lacq.api.prepare import prepare_class
    from lacq_cli import output

    with output.progress() as progress:
        prepared = prepare_class(settings.open(), *names, executor=settings.executor(), progress=progress, **options)
    if as_json:
        output.print_json(prepared)
    elif prepared.jobs:
        output.say(f"The workers are preparing the questions; `lacq jobs` follows {', '.join(prepared.jobs)}.")
        output.say("To answer them, run this again without --detach.")
    else:
        output.say("The questions are ready. To answer them, run this again without --detach.")


def _note_unused(options: dict[str, Any]) -> None:
    from lacq_cli.output import note

    asking = ("budget", "total_budget", "seconds", "until_sure", "questions", "oracle", "oracle_command", "by")
    if given := [
        f"--{key.replace('_', '-')}" for key in asking if options[key] is not None and options[key] is not False
    ]:
        note(f"--detach asks nothing, so give these again with the later run: {', '.join(given)}.")


def _oracle(options: dict[str, Any]) -> object:
    """The oracle that the options describe. Those that only a program needs are taken out of them."""
    command, timeout = options.pop("oracle_command"), options.pop("oracle_timeout")
    if command is None:
        return options["oracle"] or "terminal"
    if options["oracle"]:
        raise click.UsageError("give --oracle or --oracle-command, not both")
    return lacq.ProgramOracle(command, name=options["by"], timeout=timeout)


COMMANDS = [learn_class, learn_relation]
