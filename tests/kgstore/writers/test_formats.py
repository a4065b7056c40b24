import csv
import json
from collections import Counter
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from kgstore.errors import InputError
from kgstore.readers import read_dataset
from tests.kgstore.strategies import rows_of, scenes_of
from tests.kgstore.writers.labellings import labelled_scenes, labelling_of, written

PHOTOGRAPH = Path(__file__).parents[2] / "inputs" / "stem-or-id" / "photos" / "0.jpg"
BOX = {"x": 10.0, "y": 20.0, "w": 30.0, "h": 40.0}
STREET = scenes_of(
    [
        {"id": "5", "image_id": "12", "name": "van", **BOX},
        {"id": "guessed", "image_id": "12", **BOX, "x": 80.0},
        {"id": "denied", "image_id": "12", **BOX, "y": 60.0},
        {"id": "boxless", "image_id": "other", "name": "van"},
    ]
)
CARS = {"car": {("5",): (0.75, "model"), ("guessed",): (0.625, "model"), ("denied",): (0.0, "answer")}}


@contextmanager
def exported(format, *labelled, **options):
    """Blocks are made tiny, so that their seams are tested too."""
    with TemporaryDirectory() as folder, patch("kgstore.writers.blocks.ROWS_PER_BLOCK", 4):
        yield written(format, labelling_of(*labelled, **options), Path(folder))


def class_rows(scenes, classes):
    image_of = {row["id"]: row["image_id"] for row in scenes.objects.to_pylist()}
    return [(id, image_of[id], name, *aggregate) for name in classes for (id,), aggregate in classes[name].items()]


def relation_rows(relations):
    return [(a, name, b, *aggregate) for name in relations for (a, b), aggregate in relations[name].items()]


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


@given(labelled_scenes(), st.booleans())
def test_csv_holds_every_label_and_no_formula(labelled, of_relations):
    scenes, classes, relations = labelled
    with exported("csv", scenes, {} if of_relations else classes, relations) as path:
        header, *rows = csv_rows(path)
    start = ["subject_id", "relation", "object_id"] if of_relations else ["object_id", "image_id", "class"]
    assert header == [*start, "probability", "source"]
    expected = relation_rows(relations) if of_relations else class_rows(scenes, classes)

    def unguarded(row):
        return (*(text.removeprefix("'") for text in row[:3]), float(row[3]), row[4])

    assert Counter(map(unguarded, rows)) == Counter(map(unguarded, expected))
    for cell in (cell for row in rows for cell in row):
        assert not cell.lstrip(" ").startswith(("=", "+", "-", "@")) or cell[1:].replace(".", "", 1).isdigit()


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+A1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"])
def test_csv_guards_what_a_spreadsheet_would_run(text):
    with exported("csv", scenes_of([(text, "-12")]), {text: {(text,): (1.0, "example")}}) as path:
        assert csv_rows(path)[1] == [f"'{text}", "-12", f"'{text}", "1", "example"]


@given(labelled_scenes())
def test_json_lines_hold_every_label_exactly(labelled):
    scenes, classes, relations = labelled
    with exported("jsonl", *labelled) as path:
        rows = [tuple(json.loads(line).values()) for line in path.read_bytes().splitlines()]
    assert Counter(rows) == Counter(class_rows(scenes, classes) + relation_rows(relations))


@pytest.mark.parametrize("format", ["gqa", "coco"])
@given(labelled=labelled_scenes())
def test_scenes_read_back_the_same_and_carry_every_label(format, labelled):
    scenes, classes, relations = labelled
    with exported(format, *labelled) as path:
        assert rows_of(read_dataset(path).scenes) == rows_of(scenes)
        document = json.loads(path.read_bytes())
    if format == "gqa":
        objects = {id: found for scene in document.values() for id, found in scene["objects"].items()}
    else:
        objects = {annotation["lacq_id"]: annotation for annotation in document["annotations"]}
    said = [(id, *label.values()) for id, o in objects.items() for part in o.get("lacq", {}).values() for label in part]
    expected = [(id, *rest) for id, _, *rest in class_rows(scenes, classes)] + relation_rows(relations)
    assert Counter(said) == Counter(expected)


@given(labelled_scenes(), st.booleans())
def test_coco_loads_in_pycocotools_with_sound_numbers(labelled, for_training):
    with exported("coco", *labelled, for_training=for_training) as path:
        coco = COCO(path)
    assert len(coco.imgs) == len(labelled[0].images)
    assert len(coco.anns) == len(coco.dataset["annotations"])
    assert all(a["image_id"] in coco.imgs and a["category_id"] in coco.cats for a in coco.anns.values())


def coco_boxes(path):
    coco = COCO(path)
    return [
        (a["id"], a["image_id"], coco.cats[a["category_id"]]["name"], a.get("score"), a.get("source"))
        for a in coco.anns.values()
    ]


def test_coco_keeps_the_users_numbers_and_names():
    with exported("coco", STREET, CARS) as path:
        assert coco_boxes(path) == [
            (5, 12, "van", None, "user"),
            (6, 12, "(unnamed)", None, None),
            (7, 12, "car", 0.625, "model"),
            (8, 13, "van", None, "user"),
        ]


def test_coco_for_training_has_only_boxes_with_a_class():
    with exported("coco", STREET, CARS, for_training=True) as path:
        assert [box[2:] for box in coco_boxes(path)] == [
            ("van", None, "user"),
            ("car", 0.75, "model"),
            ("car", 0.625, "model"),
        ]
        assert [image["file_name"] for image in COCO(path).imgs.values()] == ["12.jpg", "other.jpg"]


def test_yolo_marks_guesses_and_cuts_boxes_at_the_edge(tmp_path):
    labelling = labelling_of(STREET, CARS)
    folder = written("yolo", labelling, tmp_path)
    assert yaml.safe_load((folder / "data.yaml").read_bytes())["names"] == {0: "van", 1: "car"}
    lines = (folder / "labels/12.txt").read_text().splitlines()
    assert lines == ["0 0.25 0.4 0.3 0.4", "1 0.25 0.4 0.3 0.4 0.75", "1 0.9 0.4 0.2 0.4 0.625"]
    assert (folder / "labels/other.txt").read_text() == ""
    assert +labelling.left_out == {
        "objects with neither a name nor a label": 1,
        "objects with no box inside an image of known size": 1,
        "overhangs of boxes, which are cut at the image's edge": 1,
    }


def test_yolo_for_training_has_five_columns_and_links_the_photographs(tmp_path):
    photograph = tmp_path / "a.png"
    photograph.write_bytes(b"pixels")
    find = lambda image_id, file: photograph  # noqa: E731
    folder = written("yolo", labelling_of(STREET, CARS, photograph=find, for_training=True), tmp_path)
    assert [len(line.split()) for line in next(folder.glob("labels/*/12.txt")).read_text().splitlines()] == [5, 5, 5]
    assert {path.name: path.read_bytes() for path in folder.glob("images/*/*")} == dict.fromkeys(
        ["12.png", "other.png"], b"pixels"
    )


def split_of(count, folder):
    """The stems on each side, found as a trainer finds them."""
    folder.mkdir()
    Image.new("L", (100, 100)).save(photograph := folder / "a.png")
    scenes = scenes_of([{"id": str(n), "image_id": str(n), "name": "van", **BOX} for n in range(count)])
    find = lambda image_id, file: photograph  # noqa: E731
    root = written("yolo", labelling_of(scenes, {}, photograph=find, for_training=True), folder)
    about = yaml.safe_load((root / "data.yaml").read_bytes())
    sides = [{path.stem for path in (root / about[side]).iterdir()} for side in ("train", "val")]
    for side, stems in zip(("train", "val"), sides, strict=True):
        assert stems <= {path.stem for path in (root / about[side].replace("images", "labels")).iterdir()}
    for _ in range(2):
        back = read_dataset(root / "data.yaml").scenes
        assert sorted(back.objects["image_id"].to_pylist()) == sorted(map(str, range(count)))
        (root / "sources.json").unlink(missing_ok=True)
    return sides


def test_yolo_for_training_holds_out_a_tenth_that_stays_as_the_data_grows(tmp_path):
    (train, val), (later_train, later_val) = (split_of(count, tmp_path / str(count)) for count in (100, 500))
    assert train <= later_train
    assert val <= later_val
    assert not later_train & later_val
    assert len(later_train | later_val) == 500
    assert 30 <= len(later_val) <= 70


@pytest.mark.parametrize("count", [1, 2])
def test_neither_side_of_the_split_is_empty(tmp_path, count):
    assert list(map(len, split_of(count, tmp_path / "out"))) == [1, 1]


@pytest.mark.parametrize(("format", "for_training"), [*product(("yolo", "voc"), (False, True)), ("coco", True)])
@given(labelled=labelled_scenes(always_placed=True))
def test_names_read_back_and_guesses_never_become_names(format, for_training, labelled):
    scenes = labelled[0]
    if format == "voc":  # XML holds no control character, and its readers trim blank space
        words = [*scenes.objects["name"].drop_null().to_pylist(), *scenes.objects["id"].to_pylist(), *labelled[1]]
        assume(all(word.isprintable() and word == word.strip() for word in words))
    with exported(format, *labelled, for_training=for_training, photograph=lambda *image: PHOTOGRAPH) as path:
        back = read_dataset(path).scenes
        assert [entry.name for entry in path.parent.glob("[!.]*")] == [path.name]
    assert len(back.images) == len(scenes.images)
    assert Counter(back.objects["name"].drop_null().to_pylist()) == Counter(
        scenes.objects["name"].drop_null().to_pylist()
    )


def test_yolo_refuses_data_that_it_cannot_place(tmp_path):
    scenes = scenes_of([{"id": "1", "image_id": "a", "name": "van", **BOX}], size=(None, None))
    with pytest.raises(InputError, match="known width and height"):
        written("yolo", labelling_of(scenes, {}), tmp_path)
    assert not list(tmp_path.iterdir())
