"""YOLO in and out, as Ultralytics' own loader reads it."""

import shutil
from pathlib import Path

import pytest
import yaml
from PIL import Image

from tests.datasets.helpers import load, loaded_by_ultralytics, stored, teach, texts
from tests.kgstore.readers.samples import dump

pytestmark = pytest.mark.usefixtures("inputs")
POND = Path("project-prefix/pond-1")
TRAINING = ("export", "--format", "yolo", "--for-training", "-o", "out")


def names_in(folder, task="detect"):
    loaded = loaded_by_ultralytics(folder, task)
    return {(split, file): [box["name"] for box in boxes] for split in loaded for file, boxes in loaded[split].items()}


def predict(command_line, stem, *lines):
    Path("predict/labels").mkdir(parents=True, exist_ok=True)
    Path(f"predict/labels/{stem}.txt").write_text("\n".join(lines))
    command_line("ingest", "predict")
    shutil.rmtree("predict")
    return sorted(object_id for object_id, (_, name, _) in stored(command_line).items() if name is None)


def test_three_splits_come_back_with_their_numbers_lines_and_names(command_line):
    assert command_line.json("ingest", POND / "data.yaml")["images"] == 3
    command_line(*TRAINING)
    assert texts("out", "*.txt") == texts(POND, "*.txt")
    teach(command_line, "eel", *predict(command_line, "valid1", "0 0.8 0.8 0.1 0.2 0.9"))
    command_line(*TRAINING)
    assert yaml.safe_load(Path("out/data.yaml").read_text())["names"] == ["zander", "carp", "eel"]
    assert texts("out", "*.txt")["valid/labels/valid1.txt"][2:] == ["2 0.8 0.8 0.1 0.2"]
    assert names_in("out") == {
        ("train", "train1.jpg"): ["zander", "carp"],
        ("val", "valid1.jpg"): ["zander", "carp", "eel"],
        ("test", "test1.jpg"): ["zander", "carp"],
    }
    assert Path("out/train/labels.cache").exists()
    command_line(*TRAINING)
    assert command_line.json("ingest", "out")["added"]["objects"] == 0


def test_a_real_roboflow_download_comes_back(command_line, data):
    source = data / "exports" / "construction-safety-2"
    assert command_line.json("ingest", source / "data.yaml")["images"] == 24
    assert command_line.json(*TRAINING)["left_out"] == {}
    assert texts("out", "*.txt") == texts(source, "*.txt")
    written, given = (yaml.safe_load(Path(folder, "data.yaml").read_text()) for folder in ("out", source))
    assert written == given | {"train": "train/images", "val": "valid/images", "test": "test/images"}
    assert sorted(split for split, _ in names_in("out")) == ["test"] * 8 + ["train"] * 8 + ["val"] * 8


@pytest.mark.parametrize("path", ["split-as-list/ds/data.yaml", "split-as-list/ds"])
def test_a_split_may_be_a_list_of_files(command_line, path):
    report = command_line.json("ingest", path)
    assert (report["images"], report["notes"]) == (2, [])
    command_line("export", "--format", "coco", "-o", "out")
    assert [[image["file_name"] for image in load(f"out/{split}.json")["images"]] for split in ("train", "val")] == [
        ["train/a.jpg"],
        ["val/b.jpg"],
    ]


def test_splits_that_share_a_folder_are_written_as_lists(command_line):
    shutil.copytree("replace-one-file/photos", "replace-one-file/all/images")
    for split, stems in {"train": "ac", "val": "b"}.items():
        Path(f"replace-one-file/all/{split}.txt").write_text("".join(f"./images/{stem}.jpg\n" for stem in stems))
    layout = {"train": "train.txt", "val": "val.txt", "names": {0: "car", 1: "bus"}}
    command_line("ingest", dump(Path("replace-one-file/all/data.yaml"), layout))
    command_line(*TRAINING)
    assert set(names_in("out")) == {("train", "a.jpg"), ("train", "c.jpg"), ("val", "b.jpg")}


def test_splits_are_kept_across_formats(command_line, tmp_path):
    command_line("ingest", POND)
    for format, to in (("coco", "a.json"), ("gqa", "b.json"), ("coco", "c"), ("voc", "d")):
        command_line("export", "--format", format, "-o", to)
        command_line.path = tmp_path / f"from-{to}"
        command_line("ingest", to, "--images", POND, "--known", "all")
    command_line(*TRAINING)
    assert {str(path.parent) for path in Path("out").rglob("*.jpg") if path.stem[:3] == path.parent.name[:3]} == {
        f"out/images/{split}" for split in ("train", "val", "test")
    }


def test_boxes_drawn_before_the_turn_are_written_as_ultralytics_reads_the_file(command_line):
    content, exif = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "lamp"}]}, Image.Exif()
    Path("photos").mkdir()
    for orientation in (1, 5, 6, 7, 8):
        photograph, exif[0x0112] = Image.new("RGB", (300, 200)), orientation
        photograph.paste("white", (30, 20, 130, 70))
        photograph.save(f"photos/{orientation}.jpg", exif=exif)
        content["images"].append({"id": orientation, "file_name": f"{orientation}.jpg", "width": 300, "height": 200})
        content["annotations"].append(
            {"id": orientation, "image_id": orientation, "category_id": 1, "bbox": [30, 20, 100, 50]}
        )
    command_line("ingest", dump(Path("lamps.json"), content), "--images", "photos")
    command_line(*TRAINING)
    boxes = [box for images in loaded_by_ultralytics("out").values() for (box,) in images.values()]
    assert [box["brightness"] > 230 for box in boxes] == [True] * 5
    (line,) = next(lines for name, lines in texts("out", "*.txt").items() if name.endswith("6.txt"))
    assert predict(command_line, "6", f"{line} 0.9") == []  # it is the stored box again


def test_training_needs_the_photographs(command_line):
    command_line("ingest", POND)
    (POND / "test/images").rename("moved")
    assert "1 of the 3 images are missing or have moved, such as 'test/images/test1.jpg'" in command_line.error(
        *TRAINING
    )
    assert not Path("out").exists()
    assert command_line.json(*TRAINING, "--skip-missing")["left_out"] == {"images whose photograph is missing": 1}
    assert not Path("out/test").exists()
    command_line("ingest", "--images", "moved")
    command_line(*TRAINING)
    assert Path("out/test/images/test1.jpg").samefile("moved/test1.jpg")


@pytest.mark.parametrize(
    ("task", "settings", "line"),
    [
        ("segment", "", "0 0.1 0.1 0.4 0.1 0.3 0.3"),
        ("pose", "kpt_shape: [2, 3]\nflip_idx: [1, 0]\n", "0 0.5 0.5 0.2 0.4 0.45 0.4 2 0.55 0.4 1"),
    ],
)
def test_polygons_and_keypoints_are_kept_and_new_lines_fit_them(command_line, task, settings, line):
    for path in POND.rglob("*.txt"):
        path.write_text(f"{line}\n")
    (POND / "data.yaml").write_text((POND / "data.yaml").read_text() + "\n" + settings)
    command_line("ingest", POND)
    teach(command_line, "eel", *predict(command_line, "train1", "0 0.8 0.8 0.1 0.2 0.9"))
    command_line(*TRAINING)
    assert texts("out", "*.txt")["train/labels/train1.txt"][0] == line
    assert names_in("out", task)["train", "train1.jpg"] == ["zander", "eel"]


def test_keypoints_that_could_be_a_polygon_need_their_shape(command_line):
    assert "a.txt: line 1: data.yaml must say" in command_line.error("ingest", "pose-lines/ds")
    Path("pose-lines/ds/data.yaml").write_text("kpt_shape: [3, 2]\n")
    command_line("ingest", "pose-lines/ds")
    assert list(stored(command_line).values()) == [("a", "person", (400, 300, 200, 400))]


def test_a_zip_keeps_its_splits_and_says_that_its_photographs_need_unpacking(command_line):
    archive = shutil.make_archive("download", "zip", POND.parent)
    assert "To use the 3 photographs, unpack them" in command_line("ingest", archive).stdout
    command_line("ingest", "--images", POND)
    command_line(*TRAINING)
    assert texts("out", "*.txt") == texts(POND, "*.txt")


@pytest.mark.parametrize("part", ["valid", "valid/labels", "valid/labels/valid1.txt"])
def test_a_part_of_a_dataset_has_its_names(command_line, part):
    command_line("ingest", POND / part)
    assert sorted(name for _, name, _ in stored(command_line).values()) == ["carp", "zander"]
