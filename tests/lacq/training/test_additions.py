"""Data that comes after the teaching."""

import json

import numpy as np
import pytest

import lacq
from lacq.training import fitting
from lacq.training.executor import InProcess
from lacq.training.trainer import Trainer


class Counting(InProcess):
    def __init__(self):
        self.trained = []

    def train(self, group, aggregates, result):
        self.trained += group.names
        fitting.train(group, aggregates, result)


def trained(workspace):
    executor = Counting()
    Trainer(workspace, executor=executor).train_and_publish()
    return executor.trained


def chances(workspace, *names):
    rows = lacq.label_table(workspace, *names, min_probability=0).to_pylist()
    return {(row["class"], row["object_id"]): row["probability"] for row in rows}


@pytest.fixture
def add(own_scenes, demo_files, truth, tmp_path):
    """Ingests a copy of the first image with a boat. Its id sorts first, so that every row moves."""
    image = next(each for each in truth if truth[each] == "boat").split("-")[0]

    def ingest(workspace, prefix, *, names=(), with_features=True):
        scene = json.loads(json.dumps(own_scenes[image]).replace(f"{image}-", f"{prefix}{image}-"))
        for object_id, each in scene["objects"].items():
            name = truth[object_id.removeprefix(prefix)]
            each.pop("name", None)
            each |= {"name": names[name]} if name in names else {}
        (tmp_path / "new.json").write_text(json.dumps({prefix: scene}))
        with np.load(demo_files.features) as stored:
            is_here = np.char.startswith(stored["ids"], f"{image}-")
            np.savez(tmp_path / "new.npz", ids=prefix + stored["ids"][is_here], features=stored["features"][is_here])
        lacq.ingest(workspace, tmp_path / "new.json", features=tmp_path / "new.npz" if with_features else None)

    return ingest


@pytest.mark.parametrize("fixture", ["own_workspace", "demo_workspace"])
def test_additions_are_labelled_by_the_stored_models_and_old_labels_stay(fixture, request, add, tmp_path):
    workspace = request.getfixturevalue(fixture)
    lacq.learn_class(workspace, "boat", "dog", budget=0)
    lacq.learn_class(workspace, "car", budget=0)
    lacq.add_rule(workspace, "car(X) <- box_same_image(X,Y), boat(Y)", "rarely")
    before = chances(workspace)
    add(workspace, "a", names={"water": "lagoon"})
    add(workspace, "b", with_features=False)
    lacq.ingest(workspace, None, features=tmp_path / "new.npz")
    Trainer(workspace).prepare(["car"])  # which settles only the classes before it
    assert trained(workspace) == []
    add(workspace, "c", names={"water": "water"})
    with lacq.Workspace(lacq.backup(workspace, tmp_path / "backup")) as copy:
        assert trained(copy) == []
        after = chances(copy)
        assert not (copy.path / "cache" / "models").exists() and not (copy.path / "cache" / "rules").exists()
        assert len(list((copy.path / "results").iterdir())) == 2
    assert {key: after[key] for key in before} == pytest.approx(before, abs=1e-4)
    assert any(name == "boat" and each.startswith("c") and chance >= 0.5 for (name, each), chance in after.items())


def test_new_examples_and_answers_train_again(own_workspace, add):
    for name in ("boat", "car"):
        lacq.learn_class(own_workspace, name, budget=0)
    add(own_workspace, "a", names={"boat": "boat"})
    assert trained(own_workspace) == ["boat"]
    add(own_workspace, "b")
    executor = Counting()
    lacq.add_rule(own_workspace, "boat(X) <- box_tall(X)", "rarely", executor=executor)
    assert executor.trained == ["boat", "car"]


@pytest.mark.parametrize("change", ["scene", "features", "record"])
def test_whatever_is_not_on_record_as_an_addition_trains_again(change, own_workspace, own_scenes, add, tmp_path):
    lacq.learn_class(own_workspace, "boat", budget=0)
    add(own_workspace, "a")
    if change == "scene":
        own_scenes["img0"]["objects"]["img0-0"]["w"] -= 1
        (tmp_path / "changed.json").write_text(json.dumps(own_scenes))
        lacq.ingest(own_workspace, tmp_path / "changed.json", replace=True)
    elif change == "features":
        with np.load(tmp_path / "new.npz") as new:
            np.savez(tmp_path / "changed.npz", ids=new["ids"], features=-new["features"])
        lacq.ingest(own_workspace, None, features=tmp_path / "changed.npz", replace=True)
    else:
        (own_workspace.path / "additions.json").write_bytes(b"\xff{")
    add(own_workspace, "b")
    assert trained(own_workspace) == ["boat"]
