import csv
import io
import json
import re

from PIL import Image

WHEEL_RULE = "car(X) <- of(Y,X), wheel(Y)"


def objects_of(demo_files):
    scenes = json.loads(demo_files.scenes.read_bytes()).values()
    return {object_id: thing for scene in scenes for object_id, thing in scene["objects"].items()}


def a_car_and_its_wheels(demo_files):
    objects = objects_of(demo_files)
    owners = {
        i: edge["object"] for i, thing in objects.items() if thing["name"] == "wheel" for edge in thing["relations"]
    }
    car = next(owner for owner in owners.values() if objects[owner]["name"] == "car")
    return car, {wheel for wheel, owner in owners.items() if owner == car}


def test_an_explanation_shows_the_rule_the_answer_and_each_variables_object(demo_command_line, demo_files, tmp_path):
    car, wheels = a_car_and_its_wheels(demo_files)
    demo_command_line("learn-class", "car", "--examples", 5, "--budget", 0)
    demo_command_line("rules", "add", WHEEL_RULE, "--answer", "usually", "--by", "ana")
    (reason,) = demo_command_line.json("explain", car, "-o", tmp_path / "why.png")["classes"]
    firing = reason["rules"][0]
    assert (firing["rule"], firing["bindings"]["X"]) == (WHEEL_RULE, {"object_id": car, "name": None})
    assert firing["bindings"]["Y"]["object_id"] in wheels
    assert 0 < reason["appearance"] < 1
    rows = csv.DictReader(io.StringIO(demo_command_line("export", "--min-probability", 0).stdout))
    assert (
        abs(next(float(row["probability"]) for row in rows if row["object_id"] == car) - reason["probability"]) < 1e-4
    )
    assert "how often is it a car? usually (ana)" in demo_command_line("explain", car).stdout
    assert Image.open(tmp_path / "why.png").width >= 600


def test_without_features_nothing_is_owed_to_appearance(command_line, demo_files):
    command_line("ingest", demo_files.scenes, "--known", demo_files.known)
    command_line("learn-class", "car", "--budget", 0)
    (reason,) = command_line.json("explain", a_car_and_its_wheels(demo_files)[0])["classes"]
    assert reason["appearance"] == 0
    assert "not in the pool" in command_line.error("explain", "img0-0")
    assert "no object with the id" in command_line.error("explain", "nope")


def test_the_report_draws_only_what_there_is_data_for(demo_command_line, tmp_path):
    def sections():
        return set(demo_command_line.json("report", "-o", tmp_path / "report.html")["sections"])

    demo_command_line("learn-class", "car", "--budget", 0)
    assert sections() == {"rules", "samples", "errors"}
    demo_command_line("learn-class", "car", "--budget", 2, "--oracle", "synthetic")
    assert sections() == {"rules", "samples", "errors", "labelled", "quality"}
    assert "simulated" in (tmp_path / "report.html").read_text(encoding="utf-8")
    demo_command_line("learn-class", "car", "--budget", 2, keys="2 3")
    assert sections() == {"rules", "samples", "errors", "labelled", "quality", "agreement", "votes", "timings"}


def test_the_report_is_self_contained_and_shows_names_as_text(demo_command_line, tmp_path):
    demo_command_line("learn-class", "<script>$\\x$", "--examples", "img0-1,", "--budget", 1, keys="2")
    demo_command_line("report", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert {link[:11] for link in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:image/"}
