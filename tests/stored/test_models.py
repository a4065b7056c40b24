"""A model that an earlier release saved goes on predicting the same."""

import shutil

import pyarrow.csv
import pytest

import lacq
from lacq.api.saved_model import FORMAT
from tests.stored.make_models import HERE, TEACHING


def by_label(table):
    return {(row["class"], row["object_id"]): row["probability"] for row in table.to_pylist()}


@pytest.mark.parametrize("kind", TEACHING)
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_it_predicts_what_it_did(number, kind, tmp_path):
    shutil.unpack_archive(HERE / f"models-{number}.zip", tmp_path)
    expected = by_label(pyarrow.csv.read_csv(tmp_path / f"{kind}.csv"))
    model = lacq.load_model(tmp_path / kind)
    found = model.predict(tmp_path / "sceneGraphs.json", features=tmp_path / "simulated.npz", min_probability=0)
    assert max(expected.values()) > 0.5
    assert by_label(found) == pytest.approx(expected, rel=1e-3, abs=1e-5)
