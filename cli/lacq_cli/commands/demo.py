"""`lacq demo`."""

from pathlib import Path

import click

import lacq
from lacq_cli import output
from lacq_cli.context import json_option

TARGET = "kite"


@click.command()
@click.option("--interactive", is_flag=True, help="Answer the questions yourself.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the data, the workspace and the labels in this new folder.",
)
@json_option
def demo(interactive: bool, keep: Path | None, as_json: bool) -> None:
    """Run the whole job on a small generated dataset.

    It learns "kite" from one example and five questions, and leaves your workspace alone.

    \b
    Example:
      lacq demo --interactive
    """
    from tempfile import TemporaryDirectory

    from lacq.workspace.demo_data import write_demo_data
    from lacq_cli import summaries

    if keep and keep.exists() and any(keep.iterdir()):
        raise click.BadParameter(f"{keep} is not empty", param_hint="--keep")
    resources = click.get_current_context()
    folder = keep or Path(resources.with_resource(TemporaryDirectory()))
    files = write_demo_data(folder / "data")
    workspace = resources.with_resource(lacq.Workspace(folder / "workspace"))
    output.note(f"Learning {TARGET!r} from one example, on generated scenes with simulated features.")
    with output.progress() as progress:
        lacq.ingest(workspace, files.scenes, features=files.features, known=str(files.known), progress=progress)
        classes = lacq.learn_class(
            workspace, TARGET, examples=1, oracle="terminal" if interactive else "synthetic", progress=progress
        )
    labels = folder / f"{TARGET}.csv"
    lacq.export(workspace, TARGET, to=labels)
    if as_json:
        output.print_json({"classes": classes})
        return
    summaries.show(classes)
    output.say("")
    output.say("The first lines of the exported labels:")
    for line in labels.read_text(encoding="utf-8").splitlines()[:5]:
        output.say(f"  {line}")
    if keep:
        output.say(f"Look further with: lacq --workspace {workspace.path} rules list")


COMMANDS = [demo]
