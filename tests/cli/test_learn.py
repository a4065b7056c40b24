import csv
import io
import json
import signal

import pytest

from tests.closeness import Close


def exported(command_line, *arguments):
    text = command_line("export", *arguments, "--min-probability", 0).stdout
    return {row["object_id"]: row for row in csv.DictReader(io.StringIO(text))}


def ids_named(demo_files, name):
    scenes = json.loads(demo_files.scenes.read_bytes()).values()
    return [i for scene in scenes for i, thing in scene["objects"].items() if thing["name"] == name]


def test_the_demo_runs_the_whole_job_and_leaves_the_workspace_alone(command_line):
    (kite,) = command_line.json("demo")["classes"]
    assert len(kite["questions"]) == 5
    assert min(kite["quality"]["precision"], kite["quality"]["recall"]) > 0.65
    assert not command_line.path.exists()


@pytest.mark.parametrize("keys", ["1\n2\ns\n", "12 s\n", "Always\r\nwhat\r\n\r\nusually, skip"])
def test_keys_and_words_are_read_from_a_pipe(demo_command_line, keys):
    (car,) = demo_command_line.json("learn-class", "car", "--budget", 3, keys=keys)["classes"]
    assert [asked["answer"] for asked in car["questions"]] == ["always", "usually", "skip"]
    assert {answer["source"] for answer in demo_command_line.json("answers")["answers"]} == {"person"}


def test_a_question_shows_its_coverage_and_levels(demo_command_line):
    shown = demo_command_line("learn-class", "car", "--budget", 1, keys="2").stderr
    (answer,) = demo_command_line.json("answers", "car")["answers"]
    coverage = demo_command_line.json("rules", "check", answer["subject"][0])["coverage"]
    assert answer["text"] in shown
    assert f"covers {coverage:,}" in shown
    assert "[4] rarely (3 to 15%)" in shown


def test_undo_asks_again_and_quit_keeps_what_was_given(demo_command_line):
    (car,) = demo_command_line.json("learn-class", "car", keys="1 u 3 q 1")["classes"]
    assert [asked["answer"] for asked in car["questions"]] == ["sometimes"]


def test_without_input_a_simulation_says_that_it_answers_itself(demo_command_line):
    result = demo_command_line("learn-class", "car")
    assert "synthetic oracle answers" in result.stderr
    assert "5 new simulated answers" in result.stdout
    assert "precision" in result.stdout
    assert {answer["by"] for answer in demo_command_line.json("answers")["answers"]} == {"synthetic"}


def test_without_input_a_users_own_data_fails_and_names_the_options(command_line, demo_files):
    command_line("ingest", demo_files.scenes, "--known", "all")
    assert "--budget 0" in command_line.error("learn-class", "car")
    assert "--known top:N" in command_line.error("learn-class", "car", "--oracle", "synthetic")


def test_simulated_answers_are_never_added_to_a_persons(demo_command_line):
    demo_command_line("learn-class", "car", "--budget", 1, keys="2")
    assert "real answers" in demo_command_line.error("learn-class", "car", "--oracle", "synthetic")
    assert "input ended" in demo_command_line.error("learn-class", "car")


def test_undoing_an_answer_restores_the_labels(demo_command_line):
    demo_command_line("learn-class", "car", "--examples", 1, "--budget", 1, keys="2")
    export = "export", "--min-probability", 0
    before = Close(demo_command_line(*export).stdout)
    demo_command_line("learn-class", "car", "--budget", 1, keys="1")
    assert Close(demo_command_line(*export).stdout) != before
    assert demo_command_line.json("undo")["withdrawn"]["answer"] == "always"
    assert Close(demo_command_line(*export).stdout) == before


def test_an_answer_outlives_a_killed_run(demo_command_line):
    with demo_command_line.spawn("learn-class", "car") as run:
        run.stdin.write("2\n")
        run.stdin.flush()
        prompts = (line for line in run.stderr if "[s] skip" in line)
        next(prompts), next(prompts)
        run.send_signal(signal.SIGKILL)
    (kept,) = demo_command_line.json("answers")["answers"]
    (car,) = demo_command_line.json("learn-class", "car", "--budget", 2, keys="3 3")["classes"]
    assert kept["answer"] == "usually"
    assert kept["text"] not in [asked["text"] for asked in car["questions"]]


def test_examples_come_as_ids_or_from_a_file(demo_command_line, demo_files, tmp_path):
    ids = ids_named(demo_files, "bus")[:3]
    (tmp_path / "ids.txt").write_text("\r\n".join([*ids, ""]), encoding="utf-8-sig")
    for name, examples in [("coach", ",".join(ids)), ("omnibus", f"@{tmp_path / 'ids.txt'}")]:
        demo_command_line("learn-class", name, "--examples", examples, "--budget", 0)
        rows = exported(demo_command_line, name)
        assert {i for i, row in rows.items() if row["source"] == "example"} == set(ids)


def test_on_own_data_named_objects_are_the_examples_and_unnamed_ones_the_pool(command_line, demo_files, tmp_path):
    scenes = json.loads(demo_files.scenes.read_bytes())
    things = {i: thing for scene in scenes.values() for i, thing in scene["objects"].items()}
    cars = ids_named(demo_files, "car")
    unnamed = {*cars[5:], *ids_named(demo_files, "bird"), *ids_named(demo_files, "chair")}
    for object_id in unnamed:
        del things[object_id]["name"]
    (tmp_path / "mine.json").write_text(json.dumps(scenes))
    command_line("ingest", tmp_path / "mine.json", "--features", demo_files.features)
    (car,) = command_line.json("learn-class", "car", "--budget", 0)["classes"]
    rows = exported(command_line)
    assert (car["examples"], car["quality"]) == (5, None)
    assert set(rows) == unnamed | set(cars[:5])
    labelled = {i for i in unnamed if float(rows[i]["probability"]) >= 0.5}
    assert len(labelled) == car["labelled"]
    assert len(labelled & set(cars)) > 0.8 * len(labelled) > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["learn-class", "kitte"], "did you mean 'kite'"),
        (["learn-class", "car", "--examples", "img0-0,nope"], "no object with the id 'nope'"),
        (["learn-class", "car", "--examples", "@missing.txt"], "missing.txt"),
        (["learn-class", "car", "--examples", "0"], "at least one example"),
        (["learn-class", "car", "bus", "--examples", "img0-0,img0-1"], "one at a time"),
        (["learn-class", "car", "--strategy", "papr"], "did you mean 'paper'"),
        (["learn-class", " "], "needs a name"),
        (["answers", "car"], "no class called 'car'"),
        (["undo"], "no answer"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(demo_command_line, arguments, message):
    assert message in demo_command_line.error(*arguments)
    assert demo_command_line.json("status")["classes"] == []


def test_a_missing_workspace_is_not_made_by_looking(command_line):
    assert "there is no workspace" in command_line.error("status")
    assert not command_line.path.exists()


def test_a_workspace_of_a_newer_format_is_left_alone(demo_command_line):
    (demo_command_line.path / "workspace.json").write_text('{"format": 99, "id": []}')
    assert "upgrade lacq" in demo_command_line.error("status")


def test_a_hostile_name_stays_text(demo_command_line):
    name = "a\"b'c`d$e\n\x1b[31m[bold]车"
    result = demo_command_line("learn-class", name, "--examples", "img0-1,", "--budget", 1, keys="2")
    assert "\x1b" not in result.output
    assert demo_command_line.json("answers")["answers"][0]["class"] == name
    assert {row["class"] for row in exported(demo_command_line).values()} == {name}


def test_answers_part_a_class_from_its_look_alike(demo_command_line):
    """In the generated data boats look like cars, and only the scene tells them apart."""
    options = "--examples", 1, "--oracle", "synthetic", "--budget"
    before, after = (demo_command_line.json("learn-class", "boat", *options, n)["classes"][0] for n in (0, 5))
    assert after["quality"]["average_precision"] > before["quality"]["average_precision"]


def test_similarity_questions_work_on_scenes(demo_command_line):
    options = "--examples", 2, "--questions", "similarity", "--oracle", "synthetic"
    (kite,) = demo_command_line.json("learn-class", "kite", *options)["classes"]
    assert len({tuple(asked["subject"]) for asked in kite["questions"] if asked["kind"] == "similarity"}) == 5
    assert kite["resembles"] != kite["resembled"]


def test_objects_that_are_all_alike_are_learned_from(command_line, tmp_path):
    box = {"x": 0, "y": 0, "w": 5, "h": 5}
    names = [{"name": "car"}] * 3 + [{}] * 7
    scenes = {f"i{n}": {"width": 9, "height": 9, "objects": {f"o{n}": box | name}} for n, name in enumerate(names)}
    (tmp_path / "alike.json").write_text(json.dumps(scenes))
    command_line("ingest", tmp_path / "alike.json")
    command_line("learn-class", "car", "--budget", 1, keys="3")
    assert len({row["probability"] for row in exported(command_line).values() if row["source"] == "model"}) == 1


def test_until_sure_asks_until_it_advises_stopping_and_status_agrees(demo_command_line):
    options = "--examples", 1, "--until-sure", "--questions", "objects", "--oracle", "synthetic"
    (cloud,) = demo_command_line.json("learn-class", "cloud", *options)["classes"]
    assert 0 < len(cloud["questions"]) < 100
    assert cloud["estimate"]["is_sure"]
    assert min(cloud["quality"]["precision"], cloud["quality"]["recall"]) > 0.9
    (shown,) = demo_command_line.json("status")["classes"]
    assert (shown["labelled"], shown["estimate"]) == (cloud["labelled"], cloud["estimate"])
    assert not demo_command_line.json("learn-class", "cloud", *options)["classes"][0]["questions"]


def test_json_gives_each_rule_as_its_text(demo_command_line):
    (car,) = demo_command_line.json("learn-class", "car", "--budget", 1, "--oracle", "synthetic")["classes"]
    assert car["rules"]
    assert all(record["rule"].startswith("car(X) <- ") for record in car["rules"])
