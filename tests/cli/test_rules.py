import csv
import io
import json

import pytest

from lacq.workspace.demo_data import write_demo_data
from tests.workspace_fixtures import CommandLine

WHEEL_RULE = "car(X) <- of(Y,X), wheel(Y)"


def labelled(command_line):
    return {row["object_id"] for row in csv.DictReader(io.StringIO(command_line("export").stdout))}


@pytest.fixture
def ten_objects(command_line, tmp_path):
    """Ten unnamed objects, of which the first three have a wheel."""

    def scene(number):
        box = {"x": 0, "y": 0, "w": 50, "h": 50, "attributes": []}
        wheel = {**box, "name": "wheel", "relations": [{"name": "of", "object": f"o{number}"}]}
        objects = {f"o{number}": {**box, "relations": []}} | ({f"w{number}": wheel} if number < 3 else {})
        return {"width": 100, "height": 100, "objects": objects}

    (tmp_path / "scenes.json").write_text(json.dumps({f"i{number}": scene(number) for number in range(10)}))
    command_line("ingest", tmp_path / "scenes.json")
    return command_line


def test_a_single_stated_rule_labels_what_it_covers(ten_objects):
    assert ten_objects.json("rules", "add", WHEEL_RULE)["labelled"] == {"car": 3}
    assert labelled(ten_objects) == {"o0", "o1", "o2"}


def test_a_rule_stated_as_rare_labels_nothing(ten_objects):
    assert ten_objects.json("rules", "add", WHEEL_RULE, "--answer", "rarely")["labelled"] == {"car": 0}


def test_three_cars_with_wheels_give_the_wheel_rule(ten_objects):
    ten_objects("learn-class", "car", "--examples", "o0,o1,o2", "--budget", 0)
    assert any("wheel" in row["rule"] for row in ten_objects.json("rules", "list")["rules"])


def test_check_gives_the_canonical_form_and_stores_nothing(ten_objects):
    found = ten_objects.json("rules", "check", "car(A) :- wheel(B), of(B,A)")
    assert (found["rule"], found["coverage"]) == (WHEEL_RULE, 3)
    assert ten_objects.json("status")["classes"] == []


def test_check_points_out_a_word_that_the_data_lacks(ten_objects):
    assert "did you mean 'wheel'" in ten_objects("rules", "check", "car(X) <- of(Y,X), weel(Y)").stderr
    assert "did you mean 'wheel'" in ten_objects.error("rules", "add", "car(X) <- of(Y,X), weel(Y)")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("car(X) <- box_beside(X,Y), bus(Y)", "withheld"),
        ("car(X) <- wheel(Y), box_wide(X)", "connected"),
        ("car(X) <- of(Y,X", "column"),
    ],
)
def test_a_bad_rule_is_refused_with_the_reason(demo_command_line, rule, message):
    assert message in demo_command_line.error("rules", "check", rule)
    assert message in demo_command_line.error("rules", "add", rule)


def test_list_shows_what_was_asked_and_the_best_of_the_rest(demo_command_line):
    (car,) = demo_command_line.json("learn-class", "car", "--budget", 2, "--oracle", "synthetic")["classes"]
    rows = demo_command_line.json("rules", "list", "car")["rules"]
    assert {row["rule"] for row in rows if row["answers"]} == {asked["rule"] for asked in car["questions"]}
    assert len(rows) >= 5
    for row in rows:
        assert row["coverage"] == demo_command_line.json("rules", "check", row["rule"])["coverage"]
        assert 0 <= row["precision"] <= 1


def test_saved_rules_label_another_dataset_with_no_question(demo_command_line, tmp_path):
    demo_command_line("learn-class", "kite", "--oracle", "synthetic")
    demo_command_line("rules", "export", "-o", tmp_path / "rules.txt")
    files, other = write_demo_data(tmp_path / "other", images=150, seed=1), CommandLine(tmp_path / "second")
    other("ingest", files.scenes, "--features", files.features, "--known", files.known)
    other("rules", "add", tmp_path / "rules.txt")
    scenes = json.loads(files.scenes.read_bytes()).values()
    kites = {i for scene in scenes for i, thing in scene["objects"].items() if thing["name"] == "kite"}
    ranked = [row["object_id"] for row in csv.DictReader(io.StringIO(other("export").stdout))]
    assert len(kites.intersection(ranked[: len(kites)])) > 0.8 * len(kites) > 10
    assert {answer["source"] for answer in other.json("answers")["answers"]} == {"program"}


def test_a_broken_line_in_saved_rules_is_named_and_nothing_is_added(ten_objects, tmp_path):
    (tmp_path / "rules.txt").write_text(f"usually: {WHEEL_RULE}\n\noften: {WHEEL_RULE}\n")
    assert "rules.txt, line 3: 'often' is not a level" in ten_objects.error("rules", "add", tmp_path / "rules.txt")
    assert ten_objects.json("answers")["answers"] == []


def test_recall_answers_are_read_and_written(ten_objects, tmp_path):
    lines = [f"usually: {WHEEL_RULE}", f"recall rarely: {WHEEL_RULE}"]
    (tmp_path / "rules.txt").write_text("\n".join(lines))
    ten_objects("rules", "add", tmp_path / "rules.txt")
    answers = [(answer["kind"], answer["answer"]) for answer in ten_objects.json("answers")["answers"]]
    assert answers == [("precision", "usually"), ("recall", "rarely")]
    assert set(lines) <= set(ten_objects("rules", "export").stdout.splitlines())


def test_printed_cypher_reads_labels_in_place_of_a_withheld_name(demo_command_line):
    demo_command_line("rules", "add", WHEEL_RULE)
    demo_command_line("rules", "add", "kerb(X) <- box_same_image(X,Y), car(Y)")
    checked = demo_command_line.json("rules", "check", "z(X) <- car(X)")["cypher"]
    for cypher in (checked, demo_command_line("rules", "export", "kerb", "--format", "cypher").stdout):
        assert "LABELLED" in cypher
        assert ".name = 'car'" not in cypher
