"""The main job on real GQA scene graphs."""

import csv
import io
import json
from collections import Counter

import numpy as np
import pytest

from lacq.core.metrics import average_precision
from tests.closeness import Close
from tests.workspace_fixtures import CommandLine


def learn_and_export(command_line, *options, keys=""):
    (learned,) = command_line.json("learn-class", *options, keys=keys)["classes"]
    return learned["questions"], command_line("export", "--format", "csv", "--min-probability", 0).stdout


def objects_of(scenes):
    return {object_id: thing for scene in scenes.values() for object_id, thing in scene["objects"].items()}


@pytest.fixture(scope="module")
def scenes(data):
    return json.loads((data / "gqa" / "val_sceneGraphs.json").read_bytes())


@pytest.fixture(scope="module")
def embedded(data, tmp_path_factory):
    command_line = CommandLine(tmp_path_factory.mktemp("embedded"))
    command_line("ingest", data / "gqa")
    return command_line, *learn_and_export(command_line, "car", "--budget", 5)


def test_status_counts_the_data(embedded):
    status = embedded[0].json("status")
    assert (status["images"], status["objects"], status["relations"]) == (8000, 132_678, 24_381)


def test_five_questions_rank_cars_from_the_graph_alone(embedded, scenes):
    _, questions, labels = embedded
    objects = objects_of(scenes)
    pool = [row for row in csv.DictReader(io.StringIO(labels)) if row["source"] != "example"]
    probabilities = np.array([float(row["probability"]) for row in pool])
    is_car = np.array([objects[row["object_id"]]["name"] == "car" for row in pool])
    assert len(questions) == 5
    assert is_car.sum() == 1279 - 25
    assert average_precision(probabilities, is_car) >= 0.2


def test_neo4j_gives_the_same_questions_and_labels(embedded, command_line, data, neo4j_uri):
    command_line("init", "--store", neo4j_uri)
    command_line("ingest", data / "gqa")
    questions, labels = learn_and_export(command_line, "car", "--budget", 5)
    assert (questions, Close(labels)) == (embedded[1], Close(embedded[2]))


def test_withheld_names_change_no_question_and_no_label(data, tmp_path):
    source = data / "gqa-photos"
    scenes = json.loads((source / "val_sceneGraphs.json").read_bytes())
    objects = objects_of(scenes)
    known = {name for name, _ in Counter(thing["name"] for thing in objects.values()).most_common(50)} - {"car"}
    (tmp_path / "known.txt").write_text("\n".join(known))
    examples = [object_id for object_id, thing in objects.items() if thing["name"] == "car"][::12]

    def run(name):
        (tmp_path / f"{name}.json").write_text(json.dumps(scenes))
        command_line = CommandLine(tmp_path / name)
        options = "--features", source / "features.npz", "--known", tmp_path / "known.txt"
        command_line("ingest", tmp_path / f"{name}.json", *options)
        return learn_and_export(command_line, "car", "--examples", ",".join(examples), keys="2 3 4 1 3")

    original = run("original")
    for object_id, thing in objects.items():
        if thing["name"] not in known and object_id not in examples:
            thing["name"] = "thing"
    assert len(original[0]) == 5
    assert run("blanked") == original
