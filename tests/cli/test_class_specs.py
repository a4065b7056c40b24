"""Starting, changing and forgetting classes."""

import csv
import io

import pytest

import lacq
from kgstore.errors import StoreError
from lacq.api import browse, learn


@pytest.fixture
def own(command_line, tmp_path):
    """A user's own data, with numbers for ids and no features. A quarter of it is unnamed."""
    names = ["car", "dog", "", "tree"]
    rows = [f"{i},{i // 4},{names[i % 4]},{i % 4 * 10},{i % 7},{5 + i % 5},9\n" for i in range(80)]
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "objects.csv").write_text("object_id,image_id,name,x,y,w,h\n" + "".join(rows))
    command_line("ingest", tmp_path / "data")
    return command_line


def examples(run, name):
    rows = csv.DictReader(io.StringIO(run("export", name).stdout))
    return {row["object_id"] for row in rows if row["source"] == "example"}


def class_specs(run):
    with lacq.Workspace(run.path) as workspace:
        return workspace.store.class_specs()


def test_on_own_data_a_number_is_an_id_only_for_a_new_name(own):
    own("learn-class", "car", "--examples", "2,", "--budget", 0)
    for count in (5, 500):
        assert (
            f"`--examples {count},` gives an id" in own("learn-class", "car", "--examples", count, "--budget", 0).stderr
        )
    assert examples(own, "car") == {"2", *map(str, range(0, 80, 4))}
    own("learn-class", "kite", "--examples", 6, "--budget", 0)
    assert examples(own, "kite") == {"6"}


def test_withholding_a_taught_name_stops_it_from_giving_examples(own, tmp_path):
    own("learn-class", "car", "--budget", 0)
    (tmp_path / "known.txt").write_text("dog\ntree\n")
    own("ingest", "--known", tmp_path / "known.txt")
    assert examples(own, "car") == set()


def test_ending_a_simulation_gives_the_names_back_and_withdraws_its_answers(demo_command_line):
    run = demo_command_line
    run("learn-class", "car", "--examples", 1, "--oracle", "synthetic", "--budget", 1)
    assert "seed 0" in run.error("learn-class", "car", "--seed", 1, "--budget", 0)
    run("learn-class", "car", "--budget", 1, keys="s")
    run("learn-class", "car", "--oracle", "synthetic", "--budget", 1)
    assert [answer["source"] for answer in run.json("answers")["answers"]] == ["synthetic", "person", "synthetic"]
    run("ingest", "--known", "all")
    assert len(examples(run, "car")) > 25
    assert [answer["source"] for answer in run.json("answers")["answers"]] == ["person"]


def test_on_own_data_only_the_synthetic_oracle_withholds_a_relation(command_line, demo_files):
    command_line("ingest", demo_files.scenes, "--known", "all")

    def count(*options):
        return command_line.json("learn-relation", "of", "--budget", 0, *options)["relations"][0]["examples"]

    edges = count("--examples", 10)
    assert (edges > 10, count("--oracle", "synthetic"), count()) == (True, 10, edges)


def test_each_class_is_answered_from_its_own_seeds_images(demo_workspace, monkeypatch):
    lacq.learn_class(demo_workspace, "car", seed=3, budget=0)
    seeds, ground_truth_for = [], learn.ground_truth_for
    monkeypatch.setattr(learn, "ground_truth_for", lambda w, seed: seeds.append(seed) or ground_truth_for(w, seed))
    lacq.learn_class(demo_workspace, "car", "bus", oracle="synthetic", budget=1)
    assert sorted(seeds) == [0, 3]


def test_a_simulated_class_that_began_with_a_rule_gets_examples(demo_command_line, tmp_path):
    demo_command_line("rules", "add", "car(X) <- of(Y,X), wheel(Y)")
    assert demo_command_line.json("learn-class", "car", "--budget", 0)["classes"][0]["examples"] == 25
    demo_command_line("export", "--format", "yolo", "-o", tmp_path / "yolo")
    names = (tmp_path / "yolo" / "data.yaml").read_text()
    assert ("wheel" in names, "bus" in names) == (True, False)


def test_a_class_is_forgotten_once_no_later_answer_mentions_it(own):
    own("learn-class", "kite", "--examples", "2,6", "--budget", 0)
    own("rules", "add", "flyer(X) <- box_same_image(X,Y), kite(Y)")
    assert "'flyer' mentions 'kite'" in own.error("forget", "kite")
    assert len(own.json("forget", "flyer")["withdrawn"]) == 1
    own("forget", "kite")
    assert own.json("status")["classes"] == []
    assert "no class called" in own.error("forget", "kite")
    own("learn-class", "kite", "--examples", "10,", "--budget", 0)
    assert examples(own, "kite") == {"10"}


def test_a_run_that_fails_before_any_answer_changes_no_class(own):
    own("learn-class", "car", "--budget", 0)
    before = class_specs(own)
    for name in ("car", "dog"):
        assert "no features" in own.error("learn-class", name, "--strategy", "similarity", "--budget", 0)
        assert "input ended" in own.error("learn-class", name, "--examples", "2,6", "--questions", "objects")
    assert class_specs(own) == before
    own("export")


def test_where_no_rule_is_found_the_threshold_is_named(command_line, tmp_path):
    (tmp_path / "data").mkdir()
    rows = "".join(f"{i},{i // 2},{'car' if i < 3 else ''}\n" for i in range(10))
    (tmp_path / "data" / "objects.csv").write_text(f"object_id,image_id,name\n{rows}")
    command_line("ingest", tmp_path / "data")
    assert "in at least 1 image" in command_line("learn-class", "car").stderr
    assert "No question" not in command_line("learn-class", "car", "--budget", 0).stderr


def test_browsing_first_brings_the_labels_up_to_date(own, monkeypatch):
    def no_server(workspace):
        raise StoreError("no server")

    monkeypatch.setattr(browse, "local_server", no_server)
    assert (
        "later run: --budget, --oracle"
        in own("learn-class", "car", "--detach", "--budget", 2, "--oracle", "terminal").stderr
    )
    assert "no server" in own.error("browse")
    with lacq.Workspace(own.path) as workspace:
        assert len(workspace.store.publication("car").labels) >= 20


def test_bench_awa_says_why_it_takes_no_oracle_data(command_line):
    assert "only to `lacq bench gqa`" in command_line("bench", "awa", "x", "--oracle-data", "y", status=2).stderr
