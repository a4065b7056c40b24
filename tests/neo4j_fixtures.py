"""Fixtures for a real Neo4j."""

import pytest

from kgstore.server.local import LocalServer
from kgstore.stores import EMBEDDED


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory):
    """One server for the whole run. Tests keep apart by using different workspaces."""
    server = LocalServer(tmp_path_factory.mktemp("neo4j"))
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def neo4j_uri(neo4j_server):
    """The server's Bolt URI, with its password in NEO4J_PASSWORD."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEO4J_PASSWORD", neo4j_server.password())
        patch.delenv("NEO4J_USERNAME", raising=False)
        yield neo4j_server.require().bolt


@pytest.fixture(scope="session", params=["embedded", "neo4j"])
def store_location(request):
    """Runs a test once for each store."""
    return EMBEDDED if request.param == "embedded" else request.getfixturevalue("neo4j_uri")
