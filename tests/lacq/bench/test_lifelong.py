import json

from lacq.bench import lifelong, relations
from tests.lacq.bench.planted import write_planted


def test_the_sequence_is_scored_four_ways_and_a_second_run_resumes(command_line, tmp_path, monkeypatch):
    scenes, features = write_planted(tmp_path)
    arguments = (
        "bench",
        "lifelong",
        scenes,
        "--features",
        features,
        "--seeds",
        1,
        "--processes",
        1,
        "-o",
        tmp_path / "o",
    )
    document = command_line.json(*arguments)
    rows = {row["method"]: row for row in document["rows"]}
    assert list(rows) == [lifelong.ALONE, lifelong.COMPETING, lifelong.MENTIONING, lifelong.BOTH]
    assert rows[lifelong.ALONE]["mentions"] == rows[lifelong.ALONE]["last_gain"] == 0
    assert rows[lifelong.BOTH]["last"] > 0.5  # chance is a quarter
    assert [row["questions"] for row in document["budgets"]] == [20, 20]
    assert document["speed"][0]["classes"] == 4
    monkeypatch.setattr(lifelong, "build_strategy", None)
    assert command_line.json(*arguments) == document == json.loads((tmp_path / "o" / "results.json").read_text())


def test_a_relation_is_scored_beside_its_baselines(command_line, demo_files, tmp_path):
    options = "--relations", 1, "--seeds", 1, "--processes", 1, "-o", tmp_path / "o"
    rows = {row["method"]: row for row in command_line.json("bench", "relations", demo_files.scenes, *options)["rows"]}
    assert list(rows) == [
        relations.NAME_PAIRS,
        relations.LOGISTIC,
        relations.UNASKED,
        relations.ASKED,
        relations.PAIRS,
        relations.EVERY_LABEL,
    ]
    assert all(0.1 < row["map"] <= 1 for row in rows.values())  # chance is 0.03
