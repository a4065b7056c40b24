import json

import pytest

from kgstore.errors import InputError
from kgstore.readers import read_dataset
from lacq.bench.speed.inputs import write_input


def test_copies_multiply_the_data_under_new_ids(data, tmp_path):
    once = read_dataset(data / "gqa-photos").scenes.counts
    made = write_input(data / "gqa-photos", tmp_path / "thrice", copies=3, classes=2)
    thrice = read_dataset(made.scenes, features=made.features)
    assert vars(thrice.scenes.counts) == {name: 3 * count for name, count in vars(once).items()}
    assert len(thrice.features.ids) == made.objects


def test_data_with_few_names_is_refused(demo_files, tmp_path):
    with pytest.raises(InputError, match="more than 50 names"):
        write_input(demo_files.scenes, tmp_path / "copy", copies=1, classes=2)


def test_every_stage_reports_a_figure_and_its_memory(data, command_line):
    options = "--scale", 1, "--store", "embedded", "--classes", 0, "--json"
    rows = json.loads(command_line("bench", "speed", data / "gqa-photos", *options).stdout)["rows"]
    assert {"json.load (baseline)", "ingest", "first question", "HTTP answer, median"} <= {r["figure"] for r in rows}
    assert all(row["value"] > 0 and row["peak_mb"] > 0 for row in rows)
