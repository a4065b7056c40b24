import csv
import io
import json
import shutil

import numpy as np
import pytest

import lacq
from kgstore.errors import InputError
from kgstore.features import Features
from kgstore.readers import read_dataset
from lacq.demo_data import write_demo_data
from lacq.exporting import label_table
from lacq.predicting import load_model
from lacq.saved_model import CLASSIFIERS, save_model


def guesses(table):
    rows = [row for row in table.to_pylist() if row["source"] == "model"]
    return {(row["object_id"], row["class"]): row["probability"] for row in rows}


def assert_reproduced(exported, predicted):
    assert len(exported) > 100
    assert {key: predicted[key] for key in exported} == pytest.approx(exported, abs=1e-4)


@pytest.fixture(scope="module")
def saved(demo_template, tmp_path_factory):
    """A model of two cohorts, and the probabilities that its workspace exported before it was deleted."""
    folder = tmp_path_factory.mktemp("saved")
    with lacq.Workspace(shutil.copytree(demo_template, folder / "workspace")) as workspace:
        second = next(name for name, _ in workspace.snapshot().by_frequency() if name != "car")
        for name in ("car", second):
            lacq.learn_class(workspace, name, budget=3, oracle="synthetic")
        assert save_model(workspace, to=folder / "model") == ("car", second)
        exported = guesses(label_table(workspace, min_probability=0))
    shutil.rmtree(workspace.path)
    return folder / "model", exported


def test_the_folder_alone_reproduces_the_exported_probabilities(saved, demo_files):
    folder, exported = saved
    assert {path.suffix for path in folder.rglob("model.*")} == {".json", ".safetensors"}
    predicted = load_model(folder).predict(demo_files.scenes, features=demo_files.features, min_probability=0)
    assert_reproduced(exported, guesses(predicted))


@pytest.mark.parametrize("strategy", sorted(set(CLASSIFIERS) - {"lacq"}))
def test_so_does_that_of_each_other_strategy(demo_workspace, demo_files, tmp_path, strategy):
    lacq.learn_class(demo_workspace, "car", budget=0, oracle="synthetic", strategy=strategy)
    save_model(demo_workspace, to=tmp_path / "model")
    dataset = read_dataset(demo_files.scenes, features=demo_files.features)
    predicted = load_model(tmp_path / "model").predict(dataset.scenes, features=dataset.features, min_probability=0)
    assert_reproduced(guesses(label_table(demo_workspace, min_probability=0)), guesses(predicted))


def test_new_scenes_are_labelled_well_and_not_added(demo_command_line, demo_files, tmp_path):
    demo_command_line("learn-class", "car", "--budget", 0, "--oracle", "synthetic")
    new = write_demo_data(tmp_path, images=300)
    old = json.loads(demo_files.scenes.read_bytes())
    scenes = {id: scene for id, scene in json.loads(new.scenes.read_bytes()).items() if id not in old}
    cars = {id for s in scenes.values() for id, thing in s["objects"].items() if thing["name"] == "car"}
    for id, thing in (member for scene in scenes.values() for member in scene["objects"].items()):
        thing["name"] = None if id in cars else thing["name"]
    new.scenes.write_text(json.dumps(scenes))
    before = demo_command_line.json("status")
    text = demo_command_line("predict", new.scenes, "--features", new.features, "--min-probability", 0).stdout
    ranked = [row["object_id"] for row in csv.DictReader(io.StringIO(text))]
    assert len(ranked) > 5 * len(cars) > 0
    assert len(cars.intersection(ranked[: len(cars)])) > 0.4 * len(cars)
    assert demo_command_line.json("status") == before


def test_a_saved_model_needs_no_workspace(saved, demo_files, command_line, tmp_path):
    options = ["--model", saved[0], "--features", demo_files.features, "--format", "coco", "-o", tmp_path / "out.json"]
    assert command_line.json("predict", demo_files.scenes, *options)["labels"]["car"] > 0
    assert read_dataset(tmp_path / "out.json").scenes.counts == read_dataset(demo_files.scenes).scenes.counts
    assert not command_line.path.exists()


def test_features_that_do_not_fit_are_refused(saved, demo_files):
    model, ids = load_model(saved[0]), read_dataset(demo_files.scenes, features=demo_files.features).features.ids
    with pytest.raises(InputError, match="give --features"):
        model.predict(demo_files.scenes)
    with pytest.raises(InputError, match="dimensions, not 3"):
        model.predict(demo_files.scenes, features=Features(ids, np.ones((len(ids), 3))))


@pytest.mark.parametrize(
    ("place", "content", "cause"),
    [
        ("model.json", b'{"format": 2}', "upgrade lacq"),
        ("model.json", b'{"format": 1', "damaged"),
        ("0/model.json", b'{"kind": "os:system"}', "does not know"),
        ("1/model.safetensors", b"cut", "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(saved, tmp_path, place, content, cause):
    folder = shutil.copytree(saved[0], tmp_path / "model")
    (folder / place).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_model(folder)
