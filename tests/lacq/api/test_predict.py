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
from lacq.api.export import label_table
from lacq.api.predict import load_model
from lacq.api.saved_model import save_model
from lacq.core.strategies import STRATEGIES
from lacq.workspace.demo_data import write_demo_data


def guesses(table):
    rows = [row for row in table.to_pylist() if row["source"] == "model"]
    return {(row["object_id"], row["class"]): row["probability"] for row in rows}


def assert_reproduced(exported, predicted):
    assert len(exported) > 100
    assert {key: predicted[key] for key in exported} == pytest.approx(exported, abs=1e-4)


@pytest.fixture(scope="module")
def saved(demo_template, tmp_path_factory):
    """A model of two groups, and the probabilities that its workspace exported before it was deleted."""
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


@pytest.mark.parametrize("strategy", sorted(set(STRATEGIES) - {"lacq"}))
def test_so_does_that_of_each_other_strategy(demo_workspace, demo_files, tmp_path, strategy):
    lacq.learn_class(demo_workspace, "car", budget=0, oracle="synthetic", strategy=strategy)
    save_model(demo_workspace, to=tmp_path / "model")
    dataset = read_dataset(demo_files.scenes, features=demo_files.features)
    predicted = load_model(tmp_path / "model").predict(dataset.scenes, features=dataset.features, min_probability=0)
    assert_reproduced(guesses(label_table(demo_workspace, min_probability=0)), guesses(predicted))


def test_new_scenes_are_labelled_well_and_not_added(command_line, tmp_path):
    files = write_demo_data(tmp_path, images=400)
    scenes = list(json.loads(files.scenes.read_bytes()).items())
    old, new = dict(scenes[:200]), dict(scenes[200:])
    things = {id: thing for scene in new.values() for id, thing in scene["objects"].items()}
    names = {id: thing.pop("name") for id, thing in things.items() if thing["name"] == "car"}
    (tmp_path / "old.json").write_text(json.dumps(old))
    (tmp_path / "new.json").write_text(json.dumps(new))
    command_line("ingest", tmp_path / "old.json", "--features", files.features, "--known", files.known)
    command_line("learn-class", "car", "--budget", 0, "--oracle", "synthetic")
    before = command_line.json("status")
    text = command_line("predict", tmp_path / "new.json", "--features", files.features, "--min-probability", 0).stdout
    ranked = [row["object_id"] for row in csv.DictReader(io.StringIO(text))]
    assert len(ranked) > 4 * len(names) > 0
    assert len(names.keys() & ranked[: len(names)]) > 0.5 * len(names)
    assert command_line.json("status") == before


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
        ("model.json", b'{"format": 3}', "upgrade lacq"),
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
