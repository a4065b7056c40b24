"""Features by id, GQA's detections, labelled features and Animals with Attributes."""

import tempfile
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from kgstore import vectors
from kgstore.errors import InputError
from kgstore.readers import read_dataset, read_features
from tests.kgstore.readers import samples
from tests.kgstore.readers.samples import STREET, Picture, Thing, dump

CLASSES = ["grizzly+bear", "zebra", "giant+panda"]
ATTRIBUTES = np.array([[-1.0, 10], [20, 30], [40, 50]])


def saved(path, **arrays):
    np.savez(path, **arrays)
    return path


def by_id(features):
    return dict(zip(features.ids.to_pylist(), features.vectors.tolist(), strict=True))


@pytest.fixture
def street(tmp_path):
    return read_dataset(samples.gqa(tmp_path, STREET)).scenes


@pytest.mark.parametrize("kind", [int, float, str, bytes])
def test_ids_of_any_type_match_and_strays_are_counted(kind, street, tmp_path):
    file = saved(tmp_path / "f.npz", ids=np.array([22, 99, 11]).astype(kind), features=[[1], [2], [3]])
    left_out = Counter()
    assert by_id(read_features(file, street, left_out=left_out)) == {"22": [1], "11": [3]}
    assert left_out == {"rows of features that match no object": 1}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": ["11", "12"], "features": [[1.0], [np.nan]]}, r"features\[1\] holds NaN"),
        ({"ids": ["11"], "features": [[1e300]]}, "infinity"),
        ({"ids": ["11"], "features": [1.0]}, r"shaped \(objects, dimensions\)"),
        ({"ids": ["11"], "features": [[1.0], [2.0]]}, "'ids' is shaped .* 2 rows"),
        ({"ids": ["11", "11"], "features": [[1.0], [2.0]]}, "'11' has more than one row"),
        ({"ids": np.array(["11"], dtype=object), "features": [[1.0]]}, "'ids' is a pickled array"),
        ({"features": [[1.0]]}, "no array named 'ids'"),
        ({"ids": ["11"], "vectors": [[1.0]]}, "no array named 'features', only ids, vectors"),
        ({"ids": ["a"], "features": [[1.0]]}, "none of its ids, such as 'a'"),
    ],
)
def test_unusable_features_are_refused(arrays, message, street, tmp_path):
    with pytest.raises(InputError, match=rf"f\.npz: .*{message}"):
        read_features(saved(tmp_path / "f.npz", **arrays), street)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["f2", "f4", ">f4", "f8", "i2"])
def test_features_too_large_for_memory_come_as_a_map(kind, order, street, tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "IN_MEMORY_BYTES", 4)
    monkeypatch.setattr(vectors, "BLOCK_BYTES", 8)
    values = np.arange(12).reshape(4, 3).astype(kind, order=order)
    np.savez_compressed(tmp_path / "f.npz", ids=[22, 99, 11, 12], features=values)
    found = read_features(tmp_path / "f.npz", street)
    assert by_id(found) == {"22": [0, 1, 2], "11": [6, 7, 8], "12": [9, 10, 11]}
    assert not found.vectors.flags.writeable


def write_detections(folder, corners, count):
    dump(folder / "gqa_objects_info.json", {"1": {"objectsNum": count, "file": 0, "idx": 0}})
    with h5py.File(folder / "gqa_objects_0.h5", "w") as file:
        file["bboxes"], file["features"] = [corners], np.arange(len(corners), dtype="f4").reshape(1, -1, 1)
    return folder


def test_detections_go_to_objects_by_overlap_and_padding_is_ignored(tmp_path):
    things = [Thing(id, "a", (x, 0, 10, 10)) for id, x in ((1, 0), (2, 20), (3, 40))]
    rows = [[20, 0, 30, 10], [70, 70, 80, 80], [0, 0, 10, 10], [40, 0, 50, 10]]
    scenes = samples.gqa(tmp_path, [Picture(1, things, [])])
    dataset = read_dataset(scenes, features=write_detections(tmp_path / "objects", rows, count=3))
    assert by_id(dataset.features) == {"1": [2], "2": [0]}
    assert list(dataset.left_out.values()) == [1]
    (tmp_path / "objects" / "gqa_objects_0.h5").write_bytes(b"\x89HDF\r\n")
    with pytest.raises(InputError, match=r"gqa_objects_0\.h5: not a readable HDF5"):
        read_dataset(scenes, features=tmp_path / "objects")


@settings(max_examples=15)
@given(st.lists(samples.boxes, min_size=1, max_size=6, unique=True), st.randoms())
def test_each_object_finds_its_own_box_among_shuffled_detections(boxes, random):
    shuffled = random.sample(boxes, len(boxes))
    with tempfile.TemporaryDirectory() as folder:
        scenes = samples.gqa(Path(folder), [Picture(1, [Thing(n, "a", box) for n, box in enumerate(boxes)], [])])
        write_detections(Path(folder), [(x, y, x + w, y + h) for x, y, w, h in shuffled], len(boxes))
        features = read_dataset(scenes, features=folder).features
    assert by_id(features) == {str(n): [shuffled.index(box)] for n, box in enumerate(boxes)}


def test_real_detections(data):
    dataset = read_dataset(data / "gqa-photos", features=data / "gqa-photos" / "objects")
    assert len(dataset.features.ids) == 60
    assert dataset.left_out["objects' features, as no detection overlaps them by half"] == 135 - 60


@pytest.mark.parametrize(
    ("arrays", "names"),
    [
        ({"labels": ["cat", "", "dog"]}, ["cat", None, "dog"]),
        ({"names": ["cat", "cat", "dog"], "ids": [7, 8, 9]}, ["cat", "cat", "dog"]),
        ({"labels": [3, -1, 4]}, ["3", None, "4"]),
        ({"labels": [1, 0, 1], "names": ["cat", "dog"]}, ["dog", "cat", "dog"]),
        ({"labels": [1, 2, 1], "names": ["cat", "dog"]}, ["cat", "dog", "cat"]),
    ],
)
def test_plain_features_with_labels(arrays, names, tmp_path):
    dataset = read_dataset(saved(tmp_path / "f.npz", features=np.eye(3), **arrays))
    assert dataset.scenes.objects["name"].to_pylist() == names
    assert (len(dataset.scenes.images), dataset.scenes.objects["x"].null_count, dataset.known) == (3, 3, None)


def test_made_up_ids_are_stable_and_do_not_collide(tmp_path):
    first, again, other = (
        set(read_dataset(saved(tmp_path / "f.npz", features=np.eye(2) * scale, labels=labels)).features.ids.to_pylist())
        for scale, labels in ((1, ["a", "b"]), (1, ["c", "d"]), (2, ["a", "b"]))
    )
    assert first == again
    assert not first & other


def awa_lists(folder):
    (folder / "classes.txt").write_text("Animals\n" + "".join(f"{n:6}\t{name}\n" for n, name in enumerate(CLASSES, 1)))
    (folder / "testclasses.txt").write_text("giant+panda\n\n")
    np.savetxt(folder / "predicate-matrix-continuous.txt", ATTRIBUTES)


def awa_npz(folder, vectors, labels):
    awa_lists(folder)
    saved(folder / "features.npz", features=vectors, labels=labels)


def awa_text(folder, vectors, labels):
    awa_lists(folder)
    (inner := folder / "Features" / "ResNet101").mkdir(parents=True)
    np.savetxt(inner / "AwA2-features.txt", vectors)
    np.savetxt(inner / "AwA2-labels.txt", labels, fmt="%d")


def awa_mat(folder, vectors, labels):
    savemat(folder / "res101.mat", {"features": vectors.T, "labels": labels[:, None]})
    names = np.array(CLASSES, dtype=object)[:, None]
    trained = np.flatnonzero(labels < 3)[:, None] + 1
    savemat(folder / "att_splits.mat", {"att": ATTRIBUTES.T, "allclasses_names": names, "trainval_loc": trained})


@pytest.mark.parametrize("write", [awa_npz, awa_text, awa_mat])
@settings(max_examples=8)
@given(st.lists(st.integers(1, 3), max_size=5), st.integers(1, 4))
def test_every_layout_of_awa(write, more, dimensions):
    labels = np.array([1, 2, *more])
    vectors = np.random.default_rng(0).random((len(labels), dimensions), dtype=np.float32)
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), vectors, labels)
        dataset = read_dataset(folder)
    assert dataset.scenes.objects["name"].to_pylist() == [CLASSES[label - 1].replace("+", " ") for label in labels]
    assert np.array_equal(dataset.features.vectors, vectors)
    assert dataset.known == ("grizzly bear", "zebra")
    assert dataset.descriptions["grizzly bear"].tolist() == [30, 10]


@pytest.mark.parametrize("write", [awa_npz, awa_text, awa_mat])
def test_awa_refuses_labels_from_zero_and_cut_off_features(write, tmp_path):
    write(tmp_path, np.ones((3, 40)), np.array([1, 0, 2]))
    with pytest.raises(InputError, match="in row 2 is not a class from 1 to 3"):
        read_dataset(tmp_path)
    file = max(tmp_path.rglob("*.*"), key=lambda file: file.stat().st_size)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match=file.name):
        read_dataset(tmp_path)


def test_real_awa(data):
    dataset = read_dataset(data / "awa")
    assert (dataset.features.vectors.shape, len(dataset.known), len(dataset.descriptions)) == ((9780, 256), 40, 50)
    assert "giant panda" not in dataset.known
    assert min(description.min() for description in dataset.descriptions.values()) >= 0
    assert read_dataset(data / "awa", features=data / "awa" / "features.npz").scenes == dataset.scenes
