import numpy as np
import pyarrow as pa
import pytest

from kgstore import vectors
from kgstore.errors import InputError
from kgstore.features import Features
from lacq.workspace.features import features_version, load_features, merged_features, save_features
from lacq.workspace.workspace import Workspace


@pytest.fixture(autouse=True, params=["in memory", "through a file, a row at a time"])
def size(request, monkeypatch):
    if request.param != "in memory":
        monkeypatch.setattr(vectors, "IN_MEMORY_BYTES", 1)
        monkeypatch.setattr(vectors, "BLOCK_BYTES", 1)


def features(dtype=np.float16, **rows):
    return Features(pa.array(rows), np.array(list(rows.values()), dtype))


def add_features(workspace, new, *, replace=False):
    save_features(workspace, merged_features(load_features(workspace), new, replace=replace))


def stored(workspace):
    found = load_features(workspace)
    return dict(zip(found.ids.to_pylist(), found.vectors.tolist(), strict=True))


def test_features_add_up_and_a_repeat_changes_nothing(tmp_path):
    workspace, twin = Workspace(tmp_path / "a"), Workspace(tmp_path / "b")
    assert (load_features(workspace), features_version(workspace)) == (None, "")
    add_features(workspace, features(a=[1, 2]))
    first = features_version(workspace)
    add_features(workspace, features(np.float32, a=[1, 2]))
    add_features(twin, features(a=[1, 2]))
    assert features_version(workspace) == features_version(twin) == first
    add_features(workspace, features(np.float32, b=[3, 1e6], a=[1, 2]))
    assert stored(workspace) == {"a": [1, 2], "b": [3, 1e6]}
    assert features_version(workspace) != first


def test_other_values_and_another_dimension_need_replace(tmp_path):
    workspace = Workspace(tmp_path)
    add_features(workspace, features(a=[1, 2], b=[3, 4]))
    mapped = load_features(workspace)
    with pytest.raises(InputError, match="object 'b' already has different features"):
        add_features(workspace, features(b=[5, 6]))
    with pytest.raises(InputError, match="1 dimensions and the workspace's have 2"):
        add_features(workspace, features(b=[5]))
    add_features(workspace, features(b=[5, 6]), replace=True)
    assert stored(workspace) == {"a": [1, 2], "b": [5, 6]}
    add_features(workspace, features(b=[5]), replace=True)
    assert stored(workspace) == {"b": [5]}
    assert mapped.vectors.tolist() == [[1, 2], [3, 4]]
