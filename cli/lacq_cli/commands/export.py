"""`lacq export`, and the options and summary that `lacq predict` shares with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import lacq
from lacq_cli import output
from lacq_cli.context import Settings, json_option

if TYPE_CHECKING:
    from lacq.api.export import ExportReport

Command = Callable[..., None]

MODEL = "model"


def output_options(*more_formats: str) -> Callable[[Command], Command]:
    def known_format(name: str) -> str:
        from kgstore.writers import WRITERS

        return click.Choice([*WRITERS, *more_formats], case_sensitive=False).convert(name, None, None)

    listed = click.Choice(("csv", "jsonl", "gqa", "coco", "yolo", "voc", *more_formats))
    options = (
        click.option(
            "--format",
            type=known_format,
            metavar="|".join(listed.choices),
            shell_complete=listed.shell_complete,
            help="[default: csv; jsonl for a .jsonl file]",
        ),
        click.option("-o", "--output", "to", type=click.Path(), help="The file or folder to write.  [default: stdout]"),
        click.option(
            "--min-probability",
            type=click.FloatRange(0, 1),
            default=0.5,
            metavar="P",
            help="Write the labels at or above this; 0 writes the whole pool.  [default: 0.5]",
        ),
        click.option("--for-training", is_flag=True, help="COCO, YOLO or VOC as detectors train on it."),
        json_option,
    )

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def destination(to: str | None, as_json: bool, advice: str = "the labels need -o; or use --format jsonl") -> str | None:
    if to in (None, "-") and as_json:
        raise click.UsageError(f"--json prints a report on stdout, so {advice}.")
    return None if to == "-" else to


def show(report: ExportReport, as_json: bool) -> None:
    """Where the labels are on stdout, nothing else is."""
    if as_json:
        output.print_json(report)
        return
    if report.path is not None:
        counts = ", ".join(f"{count:,} {name}" for name, count in report.labels.items())
        output.note(f"Wrote {report.path}. Labels: {counts or 'none'}.")
    if not report.labels:
        output.note("There are no labels, since no class has been learned; `lacq learn-class NAME` teaches one.")
    for reason, count in report.left_out.items():
        output.note(f"Left out {count:,} {reason}.")
    for note in report.notes:
        output.note(note)
    if report.labels and report.unreviewed:
        counts = ", ".join(f"{count:,} in {split}" for split, count in report.unreviewed.items())
        output.note(f"Labels that are unreviewed guesses: {counts}.")
    if report.probably_unlabelled:
        counts = ", ".join(f"about {count:,.0f} {name}" for name, count in report.probably_unlabelled.items())
        output.note(f"Members that are probably still unlabelled: {counts}. A detector learns those as background.")


@click.command()
@click.argument("classes", nargs=-1, metavar="[CLASS]...")
@output_options(MODEL)
@click.option("--skip-doubtful", is_flag=True, help="For training: leave out the images whose labels are in doubt.")
@click.option("--skip-missing", is_flag=True, help="For training: leave out the images that have no photograph.")
@click.pass_obj
def export(settings: Settings, /, classes: tuple[str, ...], to: str | None, as_json: bool, **options: Any) -> None:
    """Write the labels, or the trained model.

    csv and jsonl have a row per label. gqa, coco, yolo and voc hold the whole dataset, with guesses marked as such.
    coco is one file, or with -o DIR the files that the dataset came in.
    model is a folder for `lacq predict --model` and `lacq.load_model`.

    \b
    Example:
      lacq export car --format csv > cars.csv
      lacq export --format coco -o labelled.json
      lacq export --format yolo --for-training -o dataset/
      lacq export --format model -o model/
    """
    to = destination(to, as_json)
    if options["format"] != MODEL:
        show(settings.call(lacq.export, *classes, to=to, **options), as_json)
        return
    if to is None:
        raise click.UsageError("A model is a folder; name it with -o DIR.")
    saved = settings.call(lacq.save_model, *classes, to=to)
    if as_json:
        output.print_json({"format": MODEL, "path": to, "classes": saved})
    else:
        output.note(f"Wrote {to}. Classes: {', '.join(saved)}.")


COMMANDS = [export]
