"""A COCO export is the user's dataset plus the new labels."""

import shutil
from pathlib import Path

import pytest
from PIL import Image
from pycocotools.coco import COCO

import lacq
from kgstore.readers.photo_paths import PhotoFinder
from tests.datasets.helpers import load, stored, teach, texts
from tests.kgstore.readers.samples import dump

pytestmark = pytest.mark.usefixtures("inputs")
MASKS = "crowd-and-masks/instances.json"


def detect(command_line, image_id, *boxes):
    command_line("ingest", dump(Path("found.json"), [{"image_id": image_id, "bbox": box} for box in boxes]))


@pytest.mark.parametrize("options", [[], ["--for-training"]])
@pytest.mark.parametrize("name", ["crowd-and-masks", "parent-category"])
def test_every_field_comes_back_unchanged(command_line, name, options):
    content = load(f"{name}/instances.json") | {"licenses": [{"id": 1}], "mine": {"a": [1.5, None]}}
    content["images"][0] |= {"license": 1, "camera": "é"}
    content["annotations"][1] |= {"keypoints": [1, 2, 2], "score": 0.7, "source": "model", "notes": None}
    command_line("ingest", dump(Path("mine.json"), content))
    command_line("export", "--format", "coco", "-o", "out.json", *options)
    assert load("out.json") == content


def test_new_categories_and_annotations_follow_the_highest_ids(command_line):
    command_line("ingest", MASKS)
    detect(command_line, 1, [400, 10, 50, 20], [500, 300, 9, 90])
    teach(command_line, "van", "1:4000_100_500_200")
    command_line("export", "--format", "coco", "-o", "out.json", "--min-probability", 1)
    source, coco = load(MASKS), COCO("out.json")
    assert coco.dataset["annotations"][:2] == source["annotations"]
    assert coco.dataset["categories"][:4] == [*source["categories"], {"id": 4, "name": "van"}]
    assert [(a["id"], a["category_id"], a.get("source")) for a in coco.anns.values()][2:] == [
        (3, 4, "example"),
        (4, 5, None),
    ]
    assert coco.annToMask(coco.anns[1]).sum() == 5000
    assert command_line.json("ingest", "out.json")["added"] == {"images": 0, "objects": 0, "relations": 0}


def test_a_label_on_a_named_object_leaves_its_annotation_and_copies_its_mask(command_line):
    command_line("ingest", MASKS)
    teach(command_line, "van", "2")
    own = load(MASKS)["annotations"][1]
    command_line("export", "--format", "coco", "-o", "out.json")
    assert load("out.json")["annotations"][1] == own | {
        "lacq": {"labels": [{"class": "van", "probability": 1, "source": "example"}]}
    }
    command_line("export", "--format", "coco", "-o", "out.json", "--for-training")
    guess = {"id": 3, "category_id": 4, "score": 1, "source": "example", "lacq_of": "2"}
    assert load("out.json")["annotations"][1:] == [own, own | guess]
    assert command_line.json("ingest", "out.json")["added"]["objects"] == 0


def test_a_crowd_region_is_no_example_pool_object_or_training_box(command_line):
    assert "crowd regions" in command_line("ingest", MASKS).stdout
    assert "no object with the id '1'" in command_line.error("learn-class", "x", "--examples", "1,", "--budget", 0)
    assert list(stored(command_line)) == ["2"]
    left_out = command_line.json("export", "--format", "yolo", "-o", "out")["left_out"]
    assert left_out == {"crowd regions, which only COCO holds": 1, "masks, which only COCO holds": 1}
    assert [line.split()[0] for line in texts("out", "*.txt")["labels/a.txt"]] == ["2"]


def test_synonyms_change_only_the_category(command_line):
    Path("synonyms.txt").write_text("vehicle, car\n")
    command_line("ingest", MASKS, "--synonyms", "synonyms.txt")
    command_line("export", "--format", "coco", "-o", "out.json")
    assert load("out.json")["annotations"][1] == load(MASKS)["annotations"][1] | {"category_id": 4}
    assert load("out.json")["categories"][3:] == [{"id": 4, "name": "vehicle"}]


def test_annotations_that_were_deleted_from_a_file_go_and_other_files_boxes_stay(command_line):
    content = load(MASKS)
    image_id, category_id = (content["annotations"][1][key] for key in ("image_id", "category_id"))
    box = {"image_id": image_id, "category_id": category_id}
    vests = {
        "annotations": [box | {"id": 50, "bbox": [0, 0, 5, 5]}],
        "categories": [{"id": category_id, "name": "vest"}],
    }
    command_line("ingest", MASKS)
    (own,) = stored(command_line)
    command_line("ingest", dump(Path("vests", Path(MASKS).name), content | vests))
    command_line("ingest", dump(Path("more.json"), content | {"annotations": [box | {"id": 51, "bbox": [9, 9, 5, 5]}]}))
    command_line("ingest", dump(Path("found.json"), [box | {"bbox": [20, 20, 5, 5]}]))
    others = stored(command_line).keys() - {own}
    assert command_line.json("ingest", dump(Path(MASKS), content | {"annotations": []}))["removed"]["objects"] == 0
    assert command_line.json("ingest", MASKS, "--replace")["removed"]["objects"] == 1
    assert stored(command_line).keys() == others
    command_line("export", "--format", "coco", "-o", "out.json")
    assert sorted(each["bbox"][0] for each in load("out.json")["annotations"]) == [0, 9, 20]


@pytest.mark.parametrize(("folders", "left"), [(["annotations"], 0), (["ana", "ben"], 2)])
def test_a_file_of_a_folder_is_corrected_alone_unless_its_name_fits_two(command_line, folders, left):
    content = load(MASKS)
    for number, folder in enumerate(folders):
        own = content["annotations"][1] | {"id": number, "bbox": [50 * number, 0, 9, 9]}
        dump(Path("set", folder, "boxes.json"), content | {"annotations": [own]})
    command_line("ingest", "set")
    emptied = dump(Path("set", folders[0], "boxes.json"), content | {"annotations": []})
    assert command_line.json("ingest", emptied, "--replace")["total"]["objects"] == left


def test_a_corrected_file_takes_its_place_in_the_dataset(command_line):
    command_line("ingest", MASKS)
    fix = load(MASKS) | {"categories": [{"id": 7, "name": "car"}]}
    fix["annotations"] = [fix["annotations"][1] | {"segmentation": [[100, 200, 130, 240, 100, 240]], "category_id": 7}]
    assert "--replace takes them" in command_line("ingest", dump(Path("fix.json"), fix)).stdout
    command_line("ingest", "fix.json", "--replace")
    command_line("export", "--format", "coco", "-o", "out/")
    expected = load(MASKS)
    expected["annotations"][1]["segmentation"] = fix["annotations"][0]["segmentation"]
    assert [load(path) for path in Path("out").glob("*.json")] == [expected]


@pytest.mark.parametrize("steps", [["two-splits"], ["two-splits/train.json", "two-splits/valid.json"]])
def test_files_that_are_both_numbered_from_zero_come_back_as_those_files(command_line, steps):
    for path in steps:
        command_line("ingest", path)
    before = stored(command_line)
    assert sorted(row[:2] for row in before.values()) == [*[("train_a.jpg", "car")] * 2, ("valid_b.jpg", "bus")]
    command_line("export", "--format", "coco", "-o", "out")
    assert {path.name: load(path) for path in Path("out").glob("*.json")} == {
        name: load(f"two-splits/{name}") for name in ("train.json", "valid.json")
    }
    assert "came in 2 files" in command_line("export", "--format", "coco", "-o", "one.json").stderr
    coco = COCO("one.json")
    assert [len(coco.getAnnIds(image["id"])) for image in coco.imgs.values()] == [2, 1]
    assert [image["lacq_split"] for image in coco.imgs.values()] == ["train", "val"]
    for path in ("two-splits/valid.json", "two-splits", "out", "one.json"):
        command_line("ingest", path, "--replace")
        assert stored(command_line) == before
    command_line("export", "--format", "coco", "-o", "again")
    assert [len(load(f"again/{name}.json")["annotations"]) for name in ("train", "valid")] == [2, 1]


def test_results_for_one_of_two_such_files_need_their_split(command_line):
    for name in ("train", "valid"):
        command_line("ingest", f"two-splits/{name}.json")
    found = [{"image_id": 0, "bbox": [300, 300, 9, 9]}]
    assert "could be the image '0' or 'valid:0'" in command_line.error("ingest", dump(Path("found.json"), found))
    command_line("ingest", dump(Path("found_val.json"), found))
    assert [file for file, name, _ in stored(command_line).values() if name is None] == ["valid_b.jpg"]


@pytest.mark.parametrize("folders", [("train", "valid"), ("monday", "tuesday")])
@pytest.mark.parametrize("are_apart", [False, True])
def test_photographs_of_one_name_stay_with_their_files(command_line, folders, are_apart):
    for folder, colour in zip(folders, ("red", "blue"), strict=True):
        dump(Path("set", folder, "_annotations.coco.json"), load(MASKS))
        Image.new("RGB", (640, 480), colour).save(f"set/{folder}/a.jpg")
    for path in [f"set/{folder}/_annotations.coco.json" for folder in folders * 2] if are_apart else ["set"]:
        command_line("ingest", path)
    with lacq.Workspace(command_line.path) as workspace:
        files = [file for file, _, _ in stored(command_line).values()]
        find = PhotoFinder(workspace.manifest.images, files)
    assert sorted(find("", file) for file in files) == [Path("set", each, "a.jpg").absolute() for each in folders]
    command_line("export", "--format", "coco", "-o", "out")
    assert [load(path) for path in Path("out").rglob("*.json")] == [load(MASKS)] * 2


def test_two_files_about_the_same_images_both_come_back(command_line):
    poses = load(MASKS)
    poses["annotations"] = [poses["annotations"][1] | {"keypoints": [110, 210, 2]}]
    shutil.copy(MASKS, dump(Path("set/person_keypoints_val.json"), poses).with_name("instances_val.json"))
    command_line("ingest", "set")
    command_line("export", "--format", "coco", "-o", "out")
    assert (load("out/instances_val.json"), load("out/person_keypoints_val.json")) == (load(MASKS), poses)


def test_lvis_finds_its_photographs_by_their_addresses(command_line):
    content = load(MASKS)
    content["images"][0] |= {"coco_url": "http://images.cocodataset.org/val2017/0.jpg", "neg_category_ids": [2]}
    del content["images"][0]["file_name"]
    shutil.copytree("stem-or-id/photos", "coco/val2017")
    command_line("ingest", dump(Path("lvis_v1_val.json"), content), "--images", "coco")
    assert command_line.json("objects")["objects"][0]["photograph"].endswith("coco/val2017/0.jpg")
    command_line("export", "--format", "coco", "-o", "out.json")
    assert load("out.json") == content


def test_roboflows_three_files_come_back(command_line, data):
    source = data / "exports" / "chess"
    command_line("ingest", source)
    command_line("export", "--format", "coco", "--for-training", "-o", "out")
    for split in ("train", "valid", "test"):
        assert COCO(f"out/{split}/_annotations.coco.json").dataset == load(source / split / "_annotations.coco.json")


@pytest.mark.parametrize("path", ["coco", "coco/annotations/instances_val2017.json"])
def test_photographs_in_cocos_own_layout_are_found(command_line, path):
    shutil.copytree("stem-or-id/photos", "coco/val2017")
    dump(Path("coco/annotations/instances_val2017.json"), load("stem-or-id/instances.json"))
    command_line("ingest", path)
    assert command_line.json("objects")["objects"][0]["photograph"].endswith("coco/val2017/0.jpg")


@pytest.mark.parametrize("content", [b"", b"nonsense" * 100])
def test_damaged_source_records_are_named_and_kept(command_line, content):
    command_line("ingest", MASKS)
    (path := command_line.path / "source-objects.arrow").write_bytes(content)
    assert "source-objects.arrow is damaged" in command_line.error("export", "--format", "coco")
    assert path.read_bytes() == content


def test_a_backup_has_the_source_records(command_line):
    command_line("ingest", MASKS)
    command_line("backup", "copy")
    command_line.path = Path("copy")
    command_line("export", "--format", "coco", "-o", "out.json")
    assert load("out.json") == load(MASKS)
