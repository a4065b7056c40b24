"""The person at the terminal, as an oracle."""

import getpass
import sys
from collections import deque

import click
import numpy as np

from kgstore.errors import InputError
from kgstore.graph import Graph
from lacq.oracle import STOP_KEY, UNDO_KEY
from lacq.questions.objects import ObjectQuery
from lacq.session import SKIP_KEY, Question, Respondent
from lacq.text import plain

_COMMANDS = {"skip": SKIP_KEY, "undo": UNDO_KEY, "quit": STOP_KEY}


class NoInputError(InputError):
    """Input is not a terminal, and it ended before the first answer."""


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run under an id that has no name
        return "user"


class TerminalOracle:
    """Shows questions on stderr. Reads single keys from a terminal, and keys or words from a pipe."""

    def __init__(self, graph: Graph, name: str | None = None) -> None:
        self.respondent = Respondent(name or current_user())
        self._graph = graph
        self._pending: deque[str] = deque()
        self._has_replied = False

    def ask(self, question: Question) -> str:
        self._show(question)
        words = {choice.value.casefold(): choice.key for choice in question.query.choices} | _COMMANDS
        meanings = {key: word for word, key in words.items()}
        while True:
            reply = self._read().casefold()
            key = reply if reply in meanings else words.get(reply)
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
        if isinstance(query, ObjectQuery):
            lines += [plain(f"  {self._whereabouts(object_id)}") for object_id in query.ids]
        options = [f"[{choice.key}] {choice.value}{choice.hint and f' ({choice.hint})'}" for choice in query.choices]
        lines.append(plain("  " + "  ".join(options)))
        lines.append("  " + "  ".join(f"[{key}] {word}" for word, key in _COMMANDS.items()))
        click.echo("\n".join([*lines, "> "]), err=True, nl=False)

    def _whereabouts(self, object_id: str) -> str:
        (row,) = self._graph.rows_of([object_id])
        place = f"object {object_id} in image {self._graph.image_ids[int(self._graph.image_of[row])]}"
        x, y, w, h = box = self._graph.boxes[row]
        return place if np.isnan(box).any() else f"{place}, {w:g} x {h:g} at ({x:g}, {y:g})"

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
