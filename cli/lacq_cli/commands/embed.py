"""`lacq embed`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from lacq_cli import output
from lacq_cli.context import Settings, json_option

if TYPE_CHECKING:
    from lacq.workspace.embedding.run import EmbedReport

IMAGES_NAMED = 3


@click.command()
@click.option("--images", type=click.Path(), metavar="DIR", help="The photographs.  [default: those given before]")
@click.option(
    "--model",
    metavar="NAME|FOLDER",
    help="A Hugging Face image model, or two with + between them.  "
    "[default: google/siglip2-base-patch16-224+facebook/dinov2-small]",
)
@click.option("--size", type=click.IntRange(min=1), metavar="PIXELS", help="The side that each crop is resized to.")
@click.option("--batch-size", type=click.IntRange(min=1), metavar="N", help="Crops at once.  [default: 32]")
@click.option("--replace", is_flag=True, help="Drop the features that the workspace has, and embed every box.")
@json_option
@click.pass_obj
def embed(settings: Settings, /, as_json: bool, **options: Any) -> None:
    """Make features from photographs.

    Crops each box that has no features yet and embeds it with a pretrained model, on the GPU if there is one.
    An interrupted run resumes where it stopped.

    \b
    Example:
      lacq embed --images photos/
      lacq embed --model facebook/dinov2-base --size 224 --replace
    """
    from lacq.workspace.embedding import run

    given = {name: value for name, value in options.items() if value is not None}
    workspace, executor = settings.open(), settings.executor()
    runner = executor.embedder(workspace) if executor else run.in_process
    with output.progress() as progress:
        report = run.embed(workspace, runner=runner, progress=progress, **given)
    if as_json:
        output.print_json(report)
    else:
        for line in _summary(report):
            output.say(line)


def _summary(report: EmbedReport) -> Iterator[str]:
    already = f" {report.already:,} had features already." if report.already else ""
    yield f"Embedded {report.embedded:,} objects with {report.model} ({report.dimensions} dimensions).{already}"
    for reason, count in report.left_out.items():
        images = [trouble.image_id for trouble in report.troubles if trouble.reason == reason]
        more = f" and {len(images) - IMAGES_NAMED:,} more (--json lists them)" if images[IMAGES_NAMED:] else ""
        where = f": image {', '.join(images[:IMAGES_NAMED])}{more}" if images else ""
        yield f"Left out {count:,} {reason}{where}."


COMMANDS = [embed]
