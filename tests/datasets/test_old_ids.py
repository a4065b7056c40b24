"""Exports, surveys and spot checks keep their boxes when an ingest gives the ids to others.

In `shifted-lines`, `a:0` goes, `a:1` becomes `a:0`, and `a:2` becomes `a:1`.
"""

import csv
import shutil
from pathlib import Path

import pytest

import lacq
from tests.datasets.helpers import teach
from tests.kgstore.readers.samples import write_rows

pytestmark = pytest.mark.usefixtures("inputs")


@pytest.fixture
def run(command_line, inputs):
    command_line("ingest", "shifted-lines/ds")
    teach(command_line, "truck", "a:0", "a:1")
    return command_line


def shift(run):
    run("ingest", "shifted-lines/ds2", "--replace")


def said(run):
    with lacq.Workspace(run.path) as workspace:
        return {(*answer.subject, answer.value) for answer in workspace.store.answers() if not answer.withdrawn}


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def save(path, rows):
    write_rows(Path(path), [rows[0].keys(), *(row.values() for row in rows)])


def test_an_edit_to_an_old_table_follows_its_box(run):
    run("export", "-o", "old.csv", "--min-probability", 1)
    shift(run)
    run("export", "-o", "new.csv", "--min-probability", 1)
    save("old.csv", [row | {"answer": "no" if row["object_id"] == "a:1" else "yes"} for row in rows_of("old.csv")])
    assert "from before or after" in run.error("correct", shutil.copy("old.csv", "copy.csv"))
    assert "Left out 1 edits to boxes that an ingest has removed" in run("correct", "old.csv").stdout
    assert said(run) == {("a:0", "no")}
    save("new.csv", [row | {"answer": "yes"} for row in rows_of("new.csv")])
    run("correct", "new.csv")
    assert said(run) == {("a:0", "yes")}


def test_an_id_that_could_be_old_or_new_is_refused(run):
    teach(run, "bus", "b:0")
    run("export", "bus", "-o", "bus.csv", "--min-probability", 1)
    run("export", "truck", "-o", "truck.csv", "--min-probability", 1)
    shift(run)
    save("bus.csv", [*rows_of("bus.csv"), rows_of("bus.csv")[0] | {"object_id": "a:1"}])
    assert "either of two boxes" in run.error("correct", "bus.csv")
    save("list.csv", [{"object_id": "a:1", "class": "truck"}])
    assert "before an ingest changed the ids" in run.error("correct", "list.csv")
    assert not said(run)


def test_what_an_ingest_added_is_no_deletion_from_an_old_export(command_line):
    command_line("ingest", "shifted-lines/ds2")
    command_line("export", "--format", "yolo", "-o", "old")
    command_line("ingest", "shifted-lines/ds", "--replace")
    command_line("export", "--format", "yolo", "-o", "new")
    for folder in ("old", shutil.copytree("old", "copy")):
        assert command_line.json("correct", folder)["no"] == 0
    (labels,) = Path("new").rglob("a.txt")
    labels.write_text(labels.read_text().partition("\n")[2])
    command_line("correct", "new")
    assert said(command_line) == {("a:0", "no")}


def test_an_old_sheet_follows_its_boxes(run):
    def sheet(path):
        run("survey", "export", "--answered", "--budget", 0, "-o", path)
        return [row | {"answer": "no"} for row in rows_of(path)]

    run("correct", "truck", "--yes", "a:0,a:1")
    gone, moved = sheet("old.csv")
    shift(run)
    (present,) = sheet("new.csv")
    save("old.csv", [gone, moved])
    assert "has removed its box" in run.error("survey", "import", "old.csv")
    save("old.csv", [moved])
    run("survey", "import", "old.csv", "--by", "ana")
    assert said(run) == {("a:0", "yes"), ("a:0", "no")}
    save("new.csv", [present])
    assert run.json("survey", "import", "new.csv", "--by", "ana")["repeated"] == 1
    assert sheet("old.csv") == [present]
