"""`lacq status`."""

import click

import lacq
from lacq_cli.context import Settings, json_option
from lacq_cli.output import print_json, print_table, progress, say


@click.command()
@json_option
@click.pass_obj
def status(settings: Settings, as_json: bool) -> None:
    """Show what the workspace holds.

    \b
    Example:
      lacq status --json
    """
    from lacq_cli.summaries import estimate_cells

    with progress() as report:
        found = lacq.status(settings.open(), progress=report)
    if as_json:
        print_json(found)
        return
    say(f"Workspace {found.workspace}, store {found.store}")
    say(f"{found.images:,} images, {found.objects:,} objects, {found.relations:,} relations")
    say(f"{found.features:,} objects have features" if found.features else "No features")
    say(f"{found.known:,} known names" + ("; the others are withheld, for simulation" if found.simulation else ""))
    if found.classes:
        say("")
        rows = [(c.name, c.examples, c.answers, c.labelled, *estimate_cells(c.estimate)) for c in found.classes]
        print_table(["Class", "Examples given", "Answers", "Labelled", "Precision", "Missed"], rows)
        say("Labelled leaves the examples out. Precision and missed members are lacq's own 80% intervals.")
    for taught in found.classes:
        for twin in taught.twins:
            say(f"Objects named {twin!r} count as not {taught.name!r}; `lacq ingest --synonyms FILE` merges names.")


COMMANDS = [status]
