"""How long work reports how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with a stage's description, the units done, and their total if it is known."""


def silent(stage: str, done: int, total: int | None) -> None:
    """Report nothing."""
