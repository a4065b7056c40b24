"""The manual agrees with the program."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

import lacq
from cli.main import main
from tests.workspace_fixtures import LACQ

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return [
        code
        for tag, code in re.findall(r"```(\w*)\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
        if tag == language
    ]


def commands(page):
    lines = "".join(blocks(page, "") + blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lacq ")]


def parse(command, arguments):
    """Raises a usage error for a command or an option that does not exist."""
    context = click.Context(command)
    _, rest, _ = command.make_parser(context).parse_args(list(arguments))
    if isinstance(command, click.Group) and rest:
        parse(command.resolve_command(context, rest)[1], rest[1:])


@each_page
def test_every_command_exists_with_its_options(page):
    for arguments in commands(page):
        parse(main, arguments)


def test_an_unknown_option_would_be_noticed():
    with pytest.raises(click.UsageError):
        parse(main, ["rules", "list", "--nope"])


@each_page
def test_links_and_python_names_resolve(page):
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists(), link
    for name in re.findall(r"(?<![\w.])lacq\.(\w+)\(", "".join(blocks(page, "python"))):
        assert callable(getattr(lacq, name))


def test_the_reference_lists_every_command_and_public_name():
    listed = set(re.findall(r"`([\w-]+)`", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")))
    assert {*main.commands, *lacq.__all__} <= listed


@pytest.fixture
def folder_with_gqa(data, tmp_path, monkeypatch):
    (tmp_path / "gqa").mkdir()
    (tmp_path / "gqa" / "val_sceneGraphs.json").symlink_to(data / "gqa-photos" / "val_sceneGraphs.json")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", ["README.md", "docs/reference.md"])
def test_the_python_examples_run(page, folder_with_gqa):
    (code,) = blocks(ROOT / page, "python")
    done = subprocess.run([sys.executable, "-c", code], input="2 3 3 4 2", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout


def test_the_shell_completes_commands():
    environment = {**os.environ, "_LACQ_COMPLETE": "bash_complete", "COMP_WORDS": "lacq learn-c", "COMP_CWORD": "1"}
    assert "learn-class" in subprocess.run([LACQ], env=environment, capture_output=True, text=True).stdout
