"""Boxes, polygons, poses and tracks, where no `data.yaml` says which they are."""

import numpy as np
import pytest

from kgstore.errors import InputError
from kgstore.readers import read_dataset

BOX = "0 .5 .5 .2 .4"
SEEN, SCORED = ".45 .4 2 0 0 0 .5 .6 1", ".45 .4 .97 .55 .4 .88 .5 .6 .93"
OUTLINE = "0 .4 .3 .6 .3 .6 .7 .4 .7"


def read(folder, *lines, settings=""):
    (folder / "labels").mkdir(exist_ok=True)
    (folder / "labels" / "a.txt").write_text("\n".join(lines))
    (folder / "data.yaml").write_text(f"names: [person]\n{settings}")
    return [(row["name"], *(row[key] for key in "xywh")) for row in read_dataset(folder).scenes.objects.to_pylist()]


@pytest.mark.parametrize(
    ("line", "settings", "name"),
    [
        (f"{BOX} 3", "", None),
        (f"{BOX} .9 3", "", None),
        (f"{BOX} .9 1", "", None),
        (f"{BOX} {SEEN}", "", "person"),
        (f"{BOX} {SCORED}", "", None),
        (f"{BOX} {SCORED} .9", "", None),
        (f"{BOX} {SCORED} .9 12", "", None),
        (f"{BOX} {SEEN}", "kpt_shape: [3, 3]", "person"),
        (f"{BOX} {SCORED} .9", "kpt_shape: [3, 3]", None),
        (f"{BOX} .45 .4 .55 .4 .9 2", "kpt_shape: [2, 2]", None),
        (OUTLINE, "", "person"),
        (f"{OUTLINE} .9", "", None),
        (f"{OUTLINE} .9 12", "", None),
        (f"{OUTLINE} 12", "", None),
        ("0 .4 .3 .6 .3 .5 .7", "", "person"),
    ],
)
def test_the_box_is_right_and_a_prediction_is_unnamed(tmp_path, line, settings, name):
    assert read(tmp_path, line, settings=settings) == [(name, 400, 300, 200, 400)]


def test_a_line_that_does_not_fit_the_keypoints_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2: with `kpt_shape: \[3, 3\]` a line has 14 numbers"):
        read(tmp_path, f"{BOX} {SEEN}", OUTLINE, settings="kpt_shape: [3, 3]")


def test_an_ambiguous_line_is_a_polygon_once_the_task_says_so(tmp_path):
    line = f"{BOX} .45 .4 .55 .4 .5 .6"
    with pytest.raises(InputError, match="`task: segment`"):
        read(tmp_path, line)
    assert read(tmp_path, line, settings="task: segment") == [("person", 200, 400, 350, 200)]


@pytest.mark.parametrize("corners", [3, 4, 5, 7, 40])
@pytest.mark.parametrize("spread", [0.02, 0.3])
def test_regular_polygons_are_never_taken_for_poses(tmp_path, corners, spread):
    random = np.random.default_rng(corners)
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + random.uniform(0, 7, (30, 1))
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=2)
    points = (0.5 + random.uniform(-spread, spread, (30, 1, 2)) + 0.1 * circle).round(3)
    found = read(tmp_path, *(" ".join(map(str, [0, *outline.ravel()])) for outline in points))
    assert np.allclose([row[1:] for row in found], np.hstack([points.min(axis=1), np.ptp(points, axis=1)]) * 1000)


def test_a_tracker_may_leave_some_boxes_without_a_track(tmp_path):
    found = read(tmp_path, f"{BOX} .9 1", "0 .1 .1 .1 .1 .8", "0 .9 .9 .1 .1 .7 2")
    assert found == [(None, 400, 300, 200, 400), (None, 50, 50, 100, 100), (None, 850, 850, 100, 100)]
