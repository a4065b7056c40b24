"""Pascal VOC in and out, and a plain folder of photographs."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.datasets.helpers import load, stored, teach, texts
from tests.kgstore.readers.samples import dump

pytestmark = pytest.mark.usefixtures("inputs")
CORNERS = "<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>40</xmax><ymax>60</ymax></bndbox>"
PART = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
ANNOTATION = f"""<?xml version="1.0"?>
<annotation verified="yes"><filename>old name.jpg</filename><size><width>640</width><height>480</height></size>
<object><name>R&amp;D</name>{PART}<difficult>1</difficult>{CORNERS}</object></annotation>"""


@pytest.fixture
def voc(inputs):
    for folder in ("Annotations", "ImageSets/Main"):
        Path("VOC", folder).mkdir(parents=True)
    Path("stem-or-id/photos").rename("VOC/JPEGImages")
    Path("VOC/Annotations/0.xml").write_text(ANNOTATION)
    for name, text in {"train": "1\n2\n", "val": "0\n", "cat_val": "0 -1\n"}.items():
        Path(f"VOC/ImageSets/Main/{name}.txt").write_text(text)
    return Path("VOC")


def test_difficult_and_parts_are_kept_beside_new_labels(command_line, voc):
    command_line("ingest", voc)
    assert stored(command_line) == {"0:0": ("0.jpg", "R&D", (10, 20, 30, 40))}
    command_line("ingest", dump(Path("found.json"), [{"image_id": "0", "bbox": [100, 200, 50, 60]}]))
    teach(command_line, "<cat>", "0:1000_2000_500_600")
    command_line("export", "--format", "voc", "--for-training", "-o", "out")
    root = ElementTree.parse("out/Annotations/0.xml").getroot()
    own, new = root.findall("object")
    assert (root.get("verified"), own.findtext("difficult"), own.findtext("part/name")) == ("yes", "1", "head")
    assert (new.findtext("name"), [corner.text for corner in new.find("bndbox")]) == (
        "<cat>",
        ["101", "201", "150", "260"],
    )
    assert texts("out", "*.txt") == texts(voc, "*.txt")
    assert Path("out/JPEGImages/2.jpg").samefile(voc / "JPEGImages/2.jpg")
    before = stored(command_line)
    command_line("ingest", "out")
    assert stored(command_line) == before
    assert command_line.json("export", "--format", "coco", "-o", "coco")["left_out"] == {
        "objects' parts, which only Pascal VOC holds": 1
    }
    assert load("coco/val.json")["annotations"][0]["attributes"] == ["difficult"]


def test_real_files_come_back_byte_for_byte(command_line, data):
    source = data / "exports" / "voc2007"
    report = command_line.json("ingest", source)
    assert (report["images"], report["notes"], stored(command_line)["000005:0"][2]) == (24, [], (262, 210, 62, 129))
    command_line("export", "--format", "voc", "--for-training", "-o", "out")
    for path in (path for path in source.rglob("*") if path.is_file()):
        assert Path("out", path.relative_to(source)).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ANNOTATION[:150], "damaged or cut off"),
        (ANNOTATION.replace(">40<", ">4,0<"), "object 1: <xmax> is '4,0', not a number"),
        ("", "empty"),
        ("<html><body>Not found</body></html>", "HTML"),
        ('<!DOCTYPE annotation [<!ENTITY e SYSTEM "0.xml">]><annotation>&e;</annotation>', "undefined entity"),
    ],
)
def test_a_faulty_file_is_refused_by_name(command_line, voc, text, cause):
    (voc / "Annotations/1.xml").write_text(text)
    error = command_line.error("ingest", voc)
    assert "1.xml: " in error
    assert cause in error


def test_a_folder_of_photographs_takes_boxes_later(command_line):
    Path("stem-or-id/photos/notes.odt").write_text("mine")
    report = command_line.json("ingest", "stem-or-id/photos")
    assert (report["format"], report["images"], report["objects"]) == ("photographs", 3, 0)
    assert "Not read: notes.odt." in report["notes"]
    for path in ("stem-or-id/predict", "stem-or-id/instances.json", "stem-or-id/photos"):
        assert command_line.json("ingest", path)["total"]["images"] == 3
    assert sorted(stored(command_line).values())[:2] == [
        ("0.jpg", "person", (1, 2, 30, 40)),
        ("1.jpg", None, (240, 320, 120, 160)),
    ]
    command_line("export", "--format", "coco", "-o", "out.json")
    assert load("out.json")["images"] == load("stem-or-id/instances.json")["images"]
