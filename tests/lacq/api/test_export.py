import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

import lacq
from kgstore.readers import read_dataset
from lacq.api.export import label_table, ranking_of
from lacq.core.labels import Labels
from tests.kgstore.readers import samples
from tests.kgstore.strategies import rows_of


@pytest.fixture
def taught(demo_command_line):
    demo_command_line("learn-class", "car", "--budget", 0, "--oracle", "synthetic")
    return demo_command_line


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@given(st.lists(st.floats(0, 1, width=32), min_size=1), st.data())
def test_rounding_neither_crosses_the_threshold_nor_makes_ties(values, data):
    values = np.array(values, np.float32)
    values = np.concatenate([values, np.nextafter(values, np.float32(0))])
    labels = Labels(np.arange(len(values))[:, None], values, np.zeros(len(values), np.int8))
    whole = ranking_of(labels, 0)
    assert np.array_equal(whole.probabilities.astype(np.float32), np.sort(values)[::-1])
    assert np.array_equal(values[whole.objects[:, 0]], np.sort(values)[::-1])
    near = data.draw(st.sampled_from(whole.probabilities.tolist()))
    for threshold in (near, np.nextafter(near, 0), np.nextafter(near, 1), float(np.float32(near))):
        expected = whole.probabilities[whole.probabilities >= threshold]
        assert np.array_equal(ranking_of(labels, threshold).probabilities, expected)


def test_csv_has_the_likely_labels_and_at_zero_the_whole_pool(taught):
    likely, everything = rows(taught("export", "car")), rows(taught("export", "--min-probability", 0))
    assert list(likely[0]) == ["object_id", "image_id", "class", "probability", "source"]
    assert likely == [row for row in everything if float(row["probability"]) >= 0.5]
    assert sum(row["source"] == "example" for row in likely) == 25
    with lacq.Workspace(taught.path) as workspace:
        known, objects = set(workspace.known()) - {"car"}, workspace.store.scenes().objects.to_pylist()
        table = label_table(workspace, "car").to_pylist()
    pool = {(thing["id"], thing["image_id"]) for thing in objects if thing["name"] not in known}
    assert {(row["object_id"], row["image_id"]) for row in everything} == pool
    assert table == [row | {"probability": float(row["probability"])} for row in likely]


@pytest.mark.parametrize("format", ["gqa", "coco"])
def test_a_simulation_ingests_back_to_the_same_data(taught, tmp_path, format):
    report = taught.json("export", "--format", format, "-o", tmp_path / "out.json")
    assert report["labels"] == {"car": len(rows(taught("export")))}
    with lacq.Workspace(taught.path) as workspace, lacq.Workspace(tmp_path / "again") as again:
        lacq.ingest(again, tmp_path / "out.json")
        assert rows_of(again.store.scenes()) == rows_of(workspace.store.scenes())
        added = lacq.ingest(workspace, tmp_path / "out.json").added
    assert (added.images, added.objects, added.relations) == (0, 0, 0)


def test_a_training_set_from_a_simulation_holds_no_withheld_name(taught, tmp_path):
    taught("export", "--format", "coco", "--for-training", "-o", tmp_path / "out.json")
    coco = COCO(tmp_path / "out.json")
    with lacq.Workspace(taught.path) as workspace:
        assert {category["name"] for category in coco.cats.values()} == {*workspace.known(), "car"}
    cars = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(catNms=["car"])))
    assert sorted(car["score"] for car in cars) == sorted(float(row["probability"]) for row in rows(taught("export")))
    assert "car" not in read_dataset(tmp_path / "out.json").scenes.objects["name"].to_pylist()


def test_json_lines_go_to_stdout_with_nothing_else(taught):
    lines = taught("export", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["object_id"] for line in lines] == [row["object_id"] for row in rows(taught("export"))]


def test_each_mistake_gets_one_line_and_changes_nothing(taught, tmp_path):
    manifest = taught.path / "workspace.json"
    before = manifest.read_bytes()
    assert "did you mean 'car'" in taught.error("export", "cars")
    assert "inside the workspace" in taught.error("export", "-o", manifest)
    assert "-o DIR" in taught.error("export", "--format", "yolo")
    assert "is a folder" in taught.error("export", "-o", tmp_path)
    assert "no folder" in taught.error("export", "-o", tmp_path / "absent" / "out.csv")
    assert "new or empty folder" in taught.error("export", "--format", "yolo", "-o", tmp_path)
    assert "coco, yolo, voc" in taught.error("export", "--for-training")
    assert "between 0 and 1" in taught.error("export", "--min-probability", "nan")
    assert "'jsonl'" in taught("export", "--format", "json", status=2).stderr
    taught("export", "--json", status=2)
    assert manifest.read_bytes() == before


def test_a_workspace_in_the_current_folder_takes_exports_beside_its_own_files(taught, monkeypatch):
    monkeypatch.chdir(taught.path)
    for place in ("cars.csv", "results/cars.csv"):
        taught("export", "-o", place)
        assert (taught.path / place).read_text() == taught("export").stdout
    taught("export", "--format", "model", "-o", "model")
    (fit,) = taught.path.glob("results/lacq-*")
    (taught.path / "link").symlink_to("features.arrow")
    for place in (".", "checks", "graph/graph.lbug", "synonyms.json", "results.lock", "link", fit / "checksums.json"):
        assert "lacq's own" in taught.error("export", "-o", place)


def test_a_file_never_gets_a_format_that_its_suffix_belies(taught, tmp_path):
    taught("export", "-o", tmp_path / "cars.jsonl")
    assert (tmp_path / "cars.jsonl").read_text() == taught("export", "--format", "jsonl").stdout
    for name in ("cars.json", "cars.xlsx"):
        assert "--format" in taught.error("export", "-o", tmp_path / name)


@pytest.mark.parametrize(
    ("write", "format"), [(samples.coco, "coco"), (samples.gqa, "gqa"), (samples.csv_tables, "csv")]
)
def test_an_export_replaces_an_earlier_one_but_not_a_dataset(taught, tmp_path, write, format):
    dataset = write(tmp_path / "data", samples.STREET)
    before = dataset.read_bytes()
    assert "would be lost" in taught.error("export", "--format", format, "-o", dataset)
    assert dataset.read_bytes() == before
    for _ in range(2):
        taught("export", "--format", format, "-o", dataset.with_stem("labelled"))
