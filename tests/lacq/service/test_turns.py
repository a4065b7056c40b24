from contextlib import closing
from dataclasses import replace

import pytest

import lacq
from kgstore.errors import InputError
from lacq.service import replies, turns
from lacq.service.annotation import AnnotationService
from lacq.service.classes import start
from lacq.service.opinions import opinions
from lacq.service.review import review_page
from lacq.service.tickets import StaleError
from lacq.service.turns import Assignment

ANA, BEN = Assignment("car", "ana", "rules"), Assignment("car", "ben", "rules")


def reply(service, assignment, key, seconds=None):
    return turns.answer(service, assignment, turns.next_turn(service, assignment).question.ticket, key, seconds)


def test_an_answer_is_committed_with_its_name_and_time_and_not_asked_again(service):
    asked = turns.next_turn(service, ANA).question
    turn = turns.answer(service, ANA, asked.ticket, "2", 4.5)
    assert [(a.text, a.value, a.by, a.source, a.seconds) for a in service.answers("car")] == [
        (asked.text, "usually", "ana", "person", 4.5)
    ]
    assert turn.question.text != asked.text
    assert (turn.standing.answers, turn.standing.seconds) == (1, 4.5)


def test_without_photographs_single_objects_are_asked_about_only_on_request(service):
    assert "object" not in {reply(service, Assignment("car", "ana"), "s").question.kind for _ in range(4)}
    assert turns.next_turn(service, Assignment("car", "ana", "objects")).question.kind == "object"


def test_answering_does_not_retrain(service):
    reply(service, ANA, "2")
    assert not (service.workspace.path / "results").exists()


def test_a_repeated_answer_or_undo_changes_nothing(service):
    reply(service, ANA, "1")
    asked = turns.next_turn(service, ANA).question
    first, second = (turns.answer(service, ANA, asked.ticket, "3") for _ in range(2))
    assert first == second
    for _ in range(2):
        assert turns.undo(service, ANA, first.standing.last.number).question == asked
    assert [answer.value for answer in service.answers("car")] == ["always"]


def test_nobody_can_undo_anothers_answer(service):
    number = reply(service, ANA, "1").standing.last.number
    with pytest.raises(StaleError):
        turns.undo(service, BEN, number)
    assert len(service.answers("car")) == 1


def test_a_second_opinion_is_averaged_and_disagreement_is_shown(service):
    asked = turns.next_turn(service, ANA).question
    turns.answer(service, ANA, asked.ticket, "1")
    reply(service, ANA, "s")
    checking = replace(BEN, questions=turns.SECOND_OPINIONS)
    before = turns.next_turn(service, checking)
    assert (before.question.text, before.standing.awaiting, before.standing.opinions) == (asked.text, 1, None)
    after = reply(service, checking, "5")
    assert after.question is None
    said = after.standing.opinions
    assert (said.is_disputed, said.low, said.high) == (True, 0.4, pytest.approx(0.515))
    assert [line.is_disputed for line in opinions(service.answers("car"))] == [True, False]


def test_a_ticket_outlives_the_service_and_a_made_up_one_is_refused(service):
    asked = turns.next_turn(service, ANA).question
    service.close()
    for _ in range(2):
        with closing(AnnotationService(service.workspace)) as restarted:
            turns.answer(restarted, ANA, asked.ticket, "2")
            with pytest.raises(StaleError):
                turns.answer(restarted, ANA, "made up", "2")
    assert [answer.text for answer in lacq.list_answers(service.workspace)] == [asked.text]


def test_a_correction_stands_the_model_learns_from_it_and_undo_restores_both(service):
    before = service.labels("car")
    cells = review_page(service, "car").cells
    assert [cell.probability for cell in cells] == sorted((cell.probability for cell in cells), reverse=True)
    missed = review_page(service, "car", "unlabelled").cells[0].picture.ids
    answer = replies.judge(service, "car", "ana", missed, "y")
    given = {cell.picture.ids: (cell.source, cell.probability) for cell in review_page(service, "car", "given").cells}
    assert given[missed] == ("answer", 1)
    assert (service.labels("car").probabilities != before.probabilities).sum() > 1
    turns.undo(service, ANA, answer.number)
    assert (service.labels("car").probabilities == before.probabilities).all()


@pytest.mark.parametrize("ids", [("nothing",), ("img0-0", "img0-1")])
def test_only_an_item_of_the_class_can_be_judged(service, ids):
    with pytest.raises(InputError, match="could label"):
        replies.judge(service, "car", "ana", ids, "y")


def test_the_page_shows_the_count_and_the_estimate_that_training_gives(service):
    start(service, "bus", [], draw=5)
    service.labels("bus")
    assignment = Assignment("car", "ana", "objects")
    *_, turn = (reply(service, assignment, key) for key in "ynny")
    with service.lease:
        car, _ = lacq.status(service.workspace).classes
    assert turn.standing.estimate == car.estimate
    assert turn.standing.labelled == car.labelled == service.labels("car").labelled > 0
    assert turn.is_worth_asking != car.estimate.is_sure


def test_starting_a_class_again_adds_examples_and_keeps_answers(service):
    reply(service, ANA, "1")
    with service.lease:
        (before,) = service.trainer.class_specs()
    start(service, "car", [("img0-0",)])
    start(service, "car", [], draw=2)
    with service.lease:
        assert set(service.trainer.class_specs()[0].examples) == {*before.examples, ("img0-0",)}
    assert turns.next_turn(service, ANA).standing.answers == 1
