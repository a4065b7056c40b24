"""`lacq objects`."""

from typing import Any

import click

import lacq
from lacq_cli.context import Settings, counted, json_option
from lacq_cli.output import note, print_json, print_table, say


@click.command()
@click.argument("words", nargs=-1, metavar="[WORD]...")
@click.option("--class", "of_class", metavar="CLASS", help="Only those annotated or labelled with this class.")
@click.option("--unnamed", is_flag=True, help="Only those without an annotated name.")
@click.option("--limit", type=click.IntRange(min=0), help="How many to list; 0 is all.  [default: 50; all with --ids]")
@click.option("--ids", "only_ids", is_flag=True, help="Print only the ids, one a line, as @FILE options read them.")
@json_option
@click.pass_obj
def objects(
    settings: Settings, /, words: tuple[str, ...], limit: int | None, only_ids: bool, as_json: bool, **options: Any
) -> None:
    """List objects, with their photographs and boxes.

    A word is an object's or an image's id, or part of a name, an attribute or a file name. All must match.

    \b
    Example:
      lacq objects street_12.jpg
      lacq objects --class car --ids
    """
    from lacq.api.objects import DEFAULT_LIMIT

    if limit is None:
        limit = 0 if only_ids else DEFAULT_LIMIT
    found = lacq.list_objects(settings.open(), *words, limit=limit, **options)
    if as_json:
        print_json(found)
        return
    if not found.total:
        note("No object matches.")
    elif only_ids:
        for each in found.objects:
            say(each.object_id)
    else:
        rows = [
            (o.object_id, o.name, o.image_id, o.photograph or o.file, _box(o.box), ", ".join(o.attributes))
            for o in found.objects
        ]
        print_table(["Object", "Name", "Image", "Photograph", "Box (x y w h)", "Attributes"], rows)
    if len(found.objects) < found.total:
        note(f"These are {len(found.objects):,} of {counted(found.total, 'object')}; --limit 0 lists all.")


def _box(box: tuple[float, ...] | None) -> str:
    return " ".join(f"{round(side, 1):g}" for side in box or ())


COMMANDS = [objects]
