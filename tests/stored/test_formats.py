"""What users have stored opens in every later release. The samples are generated, and so are their answers."""

import json
import shutil

import pytest

import lacq
from lacq.questions import query_of
from lacq.workspace.workspace import FORMAT, SOURCE_RECORDS
from tests.stored.make import HERE, described


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, command_line):
    """What the sample held when it was made. It is unpacked as the command line's workspace."""
    shutil.unpack_archive(HERE / f"format-{request.param}.zip", command_line.path)
    return json.loads((HERE / f"format-{request.param}.json").read_bytes())


def holds(found, stored):
    """A later release may give a record more fields."""
    if isinstance(stored, dict):
        return all(holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


def test_it_opens_whole_and_moves_whole(stored, command_line, store_location):
    assert (command_line.path / "graph" / "graph.lbug.wal").exists()  # its last answers are only there
    with lacq.Workspace(command_line.path, create=False) as workspace:
        lacq.init(workspace, store_location)
        assert holds(described(workspace), stored), described(workspace)
        answers = workspace.store.answers()
        assert {answer.kind for answer in answers} >= {"precision", "recall", "similarity", "object"}
        assert [query_of(answer).subject for answer in answers] == [answer.subject for answer in answers]
        assert all(workspace.store.publication(spec["name"]) for spec in stored["lessons"])


def test_its_labels_are_rebuilt_and_teaching_goes_on(stored, command_line):
    (car,) = command_line.json("learn-class", "car", "--budget", 1, keys="2")["classes"]
    assert len(car["questions"]) == 1
    with lacq.Workspace(command_line.path) as workspace:
        assert holds(described(workspace)["answers"][:-1], stored["answers"])
        for spec in stored["lessons"]:
            sources = lacq.label_table(workspace, spec["name"], min_probability=0)["source"].to_pylist()
            assert sources.count("example") == len(spec["examples"])
            assert "model" in sources
        cars = {row["object_id"]: row for row in lacq.label_table(workspace, "car", min_probability=0).to_pylist()}
    assert {object_id for object_id in cars if cars[object_id]["source"] == "answer"} == {"img0-0", "img1-0"}


def test_format_1_migrates_and_says_that_masks_need_the_source_again(command_line):
    shutil.unpack_archive(HERE / "format-1.zip", command_line.path)
    assert "kept no masks" in command_line("status").stderr
    assert json.loads((command_line.path / "workspace.json").read_bytes())["format"] == FORMAT
    assert "kept no masks" not in command_line("status").stderr
    assert "source is ingested again" in command_line("export", "--format", "coco").stderr
    command_line("ingest", HERE.parent / "inputs" / "crowd-and-masks")
    exported = command_line("export", "--format", "coco")
    assert "segmentation" in exported.stdout
    assert "ingested again" not in exported.stderr


def test_ingesting_the_source_again_adds_its_masks_and_removes_crowd_objects(command_line):
    source = HERE.parent / "inputs" / "crowd-and-masks" / "instances.json"
    as_format_1_read_it = source.read_text().replace('"iscrowd":1', '"iscrowd":0')
    (earlier := command_line.path.with_name("instances.json")).write_text(as_format_1_read_it)
    command_line("ingest", earlier)
    for name in SOURCE_RECORDS:
        (command_line.path / name).unlink()
    report = command_line.json("ingest", source)
    assert (report["added"]["objects"], report["removed"]["objects"]) == (0, 1)
    assert json.loads(command_line("export", "--format", "coco").stdout) == json.loads(source.read_bytes())
