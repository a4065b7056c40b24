"""Starting quickly depends on what is not imported."""

import os

import click
import pytest

from lacq_cli.main import main


def imported_by(command_line, *arguments):
    run = command_line.spawn(*arguments, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    _, report = run.communicate()
    assert run.returncode == 0, report[-2000:]
    return {line.rpartition("|")[2].strip() for line in report.splitlines()}


def test_help_imports_no_heavy_library(command_line):
    modules = imported_by(command_line, "--help")
    assert "click" in modules
    assert not modules & {"numpy", "pyarrow", "rich", "msgspec", "torch", "celery", "fastapi", "neo4j"}


def test_commands_that_do_not_learn_never_import_torch(demo_command_line, demo_files):
    demo_command_line("learn-class", "car", "--budget", 1, keys="2")
    commands = ["status", "answers", "rules list", "rules check a(X)<-box_wide(X)", "export", "undo"]
    for arguments in [*map(str.split, commands), ["ingest", demo_files.scenes]]:
        assert "torch" not in imported_by(demo_command_line, *arguments), arguments


def commands_under(command):
    yield command
    for child in command.commands.values() if isinstance(command, click.Group) else ():
        yield from commands_under(child)


@pytest.mark.parametrize("command", list(commands_under(main)), ids=lambda command: command.name)
def test_every_commands_help_has_an_example(command):
    assert "Example" in command.help
