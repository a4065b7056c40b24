"""`lacq bench lifelong` and `lacq bench relations`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from lacq_cli.context import json_option

_PATH, _COUNT = click.Path(path_type=Path), click.IntRange(min=1)
_seeds = click.option("--seeds", type=_COUNT, default=3, show_default=True, metavar="N", help="Seeds, from 0.")
_processes = click.option(
    "--processes", type=_COUNT, metavar="N", help="[default: one a core, as far as memory allows]"
)


def _output(default: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    text = "Where the tables and JSON go. An interrupted run resumes from here."
    folder = click.Path(file_okay=False, path_type=Path)
    return click.option("-o", "--output", type=folder, default=default, show_default=True, metavar="DIR", help=text)


@click.command()
@click.argument("path", type=_PATH)
@click.option("--features", type=_PATH, help="An .npz of `ids` and `features`; without it, the graph alone is used.")
@click.option("--examples", type=_COUNT, default=5, show_default=True, metavar="N", help="Examples a class.")
@click.option("--timing/--no-timing", default=True, show_default=True, help="Also time each class in a workspace.")
@_seeds
@_processes
@_output("bench-lifelong")
@json_option
def lifelong(path: Path, as_json: bool, **options: Any) -> None:
    """Measure what earlier classes do for later ones, with simulated answers.

    \b
    Example:
      lacq bench lifelong gqa/ --features features.npz
    """
    from lacq.bench.lifelong import bench_lifelong

    _run(bench_lifelong, path, as_json, options)


@click.command()
@click.argument("path", type=_PATH)
@click.option("--examples", type=_COUNT, default=10, show_default=True, metavar="N", help="Example pairs a relation.")
@click.option("--relations", type=_COUNT, default=10, show_default=True, metavar="N", help="The most frequent N.")
@click.option("--only", multiple=True, metavar="NAME", help="This relation instead; may be repeated.")
@click.option("--features", type=_PATH, help="An .npz of `ids` and `features`.")
@click.option("--known", type=_COUNT, metavar="N", help="Withhold all but the N most frequent names.")
@click.option("--answers", type=_PATH, metavar="CSV", help="Also answer from these recorded replies.")
@_seeds
@_processes
@_output("bench-relations")
@json_option
def relations(path: Path, as_json: bool, **options: Any) -> None:
    """Measure the learning of relations, with simulated answers.

    \b
    Example:
      lacq bench relations vrd/
      lacq bench relations gqa-photos/ --features features.npz --known 50 --only wearing --examples 5
    """
    from lacq.bench.relations import bench_relations

    _run(bench_relations, path, as_json, options)


def _run(bench: Callable[..., Any], path: Path, as_json: bool, options: dict[str, Any]) -> None:
    from lacq_cli.output import note, print_json, print_table, progress, say

    with progress() as report:
        results = bench(path, **options, progress=report)
    if as_json:
        print_json(results.document)
    else:
        say(results.notice)
        for section in results.sections.values():
            say("")
            say(section.title)
            print_table(section.columns, section.cells)
    note(f"The tables and JSON are in {results.folder}")


COMMANDS = [lifelong, relations]
