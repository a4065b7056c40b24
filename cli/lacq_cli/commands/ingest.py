"""`lacq ingest`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import lacq
from lacq_cli import output
from lacq_cli.context import Settings, counted, json_option

if TYPE_CHECKING:
    from kgstore.scenes import Counts
    from lacq.workspace.ingest import IngestReport


@click.command()
@click.argument("path", type=click.Path(), required=False)
@click.option("--features", type=click.Path(), help="An .npz of `ids` and `features`, or GQA's HDF5 folder.")
@click.option("--features-model", metavar="NAME|FOLDER", help="The image-text model that made the features.")
@click.option("--images", type=click.Path(), metavar="DIR", help="The folder of photographs.")
@click.option("--known", metavar="top:N|all|FILE", help="The names that stay known; the rest are withheld.")
@click.option("--synonyms", type=click.Path(), metavar="FILE", help="Names to merge, a group a line: tire, tyre.")
@click.option("--replace", is_flag=True, help="Take the new content of ids that are already in the workspace.")
@click.option("--dry-run", is_flag=True, help="Check and report, but change nothing.")
@json_option
@click.pass_obj
def ingest(settings: Settings, /, path: str | None, as_json: bool, **options: Any) -> None:
    """Load a file, folder or zip.

    Reads COCO, YOLO, Pascal VOC, a detector's results, a folder of photographs, GQA, Visual Genome, VRD, CSV or
    Parquet tables, Animals with Attributes, and .npz features with labels. Later files add to the workspace.
    Without PATH, the options apply to what is already there.

    \b
    Example:
      lacq ingest gqa/ --features features.npz
      lacq ingest instances.json --images photos/
      lacq ingest detections.json --dry-run
    """
    if path is None and not any(
        options[name] for name in ("features", "features_model", "images", "known", "synonyms")
    ):
        raise click.UsageError("Missing argument 'PATH'.")
    with output.progress() as progress:
        report = lacq.ingest(settings.path, path, progress=progress, **options)
    if as_json:
        output.print_json(report)
        for line in _withholding(report):
            output.note(line)
    else:
        for line in _summary(report):
            output.say(line)


def _summary(report: IngestReport) -> Iterator[str]:
    if report.images:
        unnamed = f" ({report.unnamed:,} unnamed)" if report.unnamed else ""
        yield (
            f"Read {report.format}: {counted(report.images, 'image')}, {counted(report.objects, 'object')}{unnamed} "
            f"and {counted(report.relations, 'relation')}."
        )
    if report.images and report.added != report.total:
        changes = {"Added": report.added, "Replaced": report.replaced, "Removed": report.removed}
        lines = [f"{verb} {_listed(counts)}." for verb, counts in changes.items() if _listed(counts)]
        yield from lines or ["No image, object or relation is new. `lacq correct` records the edits to an export."]
        yield f"The workspace {'would hold' if report.dry_run else 'holds'} {_listed(report.total)}."
    if report.renamed:
        yield f"Synonyms renamed {counted(report.renamed, 'stored object')}."
    if report.features:
        lacking = f"; {report.without_features:,} in the workspace without" if report.without_features else ""
        yield f"Features for {counted(report.features, 'object')}{lacking}."
    elif 0 < report.without_features == report.total.objects:
        yield "No features: lacq will work from the graph alone. --features or `lacq embed` adds them."
    for reason, count in report.left_out.items():
        yield f"Left out {count:,} {reason}."
    yield from report.notes
    yield from _withholding(report)
    if report.format == "settings" and not report.withheld_names:
        yield f"Every name is known ({report.known_names:,})."
    if report.dry_run:
        yield "Dry run: nothing was changed."


def _withholding(report: IngestReport) -> Iterator[str]:
    if report.withheld_names:
        yield (
            f"For simulation, {counted(report.known_names, 'name')} known and {report.withheld_names:,} withheld. "
            "`lacq ingest --known all` makes every name known."
        )


def _listed(counts: Counts) -> str:
    numbers = {"image": counts.images, "object": counts.objects, "relation": counts.relations}
    return ", ".join(counted(number, noun) for noun, number in numbers.items() if number)


COMMANDS = [ingest]
