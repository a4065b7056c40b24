"""What `--for-training` says of its labels, and what becomes of an annotation that a person rejects."""

import csv
import json
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.datasets.helpers import load, teach, texts
from tests.kgstore.readers import samples
from tests.kgstore.readers.samples import STREET, dump

pytestmark = pytest.mark.usefixtures("inputs")
POND = "project-prefix/pond-1"


@pytest.fixture
def split_command_line(demo_files, command_line, inputs):
    """Three splits, in which only some cars and half of the other objects have names."""
    scenes = list(load(demo_files.scenes).items())
    for number, (_, scene) in enumerate(scenes):
        for thing in scene["objects"].values():
            thing["name"] = None if number % 2 else thing["name"]
    for at, split in enumerate(("train", "val", "test")):
        dump(Path(f"scenes/{split}_sceneGraphs.json"), dict(scenes[at::3]))
    command_line("ingest", "scenes", "--features", demo_files.features)
    teach(command_line, "car")
    return command_line, {image_id: ("train", "val", "test")[at % 3] for at, (image_id, _) in enumerate(scenes)}


def test_it_counts_unreviewed_guesses_and_missed_members_and_can_skip_doubt(split_command_line):
    command_line, split_of = split_command_line
    rows = csv.DictReader(command_line("export", "--min-probability", 0).stdout.splitlines())
    pool = [(row["image_id"], float(row["probability"])) for row in rows if row["source"] == "model"]
    threshold = sorted(probability for _, probability in pool if probability > 0.5)[3]
    export = "export", "--format", "coco", "--for-training", "--min-probability", threshold, "-o", "out"
    report, guesses = command_line.json(*export), Counter(split_of[image] for image, p in pool if p >= threshold)
    assert report["unreviewed"] == {"val": guesses["val"], "test": guesses["test"]}
    assert min(report["unreviewed"].values()) > 0
    assert report["probably_unlabelled"]["car"] == pytest.approx(sum(p for _, p in pool if p < threshold), abs=0.06)
    said = command_line(*export).stderr
    assert f"unreviewed guesses: {guesses['val']} in val, {guesses['test']} in test" in said
    assert "probably still unlabelled: about " in said
    doubtful = {image for image, p in pool if (1 - p if p >= threshold else p) > 0.2}
    skipping = command_line.json(*export, "--skip-doubtful")
    assert skipping["left_out"]["images whose labels are in doubt"] == len(doubtful) > 0
    assert skipping["probably_unlabelled"]["car"] < report["probably_unlabelled"]["car"]
    written = {image["lacq_id"]: path.stem for path in Path("out").glob("*.json") for image in load(path)["images"]}
    assert written == {image: split for image, split in split_of.items() if image not in doubtful}
    assert "go with --for-training" in command_line.error("export", "--skip-doubtful")


@pytest.mark.parametrize("is_taught", [False, True])
def test_a_rejected_annotation_is_marked_in_every_format_and_not_trained_on(command_line, is_taught):
    command_line("ingest", POND)
    if is_taught:
        teach(command_line, "carp")
    command_line("correct", "carp", "--no", "train1:1")
    assert "train1:1,train1,carp,0,answer" in command_line("export").stdout.splitlines()
    assert command_line("export", "--min-probability", 0).stdout.count("train1:1,") == 1
    assert '"object_id":"train1:1"' in command_line("export", "--format", "jsonl").stdout
    scene = json.loads(command_line("export", "--format", "gqa").stdout)["train1"]
    assert (scene["objects"]["train1:1"]["name"], scene["objects"]["train1:1"]["lacq"]) == ("carp", {"rejected": True})
    annotations = json.loads(command_line("export", "--format", "coco").stdout)["annotations"]
    assert [a["lacq_id"] for a in annotations if a.get("lacq", {}).get("rejected")] == ["train1:1"]
    for format in ("yolo", "voc"):
        command_line("export", "--format", format, "-o", format)
    assert texts("yolo", "*.txt") == texts(POND, "*.txt")
    assert (
        load("yolo/rejected.jsonl").items() >= {"file": "train/labels/train1.txt", "line": "1 0.2 0.2 0.1 0.1"}.items()
    )
    assert [
        each.findtext("lacq/rejected") for each in ElementTree.parse("voc/Annotations/train1.xml").iter("object")
    ] == [None, "1"]
    for format in ("yolo", "voc", "coco"):
        report = command_line.json("export", "--format", format, "--for-training", "-o", f"{format}/")
        assert report["left_out"] == {'annotations about which a person answered "no"': 1}
    assert texts("yolo", "*.txt")["train/labels/train1.txt"] == ["0 0.5 0.5 0.2 0.2"]
    assert (
        len(load("coco/train.json")["annotations"])
        == Path("voc/Annotations/train1.xml").read_text().count("<object>")
        == 1
    )


def test_a_rejected_coco_annotation_keeps_every_field(command_line):
    command_line("ingest", "crowd-and-masks")
    command_line("correct", "car", "--no", "2,")
    crowd, car = load("crowd-and-masks/instances.json")["annotations"]
    for options, expected in (([], [crowd, car | {"lacq": {"rejected": True}}]), (["--for-training"], [crowd])):
        assert json.loads(command_line("export", "--format", "coco", *options).stdout)["annotations"] == expected


@pytest.mark.parametrize("is_plain", [False, True])
def test_gqa_keeps_the_keys_that_lacq_does_not_read(command_line, is_plain):
    content = json.loads(json.dumps(samples.gqa_content(STREET)))
    content["1"] |= {"weather": "clear", "location": "outdoors"}
    if not is_plain:
        content["2"]["camera"] = {"iso": 100}
        content["2"]["objects"]["21"]["synsets"] = ["man.n.01"]
    command_line("ingest", dump(Path("scenes.json"), content))
    assert json.loads(command_line("export", "--format", "gqa").stdout) == content


def test_a_tables_split_column_is_kept(command_line):
    rows = [["object_id", "image_id", "split"], [1, "a", "Train"], [2, "a", ""], [3, "b", "valid"], [4, "c", "spare"]]
    assert "not read: spare" in command_line("ingest", samples.write_rows(Path("objects.csv"), rows)).stdout
    images = json.loads(command_line("export", "--format", "coco").stdout)["images"]
    assert [image.get("lacq_split") for image in images] == ["train", "val", None]
