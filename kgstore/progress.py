"""How long work reports how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, int, int | None], None]
"""Called with a stage's description, the units done, and their total if it is known."""


def silent(stage: str, done: int, total: int | None) -> None:
    """Report nothing."""


@contextmanager
def stage(progress: Progress, description: str) -> Iterator[None]:
    """Report a stage whose steps cannot be counted."""
    progress(description, 0, None)
    yield
    progress(description, 1, 1)
