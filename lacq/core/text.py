"""Users' text, made safe to print."""

from collections.abc import Sequence


def plain(text: object) -> str:
    """With control characters escaped, so that it stays on one line and cannot steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def listed(texts: Sequence[str], most: int = 5) -> str:
    """The first few, and how many more there are."""
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
