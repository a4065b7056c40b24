"""`lacq bench`."""

import importlib
import pkgutil

import click

import lacq_cli.bench


@click.group()
def bench() -> None:
    """Measure lacq against published methods.

    \b
    Example:
      lacq bench gqa gqa/ --features features.npz
    """


for module in pkgutil.iter_modules(lacq_cli.bench.__path__, f"{lacq_cli.bench.__name__}."):
    for command in importlib.import_module(module.name).COMMANDS:
        bench.add_command(command)

COMMANDS = [bench]
