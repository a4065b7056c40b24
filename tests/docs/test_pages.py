"""The manual and the help texts agree with the program, where they are not run too."""

import ast
import re
import shlex
import subprocess
from itertools import takewhile

import click
import pytest

import lacq
from lacq_cli.main import main
from tests.docs.pages import ROOT, blocks, each_page


def commands(code):
    """The arguments of each `lacq` command, wherever it stands in its line."""
    for rest in re.findall(r"(?m)^[^#\n]*?(?<!\S)lacq (.*)", code.replace("\\\n", " ")):
        words = shlex.shlex(rest, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        yield list(takewhile(lambda word: word.strip(";&|<>"), words))


def parse(command, arguments):
    """Raises a usage error for a command or an option that does not exist."""
    context = click.Context(command, help_option_names=["-h", "--help"])
    _, rest, _ = command.make_parser(context).parse_args(list(arguments))
    if isinstance(command, click.Group) and rest:
        parse(command.resolve_command(context, rest)[1], rest[1:])


def family(command):
    return [command, *(each for child in getattr(command, "commands", {}).values() for each in family(child))]


@each_page
def test_every_block_names_its_language_and_parses(page):
    for block in blocks(page):
        assert block.is_well_marked, f'{block.place}: open with ```sh, ```python, ```text or ```sh not-run="why"'
        if block.language == "python":
            ast.parse(block.code, block.place)
            assert all(hasattr(lacq, name) for name in re.findall(r"(?<![\w.])lacq\.(\w+)\(", block.code))
        if block.language == "sh":
            subprocess.run(["bash", "-n"], input=block.code, text=True, check=True)
            for arguments in commands(block.code):
                parse(main, arguments)


@pytest.mark.parametrize("command", family(main), ids=lambda command: command.name)
def test_every_help_has_an_example_that_parses(command):
    examples = list(commands(command.help.partition("Example:")[2]))
    assert examples
    for arguments in examples:
        parse(main, arguments)


def test_an_unknown_option_would_be_noticed():
    (arguments,) = commands("A=1 lacq rules list --nope  # why")
    with pytest.raises(click.UsageError):
        parse(main, arguments)


@each_page
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_reference_lists_every_command_and_public_name():
    listed = set(re.findall(r"`([\w-]+)`", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")))
    assert {*main.commands, *lacq.__all__} <= listed
