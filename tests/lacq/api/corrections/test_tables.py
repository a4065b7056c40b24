"""Corrections by id, and from edited CSV and JSON Lines."""

import csv
import json

import pytest

import lacq
from kgstore.errors import InputError
from tests.lacq.api.corrections.conftest import said


def exported(workspace, path, **options):
    lacq.export(workspace, to=path, **options)
    lines = path.read_text().splitlines()
    return list(csv.DictReader(lines) if path.suffix == ".csv" else map(json.loads, lines))


def saved(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8-sig") as stream:
        if path.suffix == ".jsonl":
            stream.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(stream, list({key: None for row in rows for key in row}), delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows)
    return path


def test_ids_become_answers_once_and_can_be_taken_back(taught, cars):
    report = lacq.correct(taught, "car", yes=cars[:1], no=cars[1:3], by="ana")
    assert (report.yes, report.no, report.repeated) == (1, 2, 0)
    assert not set(cars[1:3]) & set(lacq.label_table(taught, "car")["object_id"].to_pylist())
    assert lacq.correct(taught, "car", no=cars[1:3], by="ana").repeated == 2
    assert lacq.correct(taught, "bus", yes=cars[:1], by="ben", dry_run=True).outvoted == 1
    lacq.correct(taught, "bus", yes=[cars[0], cars[3]], by="ana")
    denied = {("car", each, "no") for each in cars[1:3]}
    assert said(taught) == {("bus", cars[0], "yes"), ("bus", cars[3], "yes"), *denied}
    assert len(lacq.undo_batch(taught)) == 2
    assert said(taught) == {("car", cars[0], "yes"), *denied}


def test_undo_brings_back_a_yes_about_a_class_that_is_only_annotated(taught, cars):
    annotated = taught.known()[0]
    lacq.correct(taught, annotated, yes=cars[:1], by="ana")
    lacq.correct(taught, "car", yes=cars[:1], by="ana")
    assert said(taught) == {("car", cars[0], "yes")}
    lacq.undo(taught)
    assert said(taught) == {(annotated, cars[0], "yes")}


@pytest.mark.parametrize("min_probability", [0, 0.5])
@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl"])
def test_only_the_edits_are_recorded_however_the_model_has_changed(taught, cars, tmp_path, name, min_probability):
    rows = exported(taught, tmp_path / name, min_probability=min_probability)
    car = {row["object_id"]: row for row in rows if row["class"] == "car"}
    assert not lacq.correct(taught, tmp_path / name).repeated and not said(taught)
    rows.remove(car[cars[0]])
    car[cars[1]]["probability"] = 0
    car[cars[2]]["class"] = "person"
    car[cars[3]]["answer"] = "Yes"
    edited = saved(tmp_path / f"edited-{name}", rows[::-1])
    expected = {("car", each, "no") for each in cars[:3]} | {("person", cars[2], "yes"), ("car", cars[3], "yes")}
    lacq.correct(taught, edited)
    assert said(taught) == expected
    lacq.correct(taught, "car", no=cars[4:20])
    lacq.export(taught, to=tmp_path / name, min_probability=min_probability)
    report = lacq.correct(taught, edited)
    assert (report.yes, report.no, report.repeated) == (0, 0, len(expected))


def test_a_spreadsheets_rounding_is_no_edit(taught, cars, tmp_path):
    rows = exported(taught, tmp_path / "labels.csv")
    rows = [row | {"probability": f"{float(row['probability']):.1f}".replace(".", ",")} for row in rows]
    rows = [row for row in rows if row["object_id"] != cars[0]] + [{"object_id": cars[0], "class": "bus"}]
    lacq.correct(taught, saved(tmp_path / "labels.csv", rows, ";"))
    assert said(taught) == {("car", cars[0], "no"), ("bus", cars[0], "yes")}
    lacq.export(taught, to=tmp_path / "labels.csv")


def test_a_part_of_an_export_is_not_taken_for_deletions(taught, cars, tmp_path):
    rows = [row for row in exported(taught, tmp_path / "labels.csv") if row["source"] == "model"]
    part = saved(tmp_path / "part.csv", [rows[0] | {"probability": 0}, *rows[1:]])
    with pytest.raises(InputError, match=r"part\.csv: .* given labels of .* are gone"):
        lacq.correct(taught, part)
    with pytest.raises(InputError, match="are gone"):
        lacq.correct(taught, saved(tmp_path / "blank.csv", [row | {"class": ""} for row in rows]))
    assert lacq.correct(taught, part, deleted="ignore").no == 1
    assert lacq.correct(taught, part, deleted="no", dry_run=True).no > 10


def test_a_plain_list_needs_no_export(taught, cars, tmp_path):
    lacq.correct(taught, saved(tmp_path / "mine.csv", [{"Object ID": cars[0], "Class": "bus"}]))
    assert said(taught) == {("bus", cars[0], "yes")}
    with pytest.raises(InputError, match="would be lost"):
        lacq.export(taught, to=tmp_path / "mine.csv")


def test_ids_that_a_spreadsheet_would_run_come_back(command_line, tmp_path):
    (tmp_path / "objects.csv").write_text("object_id,image_id,name\n=1,a,-x\n@2,a,-x\n3,b,\n4,b,y\n")
    command_line("ingest", tmp_path / "objects.csv")
    command_line("learn-class", "--budget", 0, "--", "-x")
    lines = command_line("export").stdout.splitlines()
    (tmp_path / "labels.csv").write_text("\n".join(line for line in lines if "@2" not in line))
    assert "Recorded 1 answer: 0 yes and 1 no." in command_line("correct", tmp_path / "labels.csv").stdout
    assert [(each["class"], each["subject"]) for each in command_line.json("answers")["answers"]] == [("-x", ["@2"])]
    assert "`lacq correct`" in command_line.error("ingest", tmp_path / "labels.csv")
    assert command_line.json("correct", "y", "--yes", 3, "--no", "4,")["no"] == 1
    assert "Withdrew 2 answers" in command_line("undo", "--batch").stdout


def test_a_relations_pairs(street, tmp_path):
    lacq.learn_relation(street, "by", budget=0)
    first, second, *rest = exported(street, tmp_path / "pairs.csv")
    lacq.correct(street, saved(tmp_path / "pairs.csv", [second, *rest]))
    lacq.correct(street, "by", yes=[f"{second['object_id']}:{second['subject_id']}"])
    assert said(street) == {
        ("by", first["subject_id"], first["object_id"], "no"),
        ("by", second["object_id"], second["subject_id"], "yes"),
    }


def test_a_fault_is_named_and_nothing_is_recorded(taught, cars, tmp_path):
    with pytest.raises(InputError, match="no record of such an export"):
        lacq.correct(taught, saved(tmp_path / "old.csv", [{"object_id": cars[0], "class": "car", "probability": 1}]))
    rows = [row for row in exported(taught, tmp_path / "labels.csv") if row["object_id"] not in cars[:2]]
    new = {"object_id": cars[0], "class": "bus"}
    for added, message in [
        ([new | {"object_id": "nothing"}], "'nothing' is not an object of this workspace"),
        ([new | {"class": "Bus"}], "there is no class 'Bus'.*did you mean 'bus'"),
        ([new | {"probability": 90}], "probability outside 0 to 1"),
        ([new | {"answer": "maybe"}], "neither yes nor no"),
        ([new, new | {"answer": "no"}], "both a yes and a no"),
        ([new, new | {"class": "person"}], "which compete"),
    ]:
        with pytest.raises(InputError, match=rf"^\S*edited\.csv: .*{message}"):
            lacq.correct(taught, saved(tmp_path / "edited.csv", rows + added))
    assert not said(taught)


def test_a_withheld_name_is_no_class(demo_workspace):
    with pytest.raises(InputError, match="there is no class 'car'"):
        lacq.correct(demo_workspace, "car", yes=[lacq.list_objects(demo_workspace).objects[0].object_id])
