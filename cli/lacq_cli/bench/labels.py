"""`lacq bench labels`."""

from typing import Any

import click

from lacq_cli.context import json_option


@click.command()
@click.argument("path", type=click.Path())
@click.option("--images", type=click.Path(), metavar="DIR", help="The photographs.  [default: the dataset's own]")
@click.option("--name-vectors", type=click.Path(), metavar="F", help="An .npz of `names` and SigLIP 2's `features`.")
@click.option("--seeds", type=click.IntRange(min=1), default=3, show_default=True, metavar="N", help="Seeds, from 0.")
@click.option(
    "--budget",
    "budgets",
    type=click.IntRange(min=0),
    multiple=True,
    default=(0, 5, 11, 25, 50),
    show_default=True,
    metavar="N",
    help="Answers at which to score; may be repeated.",
)
@click.option("--variants", is_flag=True, help="Also with meaningless names, no example, grids and wrong answers.")
@click.option("--without", multiple=True, metavar="PART", help="Also with this part of the model off; repeatable.")
@click.option(
    "--clutter",
    type=click.IntRange(min=1),
    metavar="N",
    help="A detector's pool: N true boxes, each with a near-duplicate and a box of background.",
)
@click.option("--processes", type=click.IntRange(min=1), metavar="N", help="[default: one a core]")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False),
    default="bench-labels",
    show_default=True,
    metavar="DIR",
    help="Where the table, JSON and vectors go. An interrupted run resumes from here.",
)
@json_option
def labels(path: str, as_json: bool, **options: Any) -> None:
    """Measure the labels on any fully labelled dataset.

    Each class is taught alone from one example, by lacq and by logistic regression, with simulated answers.

    \b
    Example:
      lacq bench labels instances.json --images photos/
    """
    from lacq.bench.labels import bench_labels
    from lacq_cli import output

    with output.progress() as progress:
        results = bench_labels(path, progress=progress, **options)
    if as_json:
        output.print_json({"rows": results.rows, "estimates": results.estimates})
    else:
        output.say("F1 at 0.5 / average precision, from one example, with simulated answers about single boxes.")
        output.print_table(*results.table())
    output.note(f"The table and JSON are in {results.folder}")


COMMANDS = [labels]
