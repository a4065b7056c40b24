"""`lacq bench rules`."""

from typing import Any

import click

from lacq_cli.context import json_option

_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("path", type=click.Path())
@click.option("--images", type=click.Path(), metavar="DIR", help="The photographs.  [default: the dataset's own]")
@click.option("--examples", type=_COUNT, multiple=True, default=(1, 5, 25), metavar="N", help="[default: 1, 5 and 25]")
@click.option("--true-names", is_flag=True, help="Let the model read each class's name.")
@click.option("--seeds", type=_COUNT, default=3, show_default=True, metavar="N", help="Seeds, from 0.")
@click.option("--processes", type=_COUNT, metavar="N", help="[default: one a core]")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False),
    default="bench-rules",
    show_default=True,
    metavar="DIR",
    help="Where the table, JSON and vectors go.",
)
@json_option
def rules(path: str, as_json: bool, **options: Any) -> None:
    """Measure the differentiable rule learner on any fully labelled dataset.

    It is compared with the exact search alone, after five rule questions with simulated answers.

    \b
    Example:
      lacq bench rules instances.json --images photos/
    """
    from lacq.bench.rule_learning import bench_rules
    from lacq_cli import output

    with output.progress() as progress:
        results = bench_rules(path, progress=progress, **options)
    if as_json:
        output.print_json({"rows": results.rows})
    else:
        output.say("Labels of the pool after five rule questions, with simulated answers.")
        output.print_table(*results.table())
    output.note(f"The table and JSON are in {results.folder}")


COMMANDS = [rules]
