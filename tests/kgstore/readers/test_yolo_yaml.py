import pytest

from kgstore.errors import InputError
from kgstore.readers import read_dataset
from tests.kgstore.readers import samples
from tests.kgstore.readers.samples import STREET, dump, names_in


def test_the_yaml_reads_as_its_folder(tmp_path):
    samples.yolo(tmp_path, STREET)
    assert read_dataset(tmp_path / "data.yaml") == read_dataset(tmp_path)


@pytest.mark.parametrize(
    "layout",
    [
        {"train": "mine/images"},
        {"train": "../mine/images", "path": "/content/elsewhere", "test": ""},
        {"val": ["ROOT/mine/images/"]},
        {"path": "mine", "train": "train.txt"},
        {"path": "ROOT/mine", "train": "images", "val": None},
        {"path": "mine", "validation": ["train.txt"]},
        {"train": "project-2/mine/images"},
        {"train": "C:\\data\\mine\\images"},
    ],
)
def test_only_the_dataset_that_it_describes_is_read(tmp_path, layout):
    samples.yolo(tmp_path / "mine", STREET)
    expected = read_dataset(tmp_path / "mine").scenes
    samples.yolo(tmp_path / "mine too", STREET)
    samples.gqa(tmp_path, STREET)
    (tmp_path / "mine" / "train.txt").write_text("./images/1.png\n\n/another/machine/images/2.png\n")
    dump(tmp_path / "a.yaml", {"names": ["other"] * 9})
    path = dump(tmp_path / "b.yaml", layout | {"names": list(names_in(STREET))})
    path.write_text(path.read_text().replace("ROOT", str(tmp_path)))
    assert read_dataset(path).scenes == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [({"epochs": 3}, "no `names`"), ({"names": ["a"], "train": "gone"}, "`train: gone` cannot be found")],
)
def test_a_yaml_that_describes_nothing_here_is_refused(tmp_path, content, cause):
    samples.yolo(tmp_path, STREET)
    with pytest.raises(InputError, match=cause):
        read_dataset(dump(tmp_path / "data.yaml", content))


def names(dataset):
    return dict(zip(*dataset.scenes.objects.select(["id", "name"]).to_pydict().values(), strict=True))


def test_a_split_may_lie_outside_the_yamls_folder(tmp_path):
    samples.yolo(tmp_path / "datasets" / "street", STREET)
    for layout in ({"path": "../datasets/street", "train": "images"}, {"train": "../datasets/street/images"}):
        dataset = read_dataset(dump(tmp_path / "configs" / "street.yaml", layout | {"nc": 4}))
        assert names(dataset) == {"1:0": "class_1", "1:1": "class_3", "2:0": "class_2", "2:1": "class_0"}
        assert dataset.photographs == tmp_path / "datasets" / "street" / "images"


@pytest.mark.parametrize("named", ["data.yaml", "."])
def test_a_missing_split_is_an_error_and_never_another_splits_folder(tmp_path, named):
    samples.yolo(tmp_path, STREET)
    dump(tmp_path / "data.yaml", {"train": "images", "val": "../valid/images", "nc": 4})
    with pytest.raises(InputError, match=r"`val: \.\./valid/images` cannot be found"):
        read_dataset(tmp_path / named)


def test_a_list_names_its_missing_line(tmp_path):
    samples.yolo(tmp_path, STREET)
    (tmp_path / "val.txt").write_text("./images/1.png\n./images/9.png\n")
    with pytest.raises(InputError, match=r"val\.txt: line 2: neither '\./images/9\.png'"):
        read_dataset(dump(tmp_path / "data.yaml", {"val": "val.txt", "nc": 4}))


def test_files_outside_the_splits_are_named_as_not_read(tmp_path):
    for split in ("train", "extra"):
        samples.yolo(tmp_path / split, STREET[:1])
    dataset = read_dataset(dump(tmp_path / "data.yaml", {"train": "train/images", "nc": 2}))
    assert "extra/labels/1.txt" in dataset.notes[0]
    assert dataset.notes[0].startswith("Not read:")


def test_each_dataset_in_a_folder_has_its_own_class_list(tmp_path):
    samples.yolo(tmp_path / "a", STREET[:1])
    samples.yolo(tmp_path / "b", STREET[1:])
    samples.yolo(tmp_path / "c", [STREET[0]._replace(id=3)])
    (tmp_path / "c" / "data.yaml").unlink()
    (tmp_path / "args.yaml").write_text("task: detect\nepochs: 3\nval: true\n")
    dataset = read_dataset(tmp_path)
    assert list(names(dataset).values()) == ["car", "wheel", "man", "café", "0", "1"]
    assert "Not read: args.yaml." in dataset.notes
    dump(tmp_path / "a" / "other.yaml", {"names": ["x", "y"]})
    with pytest.raises(InputError, match="give its classes different names"):
        read_dataset(tmp_path)


def test_a_split_does_not_take_in_the_folders_beside_it(tmp_path):
    samples.yolo(tmp_path / "held out", STREET[1:])
    (tmp_path / "held out" / "data.yaml").unlink()
    samples.yolo(tmp_path, STREET[:1])
    path = dump(tmp_path / "data.yaml", {"train": "images", "val": "held out/images", "nc": 2})
    assert read_dataset(path).records.splits() == {"1": "train", "2": "val"}
