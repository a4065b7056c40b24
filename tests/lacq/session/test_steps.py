from contextlib import closing
from dataclasses import replace

import pytest

from kgstore.errors import InputError
from kgstore.records import ClassSpec
from kgstore.rules.parser import parse_rule
from kgstore.stores import open_store
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import PrecisionQuery
from lacq.session.answer_log import in_force
from lacq.session.grids import grid_size
from lacq.session.steps import Respondent, last_step, record, take_back

SPECS = [ClassSpec("car", ()), ClassSpec("bus", (), order=1)]
A, B, C = (ObjectQuery("car", (each,)) for each in "abc")


@pytest.fixture
def store(store_location, tmp_path):
    with closing(open_store(store_location, workspace_id=str(tmp_path), folder=tmp_path)) as store:
        yield store


def say(store, keys, **options):
    return record(store, Respondent("ana"), keys, SPECS, **options)


def undo(store):
    take_back(store, last_step(in_force(store.answers()), store.answers()), SPECS)
    return {(answer.target, *answer.subject, answer.value) for answer in in_force(store.answers())}


def test_undo_goes_back_step_by_step_through_replaced_answers(store):
    first = say(store, {A: "y", B: "n"}, seconds=3)
    assert [answer.seconds for answer in first] == [1.5, 1.5]
    say(store, {C: "y"})
    assert [answer.subject for answer in say(store, {A: "n", B: "n"})] == [("a",)]
    say(store, {replace(C, target="bus"): "y"})
    assert undo(store) == {("car", "a", "no"), ("car", "b", "no"), ("car", "c", "yes")}
    assert undo(store) == {("car", "a", "yes"), ("car", "b", "no"), ("car", "c", "yes")}
    assert replace(store.answers()[-1], number=1) == first[0]
    assert undo(store) == {("car", "a", "yes"), ("car", "b", "no")}
    assert undo(store) == set()


def test_an_answer_that_was_undone_stays_undone(store):
    say(store, {A: "y"})
    undo(store)
    say(store, {A: "n"})
    assert undo(store) == set()


def test_an_answer_that_comes_back_is_about_its_rule_again(store):
    query = PrecisionQuery("car", parse_rule("car(X) <- box_wide(X)"))
    for key in "15":
        say(store, {query: key})
    assert undo(store) == {("car", str(query.rule), "always")}
    assert [each.rule for each in store.rules()] == [query.rule]


def test_one_bad_key_stores_none_of_a_step_and_a_skip_can_be_asked_for_again(store):
    with pytest.raises(InputError, match="not an answer"):
        say(store, {A: "y", B: "3"})
    assert [len(say(store, {A: "s"}, after=after)) for after in (0, 0, 1, 1)] == [1, 0, 1, 0]


def test_grids_grow_with_the_answers():
    assert [grid_size(answered) for answered in (0, 11, 12, 30, 48, 5000)] == [4, 4, 6, 12, 24, 24]
