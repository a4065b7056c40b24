"""The graph stores. A location is `EMBEDDED`, `LOCAL` or the URI of a Neo4j server."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from kgstore.errors import InputError
from kgstore.stores.database import Database
from kgstore.stores.migration import migrate
from kgstore.stores.store import Store

EMBEDDED = "embedded"
LOCAL = "local"
EMBEDDED_FOLDER = "graph"
SERVER_FOLDER = "neo4j"


def open_store(location: str, *, workspace_id: str, folder: Path) -> Store:
    """Connect to a workspace's store. Only `EMBEDDED` and `LOCAL` use its folder."""
    database = _OPENERS[_kind(location)](location, workspace_id, folder)
    try:
        migrate(database)
    except BaseException:
        database.close()
        raise
    return Store(database)


def address(location: str, folder: Path) -> str | None:
    """The store's Bolt URI, or None for the embedded store."""
    if _kind(location) == LOCAL:
        from kgstore.server.local import LocalServer

        return LocalServer(folder / SERVER_FOLDER).require().bolt
    return None if location == EMBEDDED else location


def _embedded(location: str, workspace_id: str, folder: Path) -> Database:
    from kgstore.stores.embedded import Embedded

    return Embedded(folder / EMBEDDED_FOLDER, workspace_id)


def _local(location: str, workspace_id: str, folder: Path) -> Database:
    from kgstore.server.local import USER, LocalServer
    from kgstore.stores.neo4j import Neo4j

    server = LocalServer(folder / SERVER_FOLDER)
    return Neo4j(server.require().bolt, (USER, server.password()), workspace_id)


def _remote(location: str, workspace_id: str, folder: Path) -> Database:
    from kgstore.stores.neo4j import Neo4j

    return Neo4j(location, (user_name(), os.environ.get("NEO4J_PASSWORD", "")), workspace_id)


def user_name() -> str:
    """The account to use on a user's own server."""
    return os.environ.get("NEO4J_USERNAME") or "neo4j"


_OPENERS: dict[str, Callable[[str, str, Path], Database]] = {
    EMBEDDED: _embedded,
    LOCAL: _local,
    **{f"{scheme}{security}://": _remote for scheme in ("bolt", "neo4j") for security in ("", "+s", "+ssc")},
}


def _kind(location: str) -> str:
    """The location's key in `_OPENERS`. No message repeats the location, which may hold a password."""
    if "@" in location or "?" in location:
        raise InputError("a store's URI takes only a host and a port; set NEO4J_USERNAME and NEO4J_PASSWORD instead")
    kind = "".join(location.partition("://")[:2])
    if kind not in _OPENERS:
        raise InputError(f"a store is {EMBEDDED!r}, {LOCAL!r} or a URI such as bolt://localhost:7687")
    with suppress(ValueError):
        if kind in (EMBEDDED, LOCAL) or (urlsplit(location).hostname and urlsplit(location).port != 0):
            return kind
    raise InputError("the store's URI has no valid host and port, as in bolt://localhost:7687")
