"""What differs between graph databases: the schema, bulk transfer, and how a relation's name is matched."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from kgstore.progress import Progress
from kgstore.scenes import Scenes

T = TypeVar("T")


class Run(Protocol):
    """Runs a query and returns its rows. `$workspace` is always bound."""

    def __call__(self, query: str, /, **parameters: object) -> list[list[Any]]: ...


class Database(Protocol):
    """A connection that several threads may share. Each failure is a `StoreError`."""

    workspace: str
    parallel_queries: int  # a slow count is split into this many, where one query uses only one core

    def read(self, query: str, /, **parameters: object) -> list[list[Any]]:
        """The rows of a query that changes nothing."""

    def write(self, work: Callable[[Run], T]) -> T:
        """Do some work in one transaction. It may be tried again, even after it has been committed."""

    def edge(self, name: str) -> str:
        """What stands between square brackets to match the annotated edges with this name."""

    def link(self, subject: str, names: Sequence[str], target: str) -> str:
        """The condition that an annotated edge with any of these names leads from one node to another."""

    def load(self, scenes: Scenes, commit: Callable[[Run], None], progress: Progress) -> None:
        """Store images in place of any with their ids. They appear in the transaction that calls `commit`."""

    def scenes(self, load: int) -> Scenes:
        """The images that are visible after this many loads."""

    def label(self, run: Run, name: str, labels: pa.Table) -> int:
        """Add a class's LABELLED edges, or a relation's LEARNED edges, within a transaction. Returns how many."""

    def add_look(self, run: Run, name: str, ids: pa.Array) -> None:
        """Link these objects to a Look node, within a transaction."""

    def set_tallies(self, run: Run, images: pa.Table) -> None:
        """Set `shapes` and `tokens` on the image with each `id`, within a transaction."""

    def clear(self) -> None:
        """Delete the whole workspace."""

    def close(self) -> None: ...


def table_of(rows: list[list[Any]], schema: pa.Schema) -> pa.Table:
    if not rows:
        return schema.empty_table()
    return pa.table(list(zip(*rows, strict=True)), schema=schema)
