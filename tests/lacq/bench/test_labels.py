"""The labels benchmark, on stored features of real photographs. Its answers are simulated."""

import csv
import shutil

import numpy as np
import pytest

import lacq
from kgstore.errors import InputError
from kgstore.progress import silent
from lacq.bench.labels import BASELINE, LACQ, honesty
from lacq.bench.labels_data import FEATURE_FILES, read_labelled
from lacq.bench.labels_methods import LabelsTrial
from lacq.core.query import AggregatedAnswer
from lacq.core.strategy import Problem
from lacq.model.learner import Learner
from lacq.model.settings import Settings
from lacq.questions.objects import ObjectQuery
from rulelearn.task import Target


def bench(data, folder, output, **options):
    options = {"seeds": 1, "budgets": (0, 11), "processes": 1} | options
    return lacq.bench_labels(folder, name_vectors=data / "photo-sets/names.npz", output=output, **options)


@pytest.mark.parametrize("name", ["construction", "chess", "voc"])
def test_lacq_beats_logistic_regression_and_gains_from_answers(data, tmp_path, name):
    results = bench(data, data / "photo-sets" / name, tmp_path, seeds=2)
    f1, ap = ({(row["method"], row["budget"]): row[key] for row in results.rows} for key in ("f1", "ap"))
    assert f1[LACQ, 11] > f1[BASELINE, 11] + 0.05
    assert ap[LACQ, 11] > ap[BASELINE, 11]
    assert f1[LACQ, 11] > f1[LACQ, 0] > f1[BASELINE, 0]


def test_without_lists_the_commonest_class_is_known(data, command_line, tmp_path):
    source, folder = data / "photo-sets/construction", tmp_path / "own"
    folder.mkdir()
    for name in FEATURE_FILES.values():
        shutil.copy(source / name, folder)
    with (source / "objects.csv").open() as lines, (folder / "objects.csv").open("w") as out:
        csv.writer(out).writerows(list(csv.reader(lines))[:600])
    options = "--name-vectors", data / "photo-sets/names.npz", "--seeds", 1, "--budget", 2, "--processes", 1
    report = command_line.json("bench", "labels", folder, *options, "--without", "name", "-o", tmp_path / "out")
    assert [row["method"] for row in report["rows"]] == [LACQ, BASELINE, "the name alone", "lacq, without name"]
    assert report["rows"][0]["ap"] != report["rows"][-1]["ap"]
    assert {run["target"] for run in bench(data, folder, tmp_path).runs} == {"helmet", "vest", "no-vest"}
    (folder / "targets.txt").write_text("helmets\n")
    with pytest.raises(InputError, match=r"targets\.txt: no box is named 'helmets'"):
        bench(data, folder, tmp_path)


def test_advice_is_judged_only_where_the_outcome_is_known():
    held = {"precision_held": True, "missed_held": False, "precision_width": None, "recall_width": 0.2, "budget": 0}
    said = [(True, True), (True, False), (False, True), (False, True), (True, None)]
    found = honesty(held | {"advised": advised, "could_stop": could} for advised, could in said)
    assert (found["advice_right"], found["advice_given"]) == (0.5, pytest.approx(1 / 3))
    assert (found["precision_held"], found["missed_held"], found["precision_width"]) == (1, 0, None)


def test_answers_about_one_kind_of_member_leave_the_other_that_an_example_shows(data, tmp_path):
    voc, *_ = read_labelled(data / "photo-sets/voc", None, data / "photo-sets/names.npz", tmp_path, silent)
    trial, recalls = LabelsTrial(voc, 0, (), Settings()), []
    for names in zip(voc.targets[::2], voc.targets[1::2], strict=False):
        kinds, said = [voc.snapshot.named(name) for name in names], []
        target = Target("both", np.sort([*map(trial.example, names)]))
        learner = Learner(Problem(trial.items, (target,), {}), sample=trial.sample)
        for _ in range(15):
            query = learner.propose("both", said, (ObjectQuery,), {each.query for each in said}).query
            is_member = float((kinds[0] | kinds[1])[trial.items.rows_of([query.ids])[0]])
            said.append(AggregatedAnswer(query, is_member, is_member))
        chances = learner.fit(said).probabilities["both"]
        recalls.append(min(np.mean(chances[kind] > 0.5) for kind in kinds))
    assert np.median(recalls) > 0.6, recalls
