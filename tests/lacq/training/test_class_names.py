"""Spelling, renaming and merging classes."""

import logging

import pytest

import lacq
from kgstore.errors import InputError
from lacq.workspace.spot_checks import spot_check_file
from tests.kgstore.samples import answer


@pytest.fixture
def taught(own_workspace):
    lacq.add_rule(own_workspace, "car(X) <- of(Y,X), wheel(Y)", "usually", by="ana")
    lacq.add_rule(own_workspace, "bus(X) <- box_same_image(X,Y), car(Y)", "rarely", by="ben")
    spot_check_file(own_workspace, "car").parent.mkdir()
    spot_check_file(own_workspace, "car").write_text("{}")
    return own_workspace


def said(workspace):
    return sorted((each.target, *each.subject, each.value, each.by) for each in lacq.list_answers(workspace))


@pytest.mark.parametrize("name", ["car ", "Car", " CAR", "Wheel"])
def test_another_spelling_does_not_become_a_rival(taught, name):
    with pytest.raises(InputError, match=f"differs from '{name.strip().lower()}' only in letter case or spaces"):
        lacq.learn_class(taught, name, examples=lacq.list_objects(taught, unnamed=True).objects[0].object_id, budget=0)


def test_spellings_in_the_data_are_pointed_out_and_can_be_merged(command_line, tmp_path):
    (tmp_path / "objects.csv").write_text("object_id,image_id,name\n1,a,car\n2,a,Car\n3,a,car\n4,a,\n")
    assert "'car' and 'Car' differ only in letter case" in command_line("ingest", tmp_path / "objects.csv").output
    assert "--merge joins" in command_line.error("rename", "Car", "car")
    command_line("rename", "Car", "car", "--merge")
    assert command_line("objects", "--class", "car", "--ids").stdout.split() == ["1", "2", "3"]
    assert "is now 'car'" in command_line.error("learn-class", "Car", "--examples", "4,")


def test_renaming_carries_annotations_answers_and_the_spot_check(taught):
    before, annotated = said(taught), taught.snapshot().named("car")
    lacq.rename(taught, "car", "auto")
    assert said(taught) == [
        ("auto", "auto(X) <- of(Y,X), wheel(Y)", "usually", "ana"),
        ("bus", "bus(X) <- box_same_image(X,Y), auto(Y)", "rarely", "ben"),
    ]
    assert (taught.snapshot().named("auto") == annotated).all()
    assert set(lacq.label_table(taught)["class"].to_pylist()) == set(taught.store.fingerprints()) == {"auto", "bus"}
    assert not any("car" in row.rule for row in lacq.list_rules(taught))
    assert spot_check_file(taught, "auto").exists() and not spot_check_file(taught, "car").exists()
    lacq.rename(taught, "auto", "car")
    assert said(taught) == before and (taught.snapshot().named("car") == annotated).all()


def test_a_class_without_annotations_is_renamed_and_its_old_name_is_free(taught):
    boxes = [each.object_id for each in lacq.list_objects(taught, unnamed=True, limit=2).objects]
    lacq.learn_class(taught, "thing", examples=boxes[:1], budget=0)
    lacq.learn_class(taught, "other", examples=boxes[1:], overlaps=["thing"], budget=0)
    lacq.rename(taught, "thing", "Thing")
    *_, thing, other = taught.store.class_specs()
    assert (thing.name, thing.examples, other.overlaps) == ("Thing", ((boxes[0],),), ("Thing",))
    lacq.rename(taught, "other", "Thing", merge=True)
    assert taught.store.class_specs()[-1].examples == ((boxes[0],), (boxes[1],))


def test_a_withheld_name_cannot_be_renamed(demo_workspace):
    with pytest.raises(InputError, match=r"there is no class 'car'$"):
        lacq.rename(demo_workspace, "car", "auto")


def test_synonyms_carry_answers(taught, tmp_path, caplog):
    caplog.set_level(logging.INFO, "lacq")
    for pair in [("wheel", "person"), ("wheel", "leg")]:
        taught.store.add_answer(answer(kind="similarity", subject=pair, value="wheel", low=1.0, high=1.0))
    lacq.add_rule(taught, "car(X) <- of(Y,X), leg(Y)", "never", by="ana")
    lacq.add_rule(taught, "car(X) <- of(Y,X), wheel(Y)", "always", by="ana")
    (tmp_path / "synonyms.txt").write_text("leg, wheel\nauto, car\n")
    for _ in range(2):
        lacq.ingest(taught, None, synonyms=tmp_path / "synonyms.txt")
        assert said(taught) == [
            ("auto", "auto(X) <- of(Y,X), leg(Y)", "always", "ana"),
            ("auto", "leg", "person", "leg", "ada"),
            ("bus", "bus(X) <- box_same_image(X,Y), auto(Y)", "rarely", "ben"),
        ]
    assert caplog.text.count("compares a class with itself") == 1


def test_forgetting_removes_the_spot_check(taught):
    lacq.forget(taught, "bus")
    lacq.forget(taught, "car")
    assert not spot_check_file(taught, "car").exists()
