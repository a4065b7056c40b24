"""The person at the terminal, as an oracle."""

import getpass
import sys
from collections import deque

import click

from kgstore.errors import InputError
from lacq.core.text import plain
from lacq.session.oracle import STOP_KEY, UNDO_KEY
from lacq.session.session import SKIP_KEY, Question, Respondent

_COMMANDS = {SKIP_KEY: "skip", UNDO_KEY: "undo", STOP_KEY: "quit"}


class NoInputError(InputError):
    """Input is not a terminal, and it ended before the first answer."""


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run under an id that has no name
        return "user"


class TerminalOracle:
    """Shows questions on stderr. Reads single keys from a terminal, and keys or words from a pipe."""

    def __init__(self, name: str | None = None) -> None:
        self.respondent = Respondent(name or current_user())
        self._pending: deque[str] = deque()
        self._has_replied = False

    def ask(self, question: Question) -> str:
        self._show(question)
        meanings = {choice.key: choice.value for choice in question.query.choices} | _COMMANDS
        while True:
            reply = self._read().casefold()
            commands = (key for key, word in _COMMANDS.items() if reply in (key, word))
            key = question.query.key_for(reply) or next(commands, None)
            if key:
                self._has_replied = True
                click.echo(plain(meanings[key]), err=True)
                return key
            if reply.strip():
                click.echo(f"{plain(reply)}? The keys are {' '.join(meanings)}.\n> ", err=True, nl=False)

    def _show(self, question: Question) -> None:
        query = question.query
        lines = ["", click.style(plain(question.text), bold=True)]
        if question.rule:
            lines.append(plain(f"  {question.rule}   covers {question.coverage:,}"))
        lines += [plain(f"  {location}") for location in question.objects]
        options = [f"[{choice.key}] {choice.label}" for choice in query.choices]
        lines.append(plain("  " + "  ".join(options)))
        lines.append("  " + "  ".join(f"[{key}] {word}" for key, word in _COMMANDS.items()))
        if sys.stdin.isatty() and not self._has_replied:
            lines.append("  Press one key, without Enter.")  # a typed "usually" would undo and skip
        click.echo("\n".join([*lines, "> "]), err=True, nl=False)

    def _read(self) -> str:
        if sys.stdin.isatty():
            try:
                return click.getchar()
            except EOFError:
                return STOP_KEY
        while not self._pending:
            line = sys.stdin.readline()
            if not line and self._has_replied:
                return STOP_KEY
            if not line:
                click.echo(err=True)
                raise NoInputError(
                    "input ended before the first answer; answer at a terminal, pipe in the keys,"
                    " or learn from the examples alone with --budget 0"
                )
            for word in line.replace(",", " ").split():
                self._pending.extend(word if word.isdigit() else [word])
        return self._pending.popleft()
