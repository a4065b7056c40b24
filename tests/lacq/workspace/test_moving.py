import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from kgstore.errors import InputError, StoreError
from kgstore.stores import EMBEDDED, open_store
from lacq.workspace.moving import backup, init
from lacq.workspace.workspace import Workspace
from lacq_cli.main import main
from tests.kgstore.samples import answer, contents, teach
from tests.kgstore.strategies import scenes_of


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path / "workspace") as workspace:
        yield workspace


def test_everything_moves_both_ways_and_an_earlier_stay_leaves_no_trace(workspace, neo4j_uri):
    teach(workspace.store)
    for location in (neo4j_uri, EMBEDDED, neo4j_uri):
        workspace.store.withdraw(workspace.store.add_answer(answer(by=location)).number)
        workspace.store.load(scenes_of([(location, "3", "tree")]), known=["tree"])
        before = contents(workspace.store)
        init(workspace, location)
        assert Workspace(workspace.path).manifest.store == location
        assert contents(workspace.store) == before


def test_an_interrupted_move_changes_nothing_and_can_be_repeated(workspace, neo4j_uri):
    def interrupt(stage, done, total):
        if stage == "Copying labels":
            raise KeyboardInterrupt

    teach(workspace.store)
    before = contents(workspace.store)
    with pytest.raises(KeyboardInterrupt):
        init(workspace, neo4j_uri, progress=interrupt)
    assert (workspace.manifest.store, contents(workspace.store)) == (EMBEDDED, before)
    init(workspace, neo4j_uri)
    assert contents(workspace.store) == before


def test_an_answer_given_during_a_move_comes_along_and_a_later_one_is_refused(workspace, neo4j_uri):
    def answer_meanwhile(stage, done, total):
        if (stage, done) == ("Copying labels", 0):
            other.add_answer(answer(by="meanwhile"))
            other.withdraw(2)

    init(workspace, neo4j_uri)
    teach(workspace.store)
    with closing(open_store(neo4j_uri, workspace_id=workspace.manifest.id, folder=workspace.path)) as other:
        init(workspace, EMBEDDED, progress=answer_meanwhile)
        assert workspace.store.answers() == other.answers()
        assert workspace.store.answers()[-1].by == "meanwhile"
        with pytest.raises(StoreError, match="has moved"):
            other.add_answer(answer())


def test_a_server_at_a_new_address_needs_no_move(workspace, neo4j_uri):
    init(workspace, neo4j_uri)
    teach(workspace.store)
    before, first_id = contents(workspace.store), workspace.manifest.id
    init(workspace, neo4j_uri.replace("bolt:", "neo4j:"))
    assert (contents(workspace.store), workspace.manifest.id) == (before, first_id)


def test_a_server_that_has_lost_the_data_does_not_erase_the_last_copy(workspace, neo4j_uri):
    teach(workspace.store)
    init(workspace, neo4j_uri)
    workspace.store.database.clear()
    with pytest.raises(StoreError, match="would erase the earlier answers"):
        init(workspace, EMBEDDED)


def test_a_wrong_password_is_one_line_and_keeps_the_store(workspace, neo4j_uri):
    arguments = ["--workspace", str(workspace.path), "init", "--store", neo4j_uri]
    result = CliRunner().invoke(main, arguments, env={"NEO4J_PASSWORD": "mistaken"})
    assert (result.exit_code, len(result.output.splitlines())) == (1, 1)
    assert Workspace(workspace.path).manifest.store == EMBEDDED


def test_a_backup_is_a_whole_workspace(workspace, store_location, tmp_path):
    init(workspace, store_location)
    teach(workspace.store)
    workspace.configure(images=("photos",))
    workspace.snapshot()
    (workspace.path / "jobs" / "cache").mkdir(parents=True)
    (workspace.path / "jobs" / "cache" / "weights").write_text("1")
    before = contents(workspace.store)
    workspace.close()
    result = CliRunner().invoke(main, ["--workspace", str(workspace.path), "backup", str(tmp_path / "copy"), "--json"])
    with Workspace(json.loads(result.stdout)["folder"], create=False) as copy:
        assert (copy.manifest.store, copy.manifest.images, contents(copy.store)) == (EMBEDDED, ("photos",), before)
        assert (copy.path / "jobs" / "cache" / "weights").read_text() == "1"
        assert not (copy.path / "cache").exists()
        assert copy.manifest.id != workspace.manifest.id


def test_a_backup_overwrites_nothing(workspace, tmp_path):
    with pytest.raises(InputError, match="exists already"):
        backup(workspace, tmp_path)
    with pytest.raises(InputError, match="inside the workspace"):
        backup(workspace, workspace.path / "graph" / "copy")


def test_a_backup_leaves_the_users_files_behind_and_may_lie_among_them(workspace, tmp_path):
    teach(workspace.store)
    own = {"results/lacq-0/labels", "checks/a.json", "synonyms.json"}
    users = {"photos/a.jpg", "results/mine.csv", "notes.txt"}
    for place in own | users:
        (workspace.path / place).parent.mkdir(parents=True, exist_ok=True)
        (workspace.path / place).write_text("{}")
    (tmp_path / "big disk").write_text("vectors")
    (workspace.path / "features.arrow").symlink_to(tmp_path / "big disk")
    for day in ("monday", "tuesday"):
        copy = backup(workspace, workspace.path / "backups" / day)
        assert {place for place in {*own, *users, "backups"} if (copy / place).exists()} == own
        assert (copy / "features.arrow").read_text() == "vectors"
