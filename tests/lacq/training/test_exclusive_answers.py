"""One object has at most one of the classes that compete, whoever said what about it."""

import logging
from itertools import starmap

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lacq
from kgstore.errors import InputError
from kgstore.records import ClassSpec
from lacq.questions.objects import ObjectQuery
from lacq.session.answer_log import aggregate_answers
from lacq.session.budget import Budget
from lacq.session.exclusive_answers import with_implied
from lacq.session.session import Question
from lacq.training.trainer import Trainer
from tests.kgstore.samples import answer


@pytest.fixture(params=["together", "in turn"])
def taught(request, own_workspace, caplog):
    caplog.set_level(logging.INFO, "lacq")
    for names in [("car", "bus")] if request.param == "together" else [("car",), ("bus",)]:
        lacq.learn_class(own_workspace, *names, budget=0)
    return own_workspace


@pytest.fixture
def box(taught):
    """The model's surest car."""
    return next(row["object_id"] for row in lacq.label_table(taught, "car").to_pylist() if row["source"] == "model")


def say(workspace, who, name, box, key="y"):
    session = Trainer(workspace).session([name], lacq.Respondent(who), (), Budget())
    session.answer(Question(ObjectQuery(name, (box,))), key)


def classes_of(workspace, box):
    """A rejected annotation has a row too, at probability 0."""
    rows = lacq.label_table(workspace).to_pylist()
    return [row["class"] for row in rows if row["object_id"] == box and row["probability"] > 0]


def test_a_later_choice_replaces_an_earlier_one_and_says_so(taught, box, caplog):
    for name in ("bus", "car", "bus"):
        say(taught, "ana", name, box)
        assert classes_of(taught, box) == [name]
        assert [each.target for each in lacq.list_answers(taught)] == [name]
    assert f"'bus' replaces the earlier choice of 'car' for {box}" in caplog.text


def test_a_tie_is_no_label_and_a_majority_is_one(taught, box):
    say(taught, "ana", "car", box)
    say(taught, "ben", "bus", box)
    assert classes_of(taught, box) == []
    say(taught, "ben", "bus", box, "n")
    say(taught, "ben", "car", box, "n")
    assert classes_of(taught, box) == []
    say(taught, "cem", "car", box)
    assert classes_of(taught, box) == ["car"]


def test_examples_and_answers_replace_each_other(taught, box, caplog):
    lacq.learn_class(taught, "bus", examples=[box], budget=0)
    assert classes_of(taught, box) == ["bus"]
    lacq.learn_class(taught, "car", examples=[box], budget=0)
    assert classes_of(taught, box) == ["car"]
    assert f"'car' replaces the earlier choice of 'bus' for {box}" in caplog.text
    say(taught, "ana", "bus", box)
    assert classes_of(taught, box) == ["bus"]
    lacq.learn_class(taught, "van", examples=[box], budget=0)
    assert classes_of(taught, box) == ["van"]
    lacq.learn_class(taught, "vehicle", examples=[box], overlaps=["van"], budget=0)
    assert classes_of(taught, box) == ["van", "vehicle"]


def test_a_yes_outranks_an_annotation_of_a_competing_class(taught):
    box = lacq.list_objects(taught, "bus").objects[0].object_id
    say(taught, "ana", "car", box)
    assert classes_of(taught, box) == ["car"]
    lacq.undo(taught)
    assert classes_of(taught, box) == ["bus"]


def test_a_run_that_fails_replaces_no_choice(taught, box):
    say(taught, "ana", "bus", box)

    class Failing:
        respondent = lacq.Respondent("failing", "program")

        def ask(self, question):
            raise InputError("no answer")

    with pytest.raises(InputError, match="no answer"):
        lacq.learn_class(taught, "van", examples=[box], oracle=Failing())
    assert classes_of(taught, box) == ["bus"]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["ana", "ben", "cem"]), st.booleans()), max_size=9))
def test_at_most_one_class_has_a_majority(said):
    def one(number, statement):
        name, who, is_yes = statement
        reply = {"value": "yes" if is_yes else "no", "low": float(is_yes), "high": float(is_yes)}
        return answer(target=name, kind="object", subject=("1",), by=who, number=number, **reply)

    votes = with_implied(list(starmap(one, enumerate(said))), [ClassSpec("a", ()), ClassSpec("b", ())])
    assert sum(aggregate.low > 0.5 for aggregate in aggregate_answers(votes)) <= 1
