"""`lacq bench gqa`."""

from pathlib import Path
from typing import Any

import click

from lacq_cli.context import Settings, json_option

_PATH, _COUNT = click.Path(path_type=Path), click.IntRange(min=1)


@click.command()
@click.argument("path", type=_PATH)
@click.option("--features", type=_PATH, help="An .npz of `ids` and `features`; without it, the graph alone is used.")
@click.option("--oracle-data", type=_PATH, help="A second dataset that ranks the names and answers the questions.")
@click.option("--answers", type=_PATH, help="A CSV of `question,answer`, which replaces the simulated answers.")
@click.option("--classes", type=_PATH, help="With --answers: also give `map` for the targets listed here, one a line.")
@click.option(
    "--examples",
    type=_COUNT,
    multiple=True,
    metavar="N",
    help="Examples a class; may be repeated.  [default: 1, 5 and 25; for the baselines, 25]",
)
@click.option("--seeds", type=_COUNT, default=3, show_default=True, metavar="N", help="Seeds, from 0.")
@click.option("--baselines", is_flag=True, help="Add the paper's recipe, Random, Entropy, LAL and MAML.")
@click.option("--max-budget", type=_COUNT, default=500, show_default=True, metavar="N", help="For the baselines.")
@click.option("--stress", is_flag=True, help="Add the tests with wrong answers and missing annotations.")
@click.option("--alone", is_flag=True, help="Add a sample of the classes, each learned by itself.")
@click.option("--exact-only", is_flag=True, help="Add lacq without the differentiable rule learner.")
@click.option("--processes", type=_COUNT, metavar="N", help="[default: one a core, as far as memory allows]")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="bench-gqa",
    show_default=True,
    metavar="DIR",
    help="Where the tables, JSON and plots go. An interrupted run resumes from here.",
)
@json_option
@click.pass_obj
def gqa(settings: Settings, /, path: Path, as_json: bool, **options: Any) -> None:
    """Measure rule and object questions on scene graphs, with simulated or recorded answers.

    \b
    Example:
      lacq bench gqa gqa/ --features features.npz --examples 1 --seeds 3
    """
    from lacq.bench.gqa import bench_gqa
    from lacq_cli.output import note, print_json, print_table, progress, say

    with progress() as report:
        results = settings.benchmark("gqa", bench_gqa)(path, **options, progress=report)
    if as_json:
        print_json(results.document)
    else:
        say(results.notice)
        for title, headers, cells in results.tables():
            say("")
            say(title)
            print_table(headers, cells)
    if results.rows[0]["top1"] is None:
        note("There are no features, so the graph alone was used and top1 is empty.")
    if results.unanswered:
        note(f"The file lacks {len(results.unanswered):,} of the questions. They were skipped; see unanswered.txt.")
    note(f"The tables, JSON and plots are in {results.folder}")


COMMANDS = [gqa]
