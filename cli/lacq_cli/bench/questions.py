"""`lacq bench questions`."""

from typing import Any

import click

from lacq_cli.context import json_option

_MIXES = ("rules", "similarity", "objects", "auto")


@click.command()
@click.argument("path", type=click.Path())
@click.option("--images", type=click.Path(), metavar="DIR", help="The photographs.  [default: the dataset's own]")
@click.option("--answers", type=click.Path(), metavar="FILE", help="A CSV of `question,answer`.  [default: simulated]")
@click.option(
    "--questions", type=click.Choice(_MIXES), multiple=True, default=_MIXES, help="May be repeated.  [default: all]"
)
@click.option("--seconds", type=float, default=42.0, show_default=True, metavar="S", help="Of attention, for a class.")
@click.option("--seeds", type=click.IntRange(min=1), default=3, show_default=True, metavar="N", help="Seeds, from 0.")
@click.option("--processes", type=click.IntRange(min=1), metavar="N", help="[default: one a core]")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False),
    default="bench-questions",
    show_default=True,
    metavar="DIR",
    help="Where the table, JSON and vectors go.",
)
@json_option
def questions(path: str, as_json: bool, **options: Any) -> None:
    """Compare the kinds of question on any fully labelled dataset.

    Each class is taught alone from one example, with the same seconds of attention for each kind.

    \b
    Example:
      lacq bench questions instances.json --images photos/
    """
    from lacq.bench.questions import bench_questions
    from lacq_cli import output

    with output.progress() as progress:
        results = bench_questions(path, progress=progress, **options)
    if as_json:
        output.print_json({"rows": results.rows, "unanswered": results.unanswered})
    else:
        source = f"answers from {options['answers']}, and simulated ones about boxes" if options["answers"] else None
        output.say(f"F1 at 0.5 / average precision, from one example, with {source or 'simulated answers'}.")
        output.print_table(*results.table())
    if results.unanswered:
        output.note(f"{results.unanswered:,} questions had no answer and were skipped; unanswered.txt lists them.")
    output.note(f"The table and JSON are in {results.folder}")


COMMANDS = [questions]
