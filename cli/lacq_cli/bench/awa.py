"""`lacq bench awa`."""

from pathlib import Path

import click

import lacq
from lacq_cli.context import Settings, json_option
from lacq_cli.output import note, print_json, print_table, progress, say


def _no_oracle_data(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        raise click.UsageError(
            "--oracle-data names scene graphs for answering rule questions, so it applies only to `lacq bench gqa`; "
            "here the questions compare classes, and the oracle answers them from PATH itself"
        )


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--features", type=click.Path(path_type=Path), help="An .npz of `ids` and `features` to use instead.")
@click.option(
    "--examples",
    type=click.IntRange(min=1),
    multiple=True,
    default=(2, 5, 10),
    show_default=True,
    metavar="N",
    help="Examples a class; may be repeated.",
)
@click.option("--seeds", type=click.IntRange(min=1), default=10, show_default=True, metavar="N", help="Seeds, from 0.")
@click.option("--baselines/--no-baselines", default=True, show_default=True, help="Run the paper's methods too.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="bench-awa",
    show_default=True,
    metavar="DIR",
    help="Where the table, JSON and plots go. An interrupted run resumes from here.",
)
@click.option("--oracle-data", hidden=True, expose_value=False, callback=_no_oracle_data)
@json_option
@click.pass_obj
def awa(
    settings: Settings,
    path: Path,
    features: Path | None,
    examples: tuple[int, ...],
    seeds: int,
    baselines: bool,
    output: Path,
    as_json: bool,
) -> None:
    """Measure similarity questions on Animals with Attributes.

    \b
    Example:
      lacq bench awa awa/ --examples 2 --seeds 3
    """
    with progress() as report:
        results = settings.benchmark("awa", lacq.bench_awa)(
            path, features=features, examples=examples, seeds=seeds, baselines=baselines, output=output, progress=report
        )
    if as_json:
        print_json({"rows": results.rows, "curves": results.curves})
    else:
        say("Top-1 accuracy in percent on the test half, with simulated answers; mean and spread over seeds.")
        print_table(*results.table())
    note(f"The table, JSON and plots are in {results.folder}")


COMMANDS = [awa]
