"""Corrections from COCO, YOLO, VOC and GQA exports that were edited."""

import json
import shutil
from xml.etree import ElementTree

import pytest
import yaml

import lacq
from kgstore.errors import InputError
from tests.lacq.api.corrections.conftest import NAMES, said
from tests.workspace_fixtures import CommandLine

PERSON, TREE = "8", "4"  # annotated
UNNAMED_DOG = "5"


def place_of(object_id):
    """Its photograph's stem, and its left edge."""
    image, place = divmod(int(object_id) - 1, len(NAMES))
    return f"p{image}", 40 * place + 1


def edit_coco(path, changes):
    """As a tool does that keeps nothing of lacq's, and numbers everything afresh."""
    old = json.loads(path.read_bytes())
    names = {each["id"]: each["name"] for each in old["categories"]}
    stems = {image["id"]: image["file_name"][:-4] for image in old["images"]}
    boxes = []
    for each in reversed(old["annotations"]):
        name = changes.get((stems[each["image_id"]], each["bbox"][0]), names[each["category_id"]])
        if name in NAMES:
            about = {"image_id": 500 - each["image_id"], "category_id": NAMES.index(name), "bbox": each["bbox"]}
            boxes.append({"id": len(boxes)} | about)
    images = [{"id": 500 - number, "file_name": f"{stem}.jpg"} for number, stem in stems.items()]
    categories = [{"id": number, "name": name} for number, name in enumerate(NAMES)]
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))


def edit_yolo(folder, changes):
    numbers = {
        name: str(number) for number, name in yaml.safe_load((folder / "data.yaml").read_text())["names"].items()
    }
    for (stem, left), name in changes.items():
        (file,) = folder.rglob(f"{stem}.txt")
        lines = [line.split() for line in file.read_text().splitlines()]
        (line,) = [line for line in lines if round(200 * (float(line[1]) - float(line[3]) / 2)) == left]
        line[0] = numbers.get(name)
        file.write_text("".join(" ".join(line) + "\n" for line in lines if line[0]))


def edit_voc(folder, changes):
    for (stem, left), name in changes.items():
        (file,) = folder.rglob(f"{stem}.xml")
        tree = ElementTree.parse(file)
        (box,) = [box for box in tree.findall("object") if box.findtext("bndbox/xmin") == str(left + 1)]
        box.find("name").text = name
        if name is None:
            tree.getroot().remove(box)
        tree.write(file)


EDITORS = {"coco": edit_coco, "yolo": edit_yolo, "voc": edit_voc}


def classes_of(workspace, object_id, path):
    """In a training set."""
    lacq.export(workspace, format="coco", to=path, for_training=True)
    content, (stem, left) = json.loads(path.read_bytes()), place_of(object_id)
    (image,) = [image["id"] for image in content["images"] if image["file_name"] == f"{stem}.jpg"]
    names = {each["id"]: each["name"] for each in content["categories"]}
    return [names[a["category_id"]] for a in content["annotations"] if (a["image_id"], a["bbox"][0]) == (image, left)]


@pytest.mark.parametrize("for_training", [False, True])
@pytest.mark.parametrize("format", EDITORS)
def test_only_the_edits_are_recorded(taught, cars, tmp_path, format, for_training):
    first, second = (tmp_path / (name + ".json" * (format == "coco")) for name in ("first", "second"))
    lacq.export(taught, format=format, to=first, for_training=for_training)
    report = lacq.correct(taught, first)
    assert (report.yes, report.no, report.left_out) == (0, 0, {})
    changes = {cars[0]: None, cars[1]: "bus", cars[2]: "dog", PERSON: "dog", TREE: None}
    EDITORS[format](first, {place_of(object_id): name for object_id, name in changes.items()})
    assert not lacq.correct(taught, first, by="ana").left_out
    denied = {*(("car", each, "no") for each in cars[:3]), ("person", PERSON, "no"), ("tree", TREE, "no")}
    assert said(taught) == denied | {(name, each, "yes") for each, name in changes.items() if name}
    for object_id, name in changes.items():
        assert classes_of(taught, object_id, tmp_path / "training.json") == ([name] if name else [])
    lacq.correct(taught, "car", no=cars[3:6], by="ana")
    lacq.export(taught, format=format, to=second, for_training=for_training)
    for path, repeated in ((first, 8), (second, 0)):
        report = lacq.correct(taught, path, by="ana")
        assert (report.yes, report.no, report.repeated) == (0, 0, repeated)


@pytest.mark.parametrize("format", [*EDITORS, "gqa", "csv"])
@pytest.mark.parametrize("min_probability", [0, 0.9])
def test_an_untouched_export_holds_no_correction(taught, cars, tmp_path, format, min_probability):
    lacq.correct(taught, "person", no=[PERSON], yes=[TREE, cars[0]], by="ana")
    lacq.correct(taught, "car", yes=[cars[0]], by="ben")
    path = tmp_path / {"coco": "out.json", "gqa": "out.json", "csv": "out.csv"}.get(format, "out")
    lacq.export(taught, format=format, to=path, min_probability=min_probability)
    report = lacq.correct(taught, path)
    assert (report.yes, report.no, report.left_out) == (0, 0, {})


@pytest.mark.parametrize("format", [*EDITORS, "gqa"])
def test_nor_does_a_simulations(demo_workspace, tmp_path, format):
    lacq.learn_class(demo_workspace, "car", budget=0)
    path = tmp_path / ("out.json" if format in ("coco", "gqa") else "out")
    lacq.export(demo_workspace, format=format, to=path)
    report = lacq.correct(demo_workspace, path)
    assert (report.yes, report.no) == (0, 0)


def test_gqa(taught, cars, tmp_path):
    path = tmp_path / "scenes.json"
    lacq.export(taught, format="gqa", to=path)
    scenes = json.loads(path.read_bytes())
    things = {object_id: thing for scene in scenes.values() for object_id, thing in scene["objects"].items()}
    del things[cars[0]]["lacq"]
    things[cars[1]]["name"] = "car"
    things[cars[2]]["lacq"]["labels"][0]["class"] = "bus"
    things[PERSON]["name"] = "dog"
    path.write_text(json.dumps(scenes))
    lacq.correct(taught, path)
    assert said(taught) == {
        *[("car", cars[0], "no"), ("car", cars[1], "yes"), ("car", cars[2], "no"), ("bus", cars[2], "yes")],
        *[("person", PERSON, "no"), ("dog", PERSON, "yes")],
    }


def test_drawn_and_moved_boxes_and_a_part_of_the_images(taught, tmp_path):
    folder = tmp_path / "yolo"
    lacq.export(taught, format="yolo", to=folder, for_training=True)
    for file in [*folder.glob("*/train/p[2-9]*")]:
        file.unlink()
    (file,) = folder.rglob("p0.txt")
    number = next(
        at for at, name in yaml.safe_load((folder / "data.yaml").read_text())["names"].items() if name == "dog"
    )
    first, *rest = [line.split() for line in file.read_text().splitlines()]
    first[3] = str(float(first[3]) + 0.02)
    drawn = [f"{number} 0.88 0.4 0.15 0.6", f"{number} 0.5 0.95 0.1 0.05"]
    file.write_text("\n".join([*map(" ".join, [first, *rest]), *drawn]))
    report = lacq.correct(taught, shutil.make_archive(tmp_path / "saved", "zip", folder))
    assert said(taught) == {("dog", UNNAMED_DOG, "yes")}
    assert [(reason.split()[0], count) for reason, count in report.left_out.items()] == [("boxes", 1), ("changes", 1)]


def test_a_choice_of_another_class_takes_an_annotations_place(taught, tmp_path):
    lacq.correct(taught, "bus", yes=[PERSON])
    lacq.learn_class(taught, "shrub", examples=[TREE], budget=0)
    assert [classes_of(taught, each, tmp_path / "out.json") for each in (PERSON, TREE)] == [["bus"], ["shrub"]]
    lacq.learn_class(taught, "shrub", overlaps=["tree"], budget=0)
    assert classes_of(taught, TREE, tmp_path / "out.json") == ["tree", "shrub"]


def test_no_edit_goes_to_an_id_that_now_has_another_box(taught, cars, street_files, tmp_path):
    lacq.export(taught, to=tmp_path / "labels.csv")
    lines = (tmp_path / "labels.csv").read_text().splitlines()
    (tmp_path / "labels.csv").write_text("\n".join(line for line in lines if line.split(",")[0] not in cars[:2]))
    stem, _ = place_of(cars[0])
    (tmp_path / "moved.csv").write_text(f"object_id,image_id,x,y,w,h\n{cars[0]},{stem[1:]},100,80,10,10\n")
    lacq.ingest(taught, tmp_path / "moved.csv", replace=True)
    assert sum(lacq.correct(taught, tmp_path / "labels.csv").left_out.values()) == 1
    assert said(taught) == {("car", cars[1], "no")}


@pytest.mark.parametrize("format", EDITORS)
def test_ingesting_an_edited_export_points_to_correct(taught, cars, tmp_path, format):
    path = tmp_path / ("out.json" if format == "coco" else "out")
    lacq.export(taught, format=format, to=path)
    if format != "coco":
        EDITORS[format](path, {place_of(cars[0]): "bus"})
    taught.close()
    assert "`lacq correct" in CommandLine(taught.path)("ingest", path, "--dry-run").output


def test_a_dataset_that_is_no_export_is_refused(taught, street_files):
    with pytest.raises(InputError, match="no record of such an export"):
        lacq.correct(taught, street_files)


def test_objects_that_share_a_box_each_keep_their_name_and_their_label(command_line, tmp_path):
    rows = [f"{at},a,{name},10,10,50,50,100,100" for at, name in enumerate(["man", "shirt", "coat"])]
    (tmp_path / "objects.csv").write_text(
        "\n".join(["object_id,image_id,name,x,y,w,h,image_width,image_height", *rows])
    )
    command_line("ingest", tmp_path / "objects.csv")
    command_line("learn-class", "clothing", "--examples", "1,2", "--budget", 0)
    command_line("correct", "clothing", "--no", "0,")
    command_line("export", "--format", "voc", "-o", tmp_path / "voc")
    assert command_line.json("correct", tmp_path / "voc")["no"] == 0
