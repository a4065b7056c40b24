"""Failures that a user can act on. Each message is one line that names the cause."""

import difflib
from collections.abc import Iterable


class LacqError(Exception):
    """The base of every error that lacq raises on purpose."""


class InputError(LacqError):
    """A file, name or option cannot be used."""


class RuleError(InputError):
    """A rule is malformed, too large, or names something that it may not."""


class StoreError(LacqError):
    """The graph store cannot be reached, or refused an operation."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message, or nothing when no choice is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=3, cutoff=0.6)
    return f"; did you mean {' or '.join(repr(by_folded[match]) for match in close)}?" if close else ""
