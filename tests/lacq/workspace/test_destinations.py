import json

import pytest
from PIL import Image

import lacq
from kgstore.errors import InputError
from lacq.workspace.destinations import file_destination
from tests.kgstore.readers import samples

COMMANDS = [["export", "--format", "gqa"], ["report"], ["rules", "export"], ["survey", "export", "--budget", 1]]


@pytest.fixture
def taught(demo_command_line):
    demo_command_line("learn-class", "car", "--budget", 0, "--oracle", "synthetic")
    return demo_command_line


@pytest.mark.parametrize("layout", [{}, {"indent": 0}, {"indent": 0, "separators": (",", ":")}, {"indent": "\t"}])
@pytest.mark.parametrize("write", [samples.gqa, samples.coco])
def test_a_dataset_is_kept_however_it_is_laid_out(tmp_path, write, layout):
    path = tmp_path / "mine.json"
    path.write_text(json.dumps(json.loads(write(tmp_path, samples.STREET).read_bytes()), **layout))
    with pytest.raises(InputError, match="would be lost"):
        file_destination(None, path)


def test_each_command_replaces_its_own_output_and_never_a_dataset(taught, tmp_path):
    dataset = samples.gqa(tmp_path / "data", samples.STREET).rename(tmp_path / "mine.json")
    before = dataset.read_bytes()
    for number, command in enumerate(COMMANDS):
        assert "would be lost" in taught.error(*command, "-o", dataset)
        for _ in range(2):
            taught(*command, "-o", tmp_path / f"{number}.json")
    assert dataset.read_bytes() == before
    for format, name in [("csv", "objects.csv"), ("jsonl", "lines.json")] * 2:
        taught("export", "--format", format, "-o", tmp_path / name)
    assert "is a survey" in taught.error("export", "--format", "csv", "-o", tmp_path / "3.json")


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_picture_replaces_an_earlier_one_and_never_a_photograph(taught, tmp_path, suffix):
    photograph = tmp_path / f"street.{suffix}"
    Image.new("RGB", (8, 8)).save(photograph)
    before = photograph.read_bytes()
    with lacq.Workspace(taught.path) as workspace:
        car = lacq.label_table(workspace, "car")["object_id"][0].as_py()
    assert "would be lost" in taught.error("explain", car, "-o", photograph)
    assert photograph.read_bytes() == before
    for _ in range(2):
        taught("explain", car, "-o", photograph.with_stem("why"))


@pytest.mark.parametrize(
    ("command", "name", "remedy"),
    [
        (["export"], "labels.csv", "`lacq correct`"),
        (["export"], "labels.jsonl", "`lacq correct`"),
        (["export", "--format", "coco"], "labels.json", "`lacq correct`"),
        (["rules", "export"], "rules.txt", "`lacq rules add`"),
        (["rules", "export", "--format", "cypher"], "rules.cypher", "choose another name"),
    ],
)
def test_an_export_that_was_edited_is_not_replaced(taught, tmp_path, command, name, remedy):
    path = tmp_path / name
    for _ in range(2):
        taught(*command, "-o", path)
    written = path.read_bytes()
    for edited in (written.replace(b"e", b"E", 1), written + b"# checked\n"):
        path.write_bytes(edited)
        message = taught.error(*command, "-o", path)
        assert "edits would be lost" in message and remedy in message
        assert path.read_bytes() == edited
    path.unlink()
    taught(*command, "-o", path)


def test_an_edited_copy_of_an_export_is_not_replaced(taught, tmp_path):
    (tmp_path / "copy.csv").write_text(taught("export").stdout.replace(",", ";"))
    assert "`lacq correct`" in taught.error("export", "-o", tmp_path / "copy.csv")
