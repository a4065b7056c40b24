"""Finding objects, and being told where an object question's object is."""

import json
import shlex
import sys

import pytest
from PIL import Image

ROWS = """object_id,image_id,name,x,y,w,h,attributes,file,image_width,image_height
1,a,car,1,2,30,40,red,Street_12.jpg,100,100
2,a,,5,6,7,8.5,red;parked,,,
12,b,bus,10,20,50,20,,park.jpg,100,100
13,b,,,,,,,,,
14,b,,12,22,50,20,,,,
"""


@pytest.fixture
def street(command_line, tmp_path):
    (tmp_path / "objects.csv").write_text(ROWS)
    (tmp_path / "photos").mkdir()
    for name in ("Street_12.jpg", "park.jpg"):
        Image.new("RGB", (100, 100)).save(tmp_path / "photos" / name)
    command_line("ingest", tmp_path / "objects.csv", "--images", tmp_path / "photos")
    return command_line


def test_an_object_is_listed_with_its_photograph_and_box(street, tmp_path):
    photograph = str(tmp_path / "photos" / "Street_12.jpg")
    place = {"object_id": "2", "image_id": "a", "file": "Street_12.jpg", "photograph": photograph}
    listed = place | {"box": [5, 6, 7, 8.5], "name": None, "attributes": ["parked", "red"]}
    assert street.json("objects", 2) == {"total": 1, "objects": [listed]}
    assert f"{photograph}   5 6 7 8.5" in street("objects", 2).stdout
    assert "2 of 5 objects" in street("objects", "--limit", 2).stderr


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        (["12"], "12"),
        (["b"], "12 13 14"),
        (["street"], "1 2"),
        (["RED", "--unnamed"], "2"),
        (["park"], "2 12 13 14"),
        (["park", "red"], "2"),
        (["--class", "bus"], "12"),
        (["%"], ""),
    ],
)
def test_searching(street, arguments, ids):
    assert street("objects", *arguments, "--ids").stdout.split() == ids.split()


def test_no_withheld_name_is_listed_or_searched(demo_command_line):
    names = {each["name"] for each in demo_command_line.json("objects", "--limit", 0)["objects"]}
    assert "wheel" in names and "car" not in names
    assert demo_command_line.json("objects", "car")["total"] == 0
    assert "no class 'car'" in demo_command_line.error("objects", "--class", "car")


def test_object_questions_say_where_the_object_is(street, tmp_path):
    asking = "learn-class", "van", "--examples", "2,", "--questions", "objects", "--budget", 1
    photograph = str(tmp_path / "photos" / "park.jpg")
    assert f"in image b, {photograph}" in street(*asking, keys="q").stderr
    assert f"{photograph}, 50 x 20 at (12, 22)" in street("survey", "export", "--questions", "objects").stdout
    program = f"open({str(tmp_path / 'asked')!r}, 'w').write(input()); print('no')"
    street(*asking, "--oracle-command", shlex.join([sys.executable, "-c", program]))
    (asked,) = json.loads((tmp_path / "asked").read_text())["objects"]
    assert (asked["photograph"], asked["box"]) == (photograph, {"13": None, "14": [12, 22, 50, 20]}[asked["object_id"]])
