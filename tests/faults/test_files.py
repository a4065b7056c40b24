"""Damaged, abandoned and foreign files in a workspace."""

import os
import shutil

import pytest

import lacq
from kgstore.files import scratch_beside
from tests.closeness import Close
from tests.faults.rig import contents, teaching
from tests.workspace_fixtures import CommandLine

DAMAGES = {
    "emptied": lambda content: b"",
    "cut off": lambda content: content[: len(content) // 2],
    "overwritten": lambda content: b"\xff" * len(content),
}


def derived(path, folder):
    return [file for file in (path / folder).rglob("*") if file.is_file()]


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_caches_and_results_are_rebuilt(taught, damage):
    before = Close(taught("export", "--min-probability", 0).stdout), teaching(taught.path)
    assert derived(taught.path, "cache")
    for file in derived(taught.path, "cache") + derived(taught.path, "results"):
        file.write_bytes(DAMAGES[damage](file.read_bytes()))
    assert (Close(taught("export", "--min-probability", 0).stdout), teaching(taught.path)) == before


def test_one_wrong_bit_in_any_file_of_a_result_is_noticed(taught):
    before = contents(taught.path / "results")
    assert before
    for name, content in before.items():
        (taught.path / "results" / name).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        taught("export")
        assert contents(taught.path / "results") == before


def test_another_release_trains_again(taught, monkeypatch):
    before = set((taught.path / "results").iterdir())
    monkeypatch.setattr("lacq.training.group.RELEASE", "another")
    assert "Labelling the pool" in taught("export", "-o", taught.path.with_name("cars.csv")).stderr
    assert before.isdisjoint((taught.path / "results").iterdir())


@pytest.mark.parametrize("name", ["workspace.json", "features.arrow", "graph/graph.lbug"])
def test_a_damaged_file_that_cannot_be_rebuilt_is_named_and_kept(taught, name):
    (taught.path / name).write_bytes(b"nonsense" * 1000)
    assert name in taught.error("export")
    assert (taught.path / name).read_bytes() == b"nonsense" * 1000


def test_scratch_is_ignored_and_swept_once_it_is_old(taught, tmp_path):
    out, before = tmp_path / "cars.csv", taught("export").stdout
    places = out, taught.path / "any", taught.path / "cache" / "matrices" / "any"
    old, recent = ([scratch_beside(place) for place in places] for _ in range(2))
    for file in old + recent:
        file.write_text("half")
    for file in old:
        os.utime(file, (0, 0))
    taught("export", "-o", out)
    assert out.read_text() == before
    assert set(tmp_path.rglob("*.partial")) == set(recent)


def test_the_users_own_files_in_the_folder_are_never_touched(templates, tmp_path, monkeypatch):
    own = ["notes.partial", "features/mine.npz", "results/summary.csv", "results/run1/a", f"results/{'a' * 24}/a"]
    own += [f"cache/{purpose}/{number}/a" for purpose in ("models", "views", "rules") for number in range(6)]
    own += ["ingest.lock", "results.lock", "features.lock", "workspace.lock"]
    for name in own:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
        os.utime(tmp_path / name, (0, 0))
    before = contents(tmp_path)
    monkeypatch.chdir(tmp_path)
    here = CommandLine(".")
    here(*templates.ingests[0])
    here("learn-class", "car", "--examples", 2, "--budget", 1, keys="2")
    here("undo")
    here(*templates.ingests[1])
    assert contents(tmp_path).items() >= before.items()
    assert len(list(tmp_path.glob("results/lacq-*"))) == 1


@pytest.mark.parametrize("name", ["graph/a", "neo4j/conf/neo4j.conf", "cache/matrices/a.arrow", "synonyms.json"])
def test_no_workspace_is_made_where_a_name_that_it_needs_is_taken(templates, command_line, name):
    (command_line.path / name).parent.mkdir(parents=True)
    (command_line.path / name).write_text("mine")
    for words in (templates.ingests[0], ["init"]):
        assert "a name that a workspace needs" in command_line.error(*words)
    assert contents(command_line.path) == {name: b"mine"}


def test_a_change_to_the_manifest_keeps_another_commands_change(tmp_path):
    first, second = lacq.Workspace(tmp_path), lacq.Workspace(tmp_path)
    first.configure(store="local")
    second.configure(images=("photographs",))
    assert lacq.Workspace(tmp_path).manifest.store == "local"


def test_a_second_answer_replaces_the_first_in_one_commit(taught, store_location, tmp_path):
    with lacq.Workspace(shutil.copytree(taught.path, tmp_path / "copy")) as workspace:
        lacq.init(workspace, store_location)
        before = workspace.store.answers()
        again = workspace.store.add_answer(before[0])
        assert lacq.list_answers(workspace) == [*before[1:], again]
