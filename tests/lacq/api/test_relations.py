"""Learning a relation, as a user would."""

import csv
import io
import json
from dataclasses import replace

import pyarrow.compute as pc
import pytest

import lacq
from kgstore.errors import InputError
from lacq.api.export import label_table
from lacq.core import pairs
from lacq.workspace.demo_data import write_demo_data
from rulelearn.pairs import count_pairs


def learn(run, *more):
    (learned,) = run.json("learn-relation", "of", "--oracle", "synthetic", *more)["relations"]
    return learned


def test_a_withheld_relation_is_learned_exported_and_used_by_later_rules(demo_command_line):
    run, parts = demo_command_line, "x(X,Y) <- of(X,Y)"
    annotated = run.json("rules", "check", parts)["coverage"]
    learned = learn(run)
    assert (learned["examples"], len(learned["questions"])) == (10, 5)
    assert all(asked["rule"].startswith("of(X,Y) <- ") and asked["coverage"] for asked in learned["questions"])
    assert learned["quality"]["average_precision"] > 0.25  # chance is 0.03
    rows = list(csv.DictReader(io.StringIO(run("export", "of", "--format", "csv").stdout)))
    assert list(rows[0]) == ["subject_id", "relation", "object_id", "probability", "source"]
    assert all(row["subject_id"].split("-")[0] == row["object_id"].split("-")[0] for row in rows)
    assert run.json("rules", "check", parts)["coverage"] == len(rows) == learned["labelled"] + 10 != annotated
    run("rules", "add", "whole(X) <- of(Y,X)")
    assert run.json("rules", "list")["dependencies"] == {"of": [], "whole": ["of"]}
    wholes = {row["object_id"] for row in csv.DictReader(io.StringIO(run("export", "whole").stdout))}
    assert wholes & {row["object_id"] for row in rows}


def test_the_withheld_edges_change_no_label(demo_workspace, demo_files, tmp_path):
    scenes = demo_workspace.store.scenes()
    is_part = pc.equal(scenes.edges["relation"], "of")
    pairs = [(edge["subject_id"], edge["object_id"]) for edge in scenes.edges.filter(is_part).to_pylist()[:60:10]]
    with lacq.Workspace(tmp_path / "bare") as bare:
        bare.store.load(replace(scenes, edges=scenes.edges.filter(pc.invert(is_part))), known=demo_workspace.known())
        lacq.ingest(bare, demo_files.features)
        for workspace in (demo_workspace, bare):
            lacq.learn_relation(workspace, "of", examples=pairs, budget=0)
        assert label_table(bare, min_probability=0).equals(label_table(demo_workspace, min_probability=0))


def test_on_a_users_own_data_the_edges_are_the_examples(command_line, demo_files):
    command_line("ingest", demo_files.scenes, "--known", "all")
    edges = command_line.json("rules", "check", "x(X,Y) <- of(X,Y)")["coverage"]
    (learned,) = command_line.json("learn-relation", "of", "--questions", "objects", keys="n\nq\n")["relations"]
    assert (learned["examples"], learned["quality"]) == (edges, None)
    assert [len(asked["subject"]) for asked in learned["questions"]] == [2]


def test_examples_come_as_pairs_or_in_a_file(demo_command_line, tmp_path):
    (tmp_path / "pairs.txt").write_text("img0-1:img0-0\nimg1-1, img1-0\nimg2-1\timg2-0\n")
    for examples, count in (("img0-1:img0-0,img1-1:img1-0", 2), (f"@{tmp_path / 'pairs.txt'}", 3)):
        document = demo_command_line.json("learn-relation", "against", "--examples", examples, "--budget", 0)
        assert document["relations"][0]["examples"] == count


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["off"], "did you mean 'of'"),
        (["by", "--examples", "img0-0"], "write a pair as SUBJECT:OBJECT"),
        (["by", "--examples", "img0-0:img1-0"], "of one image"),
        (["by", "--examples", "img0-0:img0-0"], "two different objects"),
        (["of", "--questions", "similarity"], "not relations"),
        (["by", "--examples", "img0-0:img0-1", "--oracle", "synthetic"], "no edges of the relation"),
    ],
)
def test_mistakes_are_refused_and_store_nothing(demo_command_line, arguments, message):
    assert message in demo_command_line.error("learn-relation", *arguments)
    with lacq.Workspace(demo_command_line.path) as workspace:
        assert not workspace.store.class_specs()


def test_too_many_pairs_are_refused(demo_workspace, monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIRS", 1000)
    with pytest.raises(InputError, match="at most 1,000"):
        lacq.learn_relation(demo_workspace, "of")


def test_an_ingest_may_not_take_a_taught_relation_past_the_limit(demo_workspace, tmp_path, monkeypatch):
    lacq.learn_relation(demo_workspace, "of", budget=0)
    before, more = demo_workspace.store.counts(), write_demo_data(tmp_path / "more", images=151)
    monkeypatch.setattr(pairs, "MAX_PAIRS", count_pairs(demo_workspace.snapshot().nameless))
    with pytest.raises(InputError, match="lacq forget"):
        lacq.ingest(demo_workspace, more.scenes)
    assert demo_workspace.store.counts() == before
    lacq.forget(demo_workspace, "of")
    assert lacq.ingest(demo_workspace, more.scenes).added.images == 1


def test_who_does_it_and_to_what_are_asked_first_and_the_size_is_learned(demo_command_line):
    annotated = demo_command_line.json("rules", "check", "x(X,Y) <- of(X,Y)")["coverage"]
    learned = learn(demo_command_line, "--budget", 10)
    first, second, *_ = texts = [asked["text"] for asked in learned["questions"]]
    assert first.startswith("If one thing is part of another, how often is the first a ")
    assert second.startswith("If one thing is part of another, how often is the second a ")
    assert not any(word in text for text in texts for word in ("something", "picture", "outline", "is it true"))
    assert annotated / 2 <= learned["labelled"] <= 2 * annotated


def test_predict_writes_relations(demo_command_line, tmp_path):
    run, new = demo_command_line, write_demo_data(tmp_path / "new", images=20, seed=1)
    learn(run)
    options = "predict", new.scenes, "--features", new.features
    table = run(*options).stdout
    pairs = {(row["subject_id"], row["object_id"]) for row in csv.DictReader(io.StringIO(table))}
    objects = {
        key: each for scene in json.loads(new.scenes.read_text()).values() for key, each in scene["objects"].items()
    }
    annotated = {(key, e["object"]) for key, each in objects.items() for e in each["relations"] if e["name"] == "of"}
    assert len(pairs & annotated) > 0.3 * max(len(pairs), len(annotated))
    run("learn-class", "car", "--examples", 3, "--budget", 0)
    assert {"class" in json.loads(line) for line in run(*options, "--format", "jsonl").stdout.splitlines()} == {
        True,
        False,
    }
    assert run(*options, "--only", "of").stdout == table
    assert "did you mean 'of'" in run.error(*options, "--only", "off")
    run("export", "of", "--format", "model", "-o", tmp_path / "model")
    assert run(*options, "--model", tmp_path / "model").stdout == table


def test_a_stated_rule_labels_its_pairs_and_no_others(demo_command_line):
    rule = "floats(X,Y) <- box_inside(X,Y), water(Y)"
    demo_command_line("rules", "add", rule)
    rows = list(csv.DictReader(io.StringIO(demo_command_line("export", "floats").stdout)))
    covered = demo_command_line.json("rules", "check", rule)["coverage"]
    assert 0.8 * covered <= len(rows) <= covered


def test_bare_objects_are_enough_and_new_scenes_need_no_pair(command_line, tmp_path):
    for name, rows in {"old": "a,1\nb,1\nc,1\nd,2\ne,2\n", "new": "f,3\n"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "objects.csv").write_text(f"object_id,image_id\n{rows}")
    command_line("ingest", tmp_path / "old")
    options = "--examples", "a:b", "--questions", "objects"
    (learned,) = command_line.json("learn-relation", "likes", *options, keys="y\nn\nq\n")["relations"]
    assert (learned["examples"], len(learned["questions"])) == (1, 2)
    assert command_line("predict", tmp_path / "new").stdout.split() == [
        "subject_id,relation,object_id,probability,source"
    ]
