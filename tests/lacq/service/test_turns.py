from contextlib import closing
from dataclasses import replace

import pytest

import lacq
from kgstore.errors import InputError
from lacq.service import turns
from lacq.service.annotation import Classroom
from lacq.service.grid import grid
from lacq.service.opinions import opinions
from lacq.service.starting import start
from lacq.service.turns import Seat, StaleError

ANA, BEN = Seat("car", "ana", "rules"), Seat("car", "ben", "rules")


def reply(room, seat, key, seconds=None):
    return turns.answer(room, seat, turns.next_turn(room, seat).question.ticket, key, seconds)


def test_an_answer_is_committed_with_its_name_and_time_and_not_asked_again(room):
    asked = turns.next_turn(room, ANA).question
    turn = turns.answer(room, ANA, asked.ticket, "2", 4.5)
    assert [(a.text, a.value, a.by, a.source, a.seconds) for a in room.answers("car")] == [
        (asked.text, "usually", "ana", "person", 4.5)
    ]
    assert turn.question.text != asked.text
    assert (turn.standing.answers, turn.standing.seconds) == (1, 4.5)


def test_without_photographs_single_objects_are_asked_about_only_on_request(room):
    assert "object" not in {reply(room, Seat("car", "ana"), "s").question.kind for _ in range(4)}
    assert turns.next_turn(room, Seat("car", "ana", "objects")).question.kind == "object"


def test_answering_does_not_retrain(room):
    reply(room, ANA, "2")
    assert not (room.workspace.path / "results").exists()


def test_a_repeated_answer_or_undo_changes_nothing(room):
    reply(room, ANA, "1")
    asked = turns.next_turn(room, ANA).question
    first, second = (turns.answer(room, ANA, asked.ticket, "3") for _ in range(2))
    assert first == second
    for _ in range(2):
        assert turns.undo(room, ANA, first.standing.last.number).question == asked
    assert [answer.value for answer in room.answers("car")] == ["always"]


def test_nobody_can_undo_anothers_answer(room):
    number = reply(room, ANA, "1").standing.last.number
    with pytest.raises(StaleError):
        turns.undo(room, BEN, number)
    assert len(room.answers("car")) == 1


def test_a_second_opinion_is_averaged_and_disagreement_is_shown(room):
    asked = turns.next_turn(room, ANA).question
    turns.answer(room, ANA, asked.ticket, "1")
    reply(room, ANA, "s")
    checking = replace(BEN, questions=turns.SECOND_OPINIONS)
    before = turns.next_turn(room, checking)
    assert (before.question.text, before.standing.awaiting, before.standing.opinions) == (asked.text, 1, None)
    after = reply(room, checking, "5")
    assert after.question is None
    said = after.standing.opinions
    assert (said.is_disputed, said.low, said.high) == (True, 0.4, pytest.approx(0.515))
    assert [line.is_disputed for line in opinions(room.answers("car"))] == [True, False]


def test_a_ticket_outlives_the_service_and_a_made_up_one_is_refused(room):
    asked = turns.next_turn(room, ANA).question
    room.close()
    for _ in range(2):
        with closing(Classroom(room.workspace)) as restarted:
            turns.answer(restarted, ANA, asked.ticket, "2")
            with pytest.raises(StaleError):
                turns.answer(restarted, ANA, "made up", "2")
    assert [answer.text for answer in lacq.list_answers(room.workspace)] == [asked.text]


def test_a_correction_stands_the_model_learns_from_it_and_undo_restores_both(room):
    before = room.labels("car")
    cells = grid(room, "car").cells
    assert [cell.probability for cell in cells] == sorted((cell.probability for cell in cells), reverse=True)
    missed = grid(room, "car", "unlabelled").cells[0].picture.ids
    answer = turns.judge(room, ANA, missed, "y")
    given = {cell.picture.ids: (cell.source, cell.probability) for cell in grid(room, "car", "given").cells}
    assert given[missed] == ("answer", 1)
    assert (room.labels("car").probabilities != before.probabilities).sum() > 1
    turns.undo(room, ANA, answer.number)
    assert (room.labels("car").probabilities == before.probabilities).all()


@pytest.mark.parametrize("ids", [("nothing",), ("img0-0", "img0-1")])
def test_only_an_item_of_the_class_can_be_judged(room, ids):
    with pytest.raises(InputError, match="could label"):
        turns.judge(room, ANA, ids, "y")


def test_the_page_shows_the_count_and_the_estimate_that_training_gives(room):
    start(room, "bus", [], draw=5)
    room.labels("bus")
    seat = Seat("car", "ana", "objects")
    *_, turn = (reply(room, seat, key) for key in "ynny")
    with room.lease:
        car, _ = lacq.status(room.workspace).classes
    assert turn.standing.estimate == car.estimate
    assert turn.standing.labelled == car.labelled == room.labels("car").labelled > 0
    assert turn.is_worth_asking != car.estimate.is_sure


def test_starting_a_class_again_adds_examples_and_keeps_answers(room):
    reply(room, ANA, "1")
    with room.lease:
        (before,) = room.course.lessons()
    start(room, "car", [("img0-0",)])
    start(room, "car", [], draw=2)
    with room.lease:
        assert set(room.course.lessons()[0].examples) == {*before.examples, ("img0-0",)}
    assert turns.next_turn(room, ANA).standing.answers == 1
