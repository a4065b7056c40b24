from contextlib import closing
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import sparse

from kgstore.matrices import snapshot_of
from kgstore.scenes import Scenes
from kgstore.snapshots import cached_snapshot, read_snapshot
from kgstore.stores import EMBEDDED, open_store
from tests.kgstore import strategies
from tests.kgstore.samples import STREET


@pytest.fixture
def store(tmp_path):
    with closing(open_store(EMBEDDED, workspace_id="w", folder=tmp_path)) as store:
        yield store


def arrays(snapshot):
    graph = snapshot.showing(snapshot.names)
    parts = {field.name: getattr(graph, field.name) for field in fields(graph)}
    return {name: part.toarray() if sparse.issparse(part) else np.asarray(part) for name, part in parts.items()}


def test_the_cache_gives_back_the_same_matrices_whatever_the_order_of_rows(store, tmp_path):
    @settings(max_examples=10)
    @given(strategies.scenes())
    def check(scenes):
        store.database.clear()
        store.load(Scenes(scenes.images[::-1], scenes.objects[::-1], scenes.edges), known=None)
        version = cached_snapshot(store, tmp_path / "cache").version
        np.testing.assert_equal(arrays(read_snapshot(tmp_path / "cache", version)), arrays(snapshot_of(scenes)))

    check()
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_the_graph_is_exported_again_only_when_it_changes_or_the_cache_is_damaged(store, tmp_path, monkeypatch):
    folder, exports, export = tmp_path / "cache", [], store.scenes
    monkeypatch.setattr(store, "scenes", lambda: exports.append(None) or export())

    def objects_and_exports():
        return len(cached_snapshot(store, folder).nameless), len(exports)

    assert objects_and_exports() == objects_and_exports() == (0, 1)
    store.load(STREET, known=None)
    assert read_snapshot(folder, store.version()) is None
    assert objects_and_exports() == objects_and_exports() == (5, 2)
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes()[:-40])
    assert objects_and_exports() == (5, 3)
