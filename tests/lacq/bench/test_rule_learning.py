"""The rule-learning benchmark, on stored features of real photographs. Its answers and text vectors are simulated."""

import csv
import shutil

import numpy as np
import pytest

import lacq
from kgstore.errors import InputError
from lacq.bench import labels_data
from lacq.bench.rule_learning import EXACT, LACQ
from lacq.core.maths import unit


def test_each_method_is_scored_against_the_exact_search(data, command_line, tmp_path, monkeypatch):
    random, source = np.random.default_rng(0), data / "photo-sets/construction"
    monkeypatch.setattr(
        labels_data, "encode_texts", lambda _, texts, __: 100 * unit(random.normal(size=(len(texts), 768)))
    )
    for name in labels_data.FEATURE_FILES.values():
        shutil.copy(source / name, tmp_path)
    with (source / "objects.csv").open() as lines, (tmp_path / "objects.csv").open("w") as out:
        csv.writer(out).writerows(list(csv.reader(lines))[:600])
    options = "--examples", 2, "--seeds", 1, "--processes", 1, "-o", tmp_path / "out"
    rows = {row["method"]: row for row in command_line.json("bench", "rules", tmp_path, *options)["rows"]}
    assert list(rows) == [EXACT, "lacq, untrained", "lacq, thresholded", LACQ]
    assert len({row["ap"] for row in rows.values()}) == 4
    assert rows[LACQ]["gain"] == pytest.approx(rows[LACQ]["ap"] - rows[EXACT]["ap"])
    assert "lacq, untrained" in (tmp_path / "out/table.md").read_text()


def test_no_example_is_refused(tmp_path):
    with pytest.raises(InputError, match="1 or more"):
        lacq.bench_rules(tmp_path, examples=[0])
