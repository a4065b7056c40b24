"""A user's own data, in which some members of every class have their name."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lacq
from kgstore.comparing import with_columns
from kgstore.readers import read_dataset
from lacq.workspace.demo_data import write_demo_data
from lacq.workspace.features import save_features


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    files = write_demo_data(tmp_path_factory.mktemp("partly"), images=400)
    return read_dataset(files.scenes, features=files.features)


@pytest.mark.parametrize("name", ["kite", "bird", "person"])
def test_the_unnamed_members_are_labelled(dataset, tmp_path, name):
    objects = dataset.scenes.objects
    is_named = np.random.default_rng(5).random(len(objects)) < 0.3
    names = pc.if_else(is_named, objects["name"], pa.scalar(None, pa.string()))
    hidden = set(objects["id"].filter(pc.and_not(pc.equal(objects["name"], name), pa.array(is_named))).to_pylist())
    with lacq.Workspace(tmp_path) as workspace:
        workspace.store.load(replace(dataset.scenes, objects=with_columns(objects, name=names)), known=None)
        save_features(workspace, dataset.features)
        lacq.learn_class(workspace, name, budget=0)
        labels = lacq.label_table(workspace, name).to_pylist()
    guessed = {label["object_id"] for label in labels if label["source"] == "model"}
    assert len(guessed & hidden) > 0.7 * len(guessed)
    assert len(guessed & hidden) > 0.7 * len(hidden)
