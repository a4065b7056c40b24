"""An image is its photograph, and an object is its box."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lacq
from lacq.workspace.features import load_features
from tests.datasets.helpers import load, stored, teach, texts
from tests.kgstore.readers.samples import dump, write_rows
from tests.workspace_fixtures import CommandLine

pytestmark = pytest.mark.usefixtures("inputs")


def certain(command_line, name):
    """The names and boxes of the objects that a person put in a class."""
    rows = csv.DictReader(command_line("export", name, "--min-probability", 1).stdout.splitlines())
    objects = stored(command_line)
    return sorted(objects[row["object_id"]][1:] for row in rows if row["source"] != "model")


@pytest.mark.parametrize("order", [1, -1])
def test_a_label_file_goes_to_the_photograph_of_its_name_in_either_order(command_line, order):
    for path in ["stem-or-id/instances.json", "stem-or-id/predict"][::order]:
        report = command_line.json("ingest", path)
    assert report["total"]["images"] == 3
    assert sorted(stored(command_line).values()) == [
        ("0.jpg", "person", (1, 2, 30, 40)),
        ("1.jpg", None, (240, 320, 120, 160)),
        ("2.jpg", None, (204.8, 146.2, 102.4, 73.1)),
    ]
    assert command_line.json("ingest", "stem-or-id/predict")["added"]["objects"] == 0


def test_a_name_that_is_only_another_images_id_is_a_new_image(command_line):
    command_line("ingest", "stem-or-id/instances.json")
    Path("stem-or-id/predict/labels/2.txt").rename("stem-or-id/predict/labels/3.txt")
    assert command_line.json("ingest", "stem-or-id/predict")["added"]["images"] == 1


def test_an_ambiguous_label_file_is_refused_until_its_folder_tells(command_line):
    command_line("ingest", "same-stem/i.json")
    error = command_line.error("ingest", "same-stem/p")
    assert "0001.txt could be cam1/0001.jpg (image '1') or cam2/0001.jpg" in error
    Path("same-stem/p/labels/cam2").mkdir()
    Path("same-stem/p/labels/0001.txt").rename("same-stem/p/labels/cam2/0001.txt")
    command_line("ingest", "same-stem/p")
    assert [file for file, name, _ in stored(command_line).values() if name is None] == ["cam2/0001.jpg"]
    command_line("export", "--format", "yolo", "-o", "out")
    assert len(texts("out", "*.txt")) == 2


def test_another_dataset_with_the_same_file_names_is_kept_apart(command_line):
    for folder, colour in (("one", "red"), ("two", "blue")):
        shutil.copytree("replace-one-file/fixed", folder)
        Path(folder, "images").mkdir()
        Image.new("RGB", (64, 48), colour).save(f"{folder}/images/a.jpg")
    assert [command_line.json("ingest", each)["added"]["images"] for each in ("one", "two") * 2] == [1, 1, 0, 0]
    found = {row["image_id"]: Path(row["photograph"]).parts[-3] for row in command_line.json("objects")["objects"]}
    assert found == {"a": "one", "two:a": "two"}


def test_a_label_file_never_takes_another_splits_photograph(command_line):
    shutil.copy("split-as-list/ds/labels/train/a.txt", "split-as-list/ds/labels/train/b.txt")
    command_line("ingest", "split-as-list/ds")
    assert {key: row[0] for key, row in stored(command_line).items()} == {
        "a:0": "train/a.jpg",
        "train:b:0": "train:b",
        "val:b:0": "val/b.jpg",
    }


@pytest.mark.parametrize("fix", ["fixed", "fixed/labels", "fixed/labels/a.txt"])
def test_one_corrected_file_changes_only_its_image(command_line, fix):
    photographs = "--images", "replace-one-file/photos"
    command_line("ingest", "replace-one-file/all", *photographs)
    before = stored(command_line)
    report = command_line.json("ingest", f"replace-one-file/{fix}", *photographs, "--replace")
    assert (report["images"], report["replaced"]["objects"], report["removed"]["objects"]) == (1, 1, 0)
    assert [key for key, row in stored(command_line).items() if row != before.pop(key)] == ["a:0"]
    assert not before
    command_line("export", "--format", "yolo", "-o", "out")
    expected = texts("replace-one-file/all", "?.txt") | texts("replace-one-file/fixed", "?.txt")
    assert texts("out", "*.txt") == expected


def test_examples_answers_and_features_follow_their_box(command_line, store_location):
    with lacq.Workspace(command_line.path) as workspace:
        lacq.init(workspace, store_location)
    np.savez("f.npz", ids=["a:0", "a:1", "a:2", "b:0", "b:1"], features=np.eye(5))
    command_line("ingest", "shifted-lines/ds", "--features", "f.npz")
    teach(command_line, "truck", "a:0", "a:1")
    command_line("correct", "truck", "--no", "a:2")
    said = command_line("ingest", "shifted-lines/ds2", "--replace").stdout
    assert "follow their box to another id: 2." in said
    assert "lapse, since their box is gone: a:0 (truck)." in said
    assert certain(command_line, "truck") == [("vehicle", (300, 400, 400, 200))]
    with lacq.Workspace(command_line.path) as workspace:
        assert [answer.subject for answer in workspace.store.answers() if not answer.withdrawn] == [("a:1",)]
        features = load_features(workspace)
        assert dict(zip(features.ids.to_pylist(), features.vectors.argmax(axis=1), strict=True)) == {
            "a:0": 1,
            "a:1": 2,
            "b:0": 3,
            "b:1": 4,
        }


def test_an_answer_lapses_when_its_id_goes_to_another_box(command_line):
    rows = [["object_id", "image_id", "name", *"xywh"], [1, "a", "car", 0, 0, 10, 10], [2, "a", "car", 50, 0, 10, 10]]
    command_line("ingest", write_rows(Path("objects.csv"), [*rows, [3, "a", "car", 80, 0, 10, 10]]))
    teach(command_line, "van", "1")
    command_line("correct", "van", "--yes", "2")
    rows[1][3], rows[2][4] = 1, 70
    assert (
        "lapse, since their box is gone: 2 (van)"
        in command_line("ingest", write_rows(Path("objects.csv"), rows), "--replace").stdout
    )
    assert certain(command_line, "van") == [("car", (1, 0, 10, 10))]


def test_a_coco_file_that_a_tool_has_renumbered_replaces_itself(command_line):
    content = load("parent-category/instances.json")
    command_line("ingest", "parent-category")
    teach(command_line, "carp", "1")
    content["annotations"] = [content["annotations"][1] | {"id": 0}]
    command_line("ingest", dump(Path("parent-category/instances.json"), content), "--replace")
    assert list(stored(command_line)) == ["0"]
    assert certain(command_line, "carp") == [("fish", (20, 1, 5, 5))]


def test_the_same_dataset_in_another_format_adds_nothing_and_loses_no_mask(command_line):
    command_line("ingest", "crowd-and-masks")
    for format in ("yolo", "voc"):
        command_line("export", "--format", format, "-o", format)
        assert command_line.json("ingest", format, "--replace")["total"] == {"images": 1, "objects": 1, "relations": 0}
    command_line("export", "--format", "coco", "-o", "out.json")
    assert load("out.json") == load("crowd-and-masks/instances.json")


def test_detections_first_gives_the_same_as_annotations_first(command_line, tmp_path):
    other = CommandLine(tmp_path / "other")
    for path in ("instances.json", "det.json"):
        other("ingest", f"detections-first/{path}")
    command_line("ingest", "detections-first/det.json")
    teach(command_line, "van", *stored(command_line))
    assert "1 stored proposals duplicate" in command_line("ingest", "detections-first/instances.json").stdout
    assert stored(command_line) == stored(other) == {"2": ("a.jpg", "car", (100, 200, 30, 40))}
    assert certain(command_line, "van") == [("car", (100, 200, 30, 40))]


def test_a_detectors_vests_stay_beside_the_people_who_wear_them(command_line, data):
    with (data / "photo-sets" / "construction" / "objects.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    people = [rows[0].keys(), *(row.values() for row in rows if row["name"] == "person")]
    vests = [
        {"image_id": row["image_id"], "bbox": [float(row[k]) for k in "xywh"]} for row in rows if row["name"] == "vest"
    ]
    command_line("ingest", write_rows(Path("objects.csv"), people))
    assert command_line.json("ingest", dump(Path("vests.json"), vests))["added"]["objects"] == len(vests) > 500


@pytest.mark.parametrize(("name", "format"), [("construction-safety-2", "voc"), ("voc2007", "yolo")])
def test_a_real_dataset_comes_back_through_another_format(command_line, data, name, format):
    command_line("ingest", data / "exports" / name)
    before = stored(command_line)
    for options in ([], ["--for-training"]):
        command_line("export", "--format", format, "-o", "out", *options)
        command_line("ingest", "out")
        assert stored(command_line) == before
