"""The questions benchmark, on stored features of real photographs, with random text vectors."""

import csv
import json

import numpy as np
import pytest

from lacq.bench import labels_data


@pytest.fixture
def run(data, command_line, tmp_path, monkeypatch):
    def encode(recipe, prompts, progress):  # in place of a download of 1.5 GB
        return np.random.default_rng(len(prompts)).normal(0, 4, (len(prompts), 768))

    def run(*options):
        shared = "--seeds", 1, "--processes", 1, "--seconds", 20, "-o", tmp_path
        report = command_line.json("bench", "questions", data / "photo-sets/construction", *shared, *options)
        return report, json.loads((tmp_path / "results.json").read_text())["runs"]

    monkeypatch.setattr(labels_data, "encode_texts", encode)
    monkeypatch.setattr(labels_data, "recipe_for", str)
    return run


def test_each_kind_gets_the_same_seconds(run):
    report, runs = run("--questions", "rules", "--questions", "objects")
    assert {(each["questions"], len(each["asked"])) for each in runs} == {("none", 0), ("rules", 2), ("objects", 5)}
    ap = {(row["names"], row["questions"]): row["ap"] for row in report["rows"]}
    assert ap["meaningless", "objects"] > ap["meaningless", "none"] + 0.03


def test_a_file_is_asked_under_the_true_name_and_what_it_lacks_is_listed(run, tmp_path):
    (tmp_path / "answers.csv").write_text("question,answer\n")
    report, _ = run("--questions", "rules", "--answers", tmp_path / "answers.csv")
    lacking = (tmp_path / "unanswered.txt").read_text().splitlines()
    assert len(lacking) == report["unanswered"] > 4
    assert not any("part 1" in text for text in lacking)
    with (tmp_path / "answers.csv").open("a", newline="") as stream:
        csv.writer(stream).writerows((text, "rarely") for text in lacking)
    _, runs = run("--questions", "rules", "--answers", tmp_path / "answers.csv")
    assert {each["asked"][0][1] for each in runs if each["asked"]} == {"rarely"}
