"""`lacq predict`."""

from typing import Any

import click

import lacq
from lacq_cli import output
from lacq_cli.commands.export import destination, output_options, show
from lacq_cli.context import Settings


@click.command()
@click.argument("path", type=click.Path())
@click.option("--features", type=click.Path(), help="An .npz of `ids` and `features`, made as for training.")
@click.option("--images", type=click.Path(), metavar="DIR", help="The photographs, if `lacq embed` made the features.")
@click.option("--model", type=click.Path(), metavar="DIR", help="A saved model.  [default: the workspace's]")
@click.option("--embedding-model", metavar="NAME|FOLDER", help="Where a saved model's image model has moved to.")
@click.option("--only", multiple=True, metavar="NAME", help="Write just this class or relation; may be repeated.")
@output_options()
@click.pass_obj
def predict(
    settings: Settings,
    /,
    path: str,
    model: str | None,
    embedding_model: str | None,
    to: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Label the boxes and pairs of new scenes.

    PATH is a dataset in any format that `lacq ingest` reads. It is not added to the workspace.

    \b
    Example:
      lacq predict new.json --images photos/ -o labels.csv
      lacq predict new/ --model model/ --features new.npz --format coco -o labelled.json
    """
    to = destination(to, as_json)
    if embedding_model and not model:
        raise click.UsageError("--embedding-model goes with --model.")
    trained = settings.open() if model is None else lacq.load_model(model, embedding_model=embedding_model)
    with output.progress() as progress:
        report = lacq.predict(trained, path, to=to, executor=settings.executor(), progress=progress, **options)
    show(report, as_json)


COMMANDS = [predict]
