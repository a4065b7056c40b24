import json

import numpy as np
import pytest

from kgstore.errors import InputError
from lacq.bench import jobs
from lacq.bench.experiments import AUTO, LACQ, LISTED, OBJECTS, RECORDED, Experiments
from lacq.bench.gqa import bench_gqa, read_corpus
from lacq.bench.measures import calibration_error, label_counts
from lacq.bench.trial import Trial
from lacq.core.strategies import build_strategy
from lacq.session.budget import Budget
from tests.lacq.bench.planted import planted_corpus, quick_baselines, write_planted


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_planted(tmp_path_factory.mktemp("planted"))


def test_the_command_reports_every_row_and_writes_tables_and_plots(command_line, files, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "Baselines", quick_baselines)
    output = tmp_path / "out"
    arguments = ["bench", "gqa", files[0], "--features", files[1], "--examples", 2, "--seeds", 1, "--processes", 1]
    arguments += ["--baselines", "--max-budget", 5, "--alone", "--exact-only", "--stress", "-o", output]
    document = command_line.json(*arguments)
    rows = {(row["method"], row["pool"], row["budget"]): row for row in document["rows"]}
    assert [budget for method, _, budget in rows if method in (LACQ, OBJECTS, AUTO)] == [0, 5, 15, 11, 34, None]
    assert len(rows) == 6 + 3 + 4 + 5 * 2 * 3 * 3
    assert all(0 < rows[LACQ, "natural", 5][measure] <= 1 for measure in ("top1", "top1_graph", "map"))
    assert rows[OBJECTS, "natural", 11]["seconds"] == pytest.approx(11 * 3.7)
    assert 0 < rows[AUTO, "natural", None]["seconds"] <= 42
    assert {(row["condition"], row["budget"]) for row in document["stress"]} > {("plain", 0), ("plain", 5)}
    assert json.loads((output / "results.json").read_text()) == document
    assert len(list(output.glob("*.png"))) == 8
    assert "simulated" in command_line(*arguments).stdout
    assert "false_positives" in (output / "table.md").read_text()


def test_recorded_answers_are_used_and_missing_ones_are_listed(command_line, files, tmp_path):
    answers, listed, missing = tmp_path / "answers.csv", tmp_path / "listed.txt", tmp_path / "unanswered.txt"
    answers.write_text("question,answer\n")
    listed.write_text(read_corpus(files[0]).targets[0])
    arguments = ["bench", "gqa", files[0], "--features", files[1], "--examples", 1, "--seeds", 1, "--processes", 1]
    arguments += ["--answers", answers, "--classes", listed, "-o", tmp_path]

    def run():
        document = command_line.json(*arguments)
        assert document["answers"] == "recorded"
        assert [row["method"] for row in document["rows"]] == [RECORDED, LISTED] * 2
        return [row["map"] for row in document["rows"] if row["method"] == RECORDED]

    before, after = run()
    assert before == after
    questions = missing.read_text().splitlines()
    answers.write_text("question,answer\n" + "".join(f"{text},always\n" for text in questions))
    assert before == run()[0] != run()[1]
    assert not missing.exists() or set(questions).isdisjoint(missing.read_text().splitlines())
    listed.write_text("unicorn")
    assert "'unicorn' is not one of" in command_line.error(*arguments)


def test_an_interrupted_run_resumes_and_other_data_starts_afresh(files, tmp_path, monkeypatch):
    ran, rows_of = [], Experiments.rows

    def rows(experiments, method):
        ran.append(method)
        if ran == [LACQ, OBJECTS]:
            raise KeyboardInterrupt
        return rows_of(experiments, method)

    def run(**options):
        return bench_gqa(files[0], examples=[1], seeds=1, processes=1, output=tmp_path, **options).rows

    monkeypatch.setattr(Experiments, "rows", rows)
    with pytest.raises(KeyboardInterrupt):
        run()
    assert {row["top1"] for row in run()} == {None}
    assert ran == [LACQ, OBJECTS, OBJECTS, AUTO]
    assert None not in {row["top1"] for row in run(features=files[1])}


def test_parallel_processes_give_the_same_rows(files, tmp_path):
    one, two = (
        bench_gqa(files[0], features=files[1], examples=[1], seeds=2, processes=count, output=tmp_path / str(count))
        for count in (1, 2)
    )
    assert one.rows == two.rows
    assert one.rows[0]["map_spread"] > 0


def test_the_first_questions_of_a_long_run_are_those_of_a_short_one(tmp_path):
    trial = Trial.of(planted_corpus(), 0)
    targets = trial.targets(2)
    strategy, experiments = build_strategy(LACQ, trial.problem(targets)), Experiments(trial, 2, tmp_path)
    long, short = (experiments.run_session(strategy, targets, "rules", Budget(budget)) for budget in (6, 2))
    assert long.first(2) == short != long


def test_the_oracles_data_never_holds_a_test_image(files):
    with pytest.raises(InputError, match="needs images of its own"):
        read_corpus(files[0], oracle_data=files[0])


def test_a_dataset_with_too_few_names_is_refused(command_line, demo_files, tmp_path):
    assert "too little data" in command_line.error("bench", "gqa", demo_files.scenes, "-o", tmp_path, "--processes", 1)


def test_calibration_error_and_counts_by_hand():
    outcomes = [(np.array([0.05, 0.25, 0.25]), np.array([1, 1, 0], bool)), (np.array([1, 0.9]), np.array([1, 0], bool))]
    assert calibration_error(outcomes) == pytest.approx((0.5 + 0.9) / 4)
    assert calibration_error([(np.zeros(2), np.ones(2, bool))]) is None
    assert label_counts(outcomes) == {"recovered": 1, "false_positives": 1, "misses": 2}
