import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from kgstore.features import Features
from lacq.bench import results
from lacq.bench.plots import plot_lines
from lacq.bench.results import ResultCache, digest, markdown, summarise, table

CELLS = [
    {"method": "a", "budget": 0, "map": 0.2, "top1": None},
    {"method": "a", "budget": 5, "map": 0.5, "top1": None},
    {"method": "a", "budget": 0, "map": 0.4, "top1": None},
]
ROWS = summarise(CELLS, by=["method", "budget"], measures=["map", "top1"])


def test_rows_have_the_mean_and_spread_over_seeds():
    both, one = ROWS
    assert (both["map"], both["map_spread"], both["seeds"]) == pytest.approx((0.3, 0.02**0.5, 2))
    assert (one["map"], one["map_spread"], one["top1"]) == (0.5, None, None)


def test_a_table_shows_the_spread_beside_the_mean():
    columns = ["budget", "map", "top1"]
    assert markdown(columns, table(ROWS, columns)).splitlines()[2:] == ["| 0 | 0.300 ± 0.141 |  |", "| 5 | 0.500 |  |"]


def test_a_record_returns_only_work_on_the_same_data_settings_and_code(tmp_path, monkeypatch):
    def kept(data, key, value):
        return ResultCache(tmp_path, data).rows(key, lambda: [{"value": value}])[0]["value"]

    assert [kept("data", 1, "first"), kept("data", 1, "again")] == ["first", "first"]
    assert [kept("other", 1, "data"), kept("data", 2, "settings")] == ["data", "settings"]
    monkeypatch.setattr(results, "code_version", lambda: "changed")
    assert kept("data", 1, "code") == "code"


def test_a_digest_sees_every_part_of_the_data():
    ids, vectors = pa.array(["a", "b"]), np.eye(2, dtype=np.float16)
    variants = [(ids, vectors), (ids[::-1], vectors), (ids, vectors[::-1]), (ids, vectors.reshape(1, 4))]
    assert len({digest(Features(*variant)) for variant in variants}) == len(variants)
    assert digest(Features(ids, vectors.copy())) == digest(Features(ids, vectors))
    assert digest([1, 23]) != digest([12, 3])


def test_a_plot_leaves_out_a_measure_that_no_row_has(tmp_path):
    for name, measures in {"one": {"map": "mAP"}, "two": {"map": "mAP", "top1": "top-1"}}.items():
        plot_lines(tmp_path / name, {"panel": ROWS}, x="budget", x_label="questions", measures=measures, title="$^$")
    assert Image.open(tmp_path / "one").tobytes() == Image.open(tmp_path / "two").tobytes()
