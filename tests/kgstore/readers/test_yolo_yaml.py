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
    ],
)
def test_only_the_dataset_that_it_describes_is_read(tmp_path, layout):
    samples.yolo(tmp_path / "mine", STREET)
    expected = read_dataset(tmp_path / "mine").scenes
    samples.yolo(tmp_path / "mine too", STREET)
    samples.gqa(tmp_path, STREET)
    dump(tmp_path / "a.yaml", {"names": ["other"] * 9})
    path = dump(tmp_path / "b.yaml", layout | {"names": list(names_in(STREET))})
    path.write_text(path.read_text().replace("ROOT", str(tmp_path)))
    assert read_dataset(path).scenes == expected


@pytest.mark.parametrize(
    ("content", "cause"), [({"epochs": 3}, "no `names`"), ({"names": ["a"], "train": "gone"}, "no label file")]
)
def test_a_yaml_that_describes_nothing_here_is_refused(tmp_path, content, cause):
    samples.yolo(tmp_path, STREET)
    with pytest.raises(InputError, match=cause):
        read_dataset(dump(tmp_path / "data.yaml", content))
