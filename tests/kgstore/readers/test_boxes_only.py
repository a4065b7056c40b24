"""COCO, a detector's results and YOLO."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from kgstore.errors import InputError
from kgstore.readers import read_dataset
from kgstore.scenes import Counts
from tests.kgstore.readers import samples
from tests.kgstore.readers.samples import STREET, dump


def values(dataset, *names):
    return [tuple(row.values()) for row in dataset.scenes.objects.select(names).to_pylist()]


def result(image, box):
    return {"image_id": image, "category_id": 1, "bbox": box, "score": 0.9}


def test_a_guess_of_lacqs_and_no_other_tools_comes_back_unnamed(tmp_path):
    content = samples.coco_content(STREET)
    content["categories"].append({"id": 9, "name": "(unnamed)", "lacq_unnamed": True})
    content["images"][0]["lacq_id"] = "first"
    extras = [
        {"source": "user", "lacq_id": "a", "attributes": ["red"], "relations": [{"name": "on", "object": "12"}]},
        {"source": "model", "score": 0.8, "lacq_id": "12"},
        {"category_id": 9},
        {
            "source": "model",
            "score": 0.9,
            "attributes": {"occluded": True, "truncated": False, "colour": "red", "rotation": 0.0},
        },
    ]
    for annotation, extra in zip(content["annotations"], extras, strict=True):
        annotation.update(extra)
    dataset = read_dataset(dump(tmp_path / "a.json", content))
    assert values(dataset, "id", "image_id", "name", "attributes") == [
        ("a", "first", "car", ["red"]),
        ("12", "first", None, []),
        ("21", "2", None, []),
        ("22", "2", "café", ["occluded", "colour=red"]),
    ]
    assert (len(dataset.scenes.edges), dataset.known) == (1, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"category_id": 77}, "annotation 12: category 77"), ({"bbox": [1, 2, 3]}, "annotation 12: bbox has 3")],
)
def test_coco_faults_name_the_annotation(change, message, tmp_path):
    content = samples.coco_content(STREET)
    content["annotations"][1].update(change)
    with pytest.raises(InputError, match=message):
        read_dataset(dump(tmp_path / "a.json", content))


def test_coco_splits_that_number_from_the_start_are_kept_apart(tmp_path):
    for split in ("train", "valid"):
        content = samples.coco_content(STREET)
        content["images"][0]["file_name"] = f"{split}.jpg"
        dump(tmp_path / split / "_annotations.coco.json", content)
    assert read_dataset(tmp_path).scenes.counts == Counts(4, 8, 0)


def test_proposals_are_unnamed_and_leave_out_what_is_already_there(tmp_path):
    samples.coco(tmp_path, STREET)
    stored = read_dataset(tmp_path).scenes
    found = [
        result(1, [2, 5, 30, 20]),
        result("1.png", [40, 30, 9, 9]),
        result(1, [40, 30, 9, 9]),
        result(3, [2, 5, 3, 2]),
    ]
    file = dump(tmp_path / "results.json", found)
    later, together = read_dataset(file, stored=stored), read_dataset(tmp_path)
    assert values(later, "image_id", "name", "x") == [("1", None, 40), ("3", None, 2)]
    assert values(later, "id") == values(together, "id")[4:]
    assert later.left_out == together.left_out
    assert later.left_out == {"proposals that repeat another's box": 1, "proposals that duplicate a named box": 1}


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(1, 3), samples.boxes), min_size=1, max_size=8), st.randoms())
def test_a_proposals_id_does_not_depend_on_its_file_or_place(found, random):
    with tempfile.TemporaryDirectory() as folder:
        first, second = (
            values(read_dataset(dump(Path(folder) / name, [result(*entry) for entry in entries])), "id", *"xywh")
            for name, entries in (("a.json", found), ("b.json", random.sample(found, len(found))))
        )
    assert sorted(first) == sorted(second)
    assert len(first) == len(set(found))


def test_yolo_confidences_polygons_and_background_images(tmp_path):
    file = samples.yolo(tmp_path, STREET)
    file.write_text("1 0.5 0.5 0.5 0.5\n\n1.0\t0 0 0.5 0 0.25 0.5\n1 0.5 0.5 0.25 0.25 0.9\n")
    (tmp_path / "labels" / "2.txt").write_text("")
    Image.new("L", (8, 8)).save(tmp_path / "images" / "3.jpg")
    dataset = read_dataset(tmp_path)
    assert values(dataset, "name", *"xywh") == [("car", 16, 12, 32, 24), ("car", 0, 0, 32, 24), (None, 24, 18, 16, 12)]
    assert dataset.scenes.images["file"].to_pylist() == ["1.png", "2.png", "3.jpg"]
    assert dataset.photographs == tmp_path / "images"


def test_yolo_sizes_follow_exif_and_may_come_from_another_folder(tmp_path):
    samples.yolo(tmp_path / "set", STREET[:1])
    shutil.rmtree(tmp_path / "set" / "images")
    assert "1000 pixels square" in read_dataset(tmp_path / "set").notes[0]
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "photos").mkdir()
    Image.new("L", (48, 64)).save(tmp_path / "photos" / "1.JPG", exif=exif)
    assert values(read_dataset(tmp_path / "set", images=tmp_path / "photos"), *"xywh")[0] == (2, 4, 30, 20)


def test_yolo_splits_may_share_file_names_and_list_classes_as_text(tmp_path):
    for split in ("train", "val"):
        samples.yolo(tmp_path / split, STREET[:1])
        (tmp_path / split / "data.yaml").unlink()
    (tmp_path / "classes.txt").write_text("auto\nrim\n")
    dump(tmp_path / "predictions.json", [result(1, [1, 2, 3, 4])])
    assert values(read_dataset(tmp_path), "id", "name", "w")[1:3] == [("train:1:1", "rim", 6), ("val:1:0", "auto", 30)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 0.5 0.5", "line 2: a line needs"),
        ("car 0.5 0.5 0.1 0.1", "line 2: a line must hold only numbers"),
        ("0 320 240 50 50", "line 2: coordinates are fractions"),
        ("0.5 0.5 0.5 0.1 0.1", "line 2: a class is a whole number"),
        ("9 0.5 0.5 0.1 0.1", "class 9 is not among the 4 names"),
    ],
)
def test_yolo_faults_name_the_file_and_line(line, message, tmp_path):
    samples.yolo(tmp_path, STREET)
    (tmp_path / "labels" / "2.txt").write_text(f"\n{line}\n")
    with pytest.raises(InputError, match=rf"2\.txt: {message}"):
        read_dataset(tmp_path)
