"""The main job on other formats than GQA's, with simulated answers and no features."""

import json

import numpy as np
import pytest

import lacq
from lacq.core.metrics import average_precision
from tests.kgstore.readers import samples


def gain_over_chance(command_line, name):
    (learned,) = command_line.json("learn-class", name, "--examples", 10, "--oracle", "synthetic")["classes"]
    assert len(learned["questions"]) == 5
    with lacq.Workspace(command_line.path) as workspace:
        objects = workspace.store.scenes().objects
        guesses = [
            row for row in lacq.label_table(workspace, min_probability=0).to_pylist() if row["source"] == "model"
        ]
    name_of = dict(zip(objects["id"].to_pylist(), objects["name"].to_pylist(), strict=True))
    truth = np.array([name_of[row["object_id"]] == name for row in guesses])
    return average_precision(np.array([row["probability"] for row in guesses]), truth) / truth.mean()


def test_a_class_is_learned_on_vrd(data, command_line):
    assert command_line.json("ingest", data / "vrd", "--known", "top:20")["images"] == 5000
    assert gain_over_chance(command_line, "jeans") > 3


@pytest.mark.parametrize("write", [samples.coco, samples.yolo])
def test_a_class_is_learned_from_boxes_alone(write, demo_files, command_line, tmp_path, monkeypatch):
    world = []
    for number, scene in enumerate(json.loads(demo_files.scenes.read_bytes()).values()):
        things = [(each["name"], tuple(each[key] for key in "xywh")) for each in scene["objects"].values()]
        world.append(samples.Picture(number, [samples.Thing(100 * number + at, *t) for at, t in enumerate(things)], []))
    monkeypatch.setattr(samples, "WIDTH", scene["width"])
    monkeypatch.setattr(samples, "HEIGHT", scene["height"])
    write(tmp_path / "data", world)
    assert command_line.json("ingest", tmp_path / "data", "--known", demo_files.known)["relations"] == 0
    assert gain_over_chance(command_line, "car") > 3
