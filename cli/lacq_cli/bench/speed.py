"""`lacq bench speed`."""

from functools import partial
from pathlib import Path

import click

from lacq_cli import output
from lacq_cli.context import Settings, json_option


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--scale",
    "scales",
    type=click.IntRange(1, 100),
    multiple=True,
    default=(1, 10),
    show_default=True,
    metavar="N",
    help="Copies of the data to time; may be repeated.",
)
@click.option(
    "--store",
    "stores",
    type=click.Choice(["embedded", "neo4j"]),
    multiple=True,
    default=("embedded", "neo4j"),
    help="Time only this store.",
)
@click.option("--classes", type=click.IntRange(min=0), default=70, show_default=True, help="How many to learn at once.")
@json_option
@click.pass_obj
def speed(
    settings: Settings, path: Path, scales: tuple[int, ...], stores: tuple[str, ...], classes: int, as_json: bool
) -> None:
    """Time each stage beside its baseline, with peak memory.

    PATH is GQA's JSON. It works in scratch workspaces, on Neo4j servers of its own. With --broker
    it also times one worker against two.

    \b
    Example:
      lacq bench speed gqa/ --store embedded
    """
    from lacq.bench.speed.run import bench_speed

    more = []
    if settings.broker:
        from lacq_workers.bench import scaling_stage

        more.append(partial(scaling_stage, broker=settings.broker))
    timings = []
    with output.progress() as progress:
        for timing in bench_speed(
            path, scales=scales, stores=stores, classes=classes, more_stages=more, progress=progress
        ):
            timings.append(timing)
            output.note(f"  {timing.figure}: {timing.value:.3f}, {timing.peak_mb:,} MB" if timing.value else "")
    if as_json:
        output.print_json({"rows": timings})
        return
    cells: dict[tuple[str, str], list[object]] = {}
    for timing in timings:
        cells.setdefault((timing.store, timing.figure), []).extend([timing.value, timing.peak_mb])
    headers = [title for scale in scales for title in (f"Seconds at {scale}x", "Peak MB")]
    output.print_table(["Store", "Stage", *headers], [(*key, *values) for key, values in cells.items()])


COMMANDS = [speed]
