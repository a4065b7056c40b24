"""A store of format 1 is converted when it is opened."""

import shutil
from pathlib import Path

import pytest

import lacq
from kgstore.errors import StoreError
from kgstore.rules import join
from kgstore.rules.parser import parse_rule
from kgstore.stores import EMBEDDED
from tests.kgstore.samples import answer, contents, teach
from tests.kgstore.strategies import scenes_of

TALLIES = "MATCH (i:Image {workspace: $workspace}) RETURN i.id, i.shapes, i.tokens ORDER BY i.id"
RED_AND_WIDE = scenes_of([{"id": "r", "image_id": "3", "attributes": ["red"], "x": 0.0, "y": 0.0, "w": 9.0, "h": 2.0}])


def close_as_format_1(store, location, title):
    later = {"Image": ("shapes", "tokens"), "Workspace": ("moved", "format")}
    drop = "ALTER TABLE {} DROP {}" if location == EMBEDDED else "MATCH (n:{} {{workspace: $workspace}}) REMOVE n.{}"
    store.database.write(lambda run: run("MATCH (w:Workspace {lacq_key: $workspace}) SET w.title = $t", t=title))
    store.database.write(lambda run: [run(drop.format(node, name)) for node in later for name in later[node]])
    store.close()


def test_it_keeps_its_contents_and_gains_tallies(connect, store, store_location):
    store.load(RED_AND_WIDE, known=None)
    teach(store)
    before = contents(store), store.database.read(TALLIES)
    close_as_format_1(store, store_location, "lacq")
    for _ in ("converted", "opened again"):
        store = connect(store_location, store.database.workspace)
        assert (contents(store), store.database.read(TALLIES)) == before
        assert [store.coverage(parse_rule(f"t(X) <- {body}")) for body in ("attr(X, red)", "box_wide(X)")] == [1, 1]
        store.close()
    store = connect(store_location, store.database.workspace)
    store.load(scenes_of([{"id": "s", "image_id": "4", "attributes": ["red"]}]), known=None)
    assert store.coverage(parse_rule("t(X) <- attr(X, red)")) == 2


def test_one_that_had_moved_still_refuses_writes(connect, store, store_location):
    teach(store)
    close_as_format_1(store, store_location, "moved away")
    with pytest.raises(StoreError, match="has moved"):
        connect(store_location, store.database.workspace).add_answer(answer())


def test_the_stored_sample_counts_as_its_matrices_do(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[2] / "stored" / "format-1.zip", tmp_path)
    for _ in ("converted", "opened again"):
        with lacq.Workspace(tmp_path) as workspace:
            graph = workspace.snapshot().nameless
            bodies = ["box_wide(X)", "box_tall(X)", *(f'attr(X, "{word}")' for word in graph.attributes)]
            rules = [parse_rule(f"t(X) <- {body}") for body in bodies]
            counts = [workspace.store.coverage(rule) for rule in rules]
            assert counts == [join.coverage(graph, rule) for rule in rules]
            assert all(counts)
