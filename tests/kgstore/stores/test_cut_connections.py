"""A real Neo4j behind a proxy that the test cuts."""

import socket
import threading
import time
from contextlib import suppress

import pytest

import lacq
from kgstore.errors import StoreError
from kgstore.stores import neo4j_bulk
from kgstore.stores.neo4j import Neo4j
from tests.kgstore.readers import samples
from tests.kgstore.samples import STREET
from tests.kgstore.strategies import rows_of, scenes_of


class Proxy:
    """Forwards to a port on loopback. It cuts every connection just after passing on the n-th message with a word."""

    def __init__(self, port):
        self._port, self._open, self._away_until = port, [], 0.0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.uri, self.trigger, self.cuts = f"bolt://127.0.0.1:{self._listener.getsockname()[1]}", (b"", 0), 0
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, seconds=0.0):
        self._away_until, self.cuts = time.monotonic() + seconds, self.cuts + 1
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for connection in (self._listener, *self._open):
            connection.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                if time.monotonic() < self._away_until:
                    client.close()
                    continue
                server = socket.create_connection(("127.0.0.1", self._port))
                self._open += [client, server]
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
                word, countdown = self.trigger
                if countdown and word in data:
                    self.trigger = word, countdown - 1
                    if countdown == 1:
                        self.cut()


@pytest.fixture
def proxy(neo4j_uri, neo4j_server):
    proxy = Proxy(neo4j_server.require().bolt_port)
    yield proxy
    proxy.close()


def test_a_read_outlasts_three_seconds_and_a_longer_outage_is_reported_soon(connect, proxy):
    store = connect(proxy.uri)
    store.load(STREET, known=None)
    proxy.cut(3)
    assert store.counts() == STREET.counts
    proxy.cut(60)
    start = time.monotonic()
    with pytest.raises(StoreError, match="cannot reach Neo4j"):
        store.counts()
    assert time.monotonic() - start < 5


@pytest.mark.parametrize(
    "word", [b"CREATE (o:Object", b"\xb0\x12\x00\x00", b"bookmark"], ids=["run", "commit", "reply"]
)
def test_a_load_outlasts_a_cut_and_stores_nothing_twice(connect, proxy, monkeypatch, word):
    monkeypatch.setattr(neo4j_bulk, "BATCH", 20)
    scenes = scenes_of([(f"o{number}", str(number // 5), "car") for number in range(200)])
    for countdown in (2, 5, 8):
        store = connect(proxy.uri)
        proxy.trigger = word, countdown
        store.load(scenes, known=None)
        assert rows_of(store.scenes()) == rows_of(scenes)
        assert store.database.read("MATCH (o:Object {workspace: $workspace}) RETURN count(*)") == [[200]]
    assert proxy.cuts == 3


def test_an_ingest_succeeds_if_the_server_goes_just_after_its_commit(proxy, tmp_path, monkeypatch):
    clean_up = Neo4j._clean_up
    with lacq.Workspace(tmp_path / "workspace") as workspace:
        lacq.init(workspace, proxy.uri)
        with monkeypatch.context() as patch:
            patch.setattr(Neo4j, "_clean_up", lambda *arguments: (proxy.cut(60), clean_up(*arguments)))
            report = lacq.ingest(workspace, samples.gqa(tmp_path, samples.STREET), images=tmp_path)
    proxy.cut()
    with lacq.Workspace(tmp_path / "workspace") as workspace:
        assert workspace.store.counts() == report.total
        assert workspace.manifest.images == (str(tmp_path),)
