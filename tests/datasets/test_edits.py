"""Whatever is done to a dataset's files, the export after `--replace` is those files, and examples keep their boxes."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import lacq
from kgstore.records import ClassSpec
from tests.datasets.helpers import load, texts
from tests.kgstore.readers.samples import dump

IMAGES = ("a", "b")
_boxes = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1)), max_size=4, unique_by=lambda box: box[0])
versions = st.tuples(_boxes.filter(len), _boxes)
"""Each image's boxes in their order: a place that overlaps no other, and a class."""


def write_yolo(folder, version):
    (folder / "labels").mkdir(parents=True, exist_ok=True)
    (folder / "classes.txt").write_text("car\nbus\n")
    for image, boxes in zip(IMAGES, version, strict=True):
        (folder / "labels" / f"{image}.txt").write_text(
            "".join(f"{name} .{2 * at + 1} .5 .1 .1\n" for at, name in boxes)
        )


def places(workspace, ids=None):
    objects = workspace.store.scenes().objects.to_pylist()
    return {row["id"]: (row["image_id"], row["x"]) for row in objects if ids is None or row["id"] in ids}


@settings(max_examples=12)
@given(versions, versions)
def test_yolo_files_come_back_as_edited_and_examples_keep_their_boxes(first, second):
    with tempfile.TemporaryDirectory() as scratch, lacq.Workspace(Path(scratch, "workspace")) as workspace:
        write_yolo(folder := Path(scratch, "set"), first)
        lacq.ingest(workspace, folder)
        chosen = dict(sorted(places(workspace).items())[::2])
        workspace.store.put_class_specs([ClassSpec("van", tuple((each,) for each in chosen))])
        write_yolo(folder, second)
        lacq.ingest(workspace, folder, replace=True)
        examples = places(workspace, {each for (each,) in workspace.store.class_specs()[0].examples})
        assert set(examples.values()) == set(chosen.values()) & set(places(workspace).values())
        workspace.store.forget("van")
        lacq.export(workspace, format="yolo", to=Path(scratch, "out"))
        assert texts(Path(scratch, "out"), "?.txt") == texts(folder, "?.txt")


def coco_of(version, split):
    boxes = [(image, *box) for image, own in enumerate(version) for box in own]
    return {
        "images": [{"id": number, "file_name": f"{split}_{name}.jpg"} for number, name in enumerate(IMAGES)],
        "annotations": [
            {"id": number, "image_id": image, "category_id": name, "bbox": [20 * at, 0, 9, 9], "area": at}
            for number, (image, at, name) in enumerate(boxes)
        ],
        "categories": [
            {"id": number, "name": name} for number, name in enumerate(["car", "bus"][:: 1 - 2 * (split == "val")])
        ],
    }


@settings(max_examples=12)
@given(versions, versions)
def test_a_coco_file_comes_back_as_edited(first, second):
    with tempfile.TemporaryDirectory() as scratch, lacq.Workspace(Path(scratch, "workspace")) as workspace:
        for version in (first, second):
            lacq.ingest(workspace, dump(Path(scratch, "train.json"), coco_of(version, "train")), replace=True)
        lacq.export(workspace, format="coco", to=Path(scratch, "out.json"))
        found, expected = load(Path(scratch, "out.json")), coco_of(second, "train")
        found["annotations"].sort(key=lambda annotation: annotation["id"])
        assert found == expected


@settings(max_examples=12)
@given(
    versions,
    versions,
    st.lists(st.sampled_from(["train.json", "val.json", "."]), min_size=1, max_size=3),
    st.booleans(),
)
def test_coco_files_come_back_in_whatever_order_and_however_often_they_are_ingested(train, val, steps, replace):
    with tempfile.TemporaryDirectory() as scratch, lacq.Workspace(Path(scratch, "workspace")) as workspace:
        files = {"train.json": coco_of(train, "train"), "val.json": coco_of(val, "val")}
        for name, content in files.items():
            dump(Path(scratch, "set", name), content)
        for step in [*steps, *files]:
            lacq.ingest(workspace, Path(scratch, "set", step), replace=replace)
        lacq.export(workspace, format="coco", to=Path(scratch, "out"))
        assert {path.name: load(path) for path in Path(scratch, "out").glob("*.json")} == files
        assert workspace.store.counts().objects == sum(map(len, (*train, *val)))
