"""`lacq explain` and `lacq report`."""

from pathlib import Path

import click

import lacq
from lacq_cli import output
from lacq_cli.commands.export import destination
from lacq_cli.context import Settings, json_option

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("object_id", metavar="OBJECT")
@click.argument("classes", nargs=-1, metavar="[CLASS]...")
@click.option("-o", "--picture", type=_FILE, help="Also draw it, as PNG, SVG, PDF or JPG.")
@json_option
@click.pass_obj
def explain(settings: Settings, object_id: str, classes: tuple[str, ...], picture: Path | None, as_json: bool) -> None:
    """Show why an object has its label.

    \b
    Example:
      lacq explain 1043 -o why.png
    """
    workspace = settings.open()
    found = lacq.explain(workspace, object_id, *classes)
    if picture:
        lacq.draw_explanation(workspace, found, picture)
    if as_json:
        output.print_json(found)
        return
    output.say(f"Object {found.object_id} in image {found.image_id}")
    for reason in found.classes:
        output.say("")
        output.say(f"{reason.name}: {reason.probability:.2f} ({reason.source})")
        output.say(f"  Appearance is {reason.appearance:.0%} of the model's evidence, and the graph is the rest.")
        for answer in reason.answers:
            output.say(f"  {answer.text} {answer.value} ({answer.by})")
        for firing in reason.rules:
            output.say(f"  {firing.rule}")
            bound = (f"{v} = {b.object_id}" + (f" ({b.name})" if b.name else "") for v, b in firing.bindings.items())
            output.say(f"      {', '.join(bound)}")
            for answer in firing.answers:
                output.say(f"      {answer.text} {answer.value} ({answer.by})")
            if not firing.answers:
                output.say(f"      not asked; estimated precision {firing.precision:.2f}")
        if not reason.rules:
            output.say("  None of the class's stored rules covers it.")


@click.command()
@click.argument("classes", nargs=-1, metavar="[CLASS]...")
@click.option("-o", "--output", "path", type=click.Path(dir_okay=False), default="lacq-report.html", show_default=True)
@json_option
@click.pass_obj
def report(settings: Settings, classes: tuple[str, ...], path: str, as_json: bool) -> None:
    """Write one self-contained HTML page on the rules, the labels and their quality.

    \b
    Example:
      lacq report car -o car.html
    """
    to = destination(path, as_json, "the page needs a file")
    sections = settings.call(lacq.report, *classes, to=to)
    if as_json:
        output.print_json({"path": path, "sections": sections})
    elif to:
        output.say(f"Wrote {path}")


COMMANDS = [explain, report]
