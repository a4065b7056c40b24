"""`lacq export`."""

import click

import lacq
from cli.context import Settings


@click.command()
@click.argument("classes", nargs=-1, metavar="[CLASS]...")
@click.option("--format", type=click.Choice(["csv"]), default="csv", show_default=True)
@click.option("-o", "--output", "to", type=click.Path(), help="Write here instead of to stdout.")
@click.option("--min-probability", type=click.FloatRange(0, 1), default=0.5, show_default=True, metavar="P")
@click.pass_obj
def export(settings: Settings, classes: tuple[str, ...], format: str, to: str | None, min_probability: float) -> None:
    """Write labels out.

    \b
    Example:
      lacq export car --format csv -o cars.csv
    """
    lacq.export(settings.open(), *classes, format=format, to=to, min_probability=min_probability)


COMMANDS = [export]
