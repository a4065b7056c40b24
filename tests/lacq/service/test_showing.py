"""Searching, samples, frames and the table of rules."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgstore.rules.parser import parse_rule
from lacq.questions.rules import PrecisionQuery, RecallQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.service import turns
from lacq.service.pictures import frame_around
from lacq.service.rule_table import AGAINST, FOR, NEITHER, overlaps, rule_table
from lacq.service.samples import samples_for
from lacq.service.search import Search, find_objects, find_scenes


def true_names(service, pictures):
    with service.lease:
        snapshot = service.workspace.snapshot()
    rows = snapshot.nameless.rows_of([picture.ids[0] for picture in pictures])
    return [snapshot.names[index] for index in snapshot.name_of[rows]]


def samples(service, query):
    with service.class_state("car") as table:
        return samples_for(query, table.group, service.picture_builder())


def test_a_search_ranks_own_words_above_surroundings(service):
    assert set(true_names(service, find_objects(service, Search("WHEEL")).pictures)) == {"wheel"}
    with_wheels = find_objects(service, Search("whe", unnamed=True))
    assert set(true_names(service, with_wheels.pictures)) <= {"car", "bus", "bike"}
    assert 0 < find_objects(service, Search("wheel red", unnamed=True)).total < with_wheels.total
    assert [picture.ids for picture in find_objects(service, Search("img3-1")).pictures] == [("img3-1",)]
    assert all("water" in {box.name for box in s.boxes} for s in find_scenes(service, Search("water")).pictures)


@pytest.mark.parametrize("withheld", ["kite", "kit", "car", "."])
def test_a_withheld_name_finds_nothing(service, withheld):
    assert find_objects(service, Search(withheld)).total == 0


def test_a_search_by_looks_finds_the_same_class(service):
    (wheel, *_) = find_objects(service, Search("wheel")).pictures
    alike = find_objects(service, Search(like=wheel.ids)).pictures
    assert alike[0].ids == wheel.ids
    assert true_names(service, alike).count("wheel") > 6


def test_a_rules_sample_shows_each_variables_object(service):
    (sample,) = samples(service, PrecisionQuery("car", parse_rule("car(X) <- of(Y,X), wheel(Y), on(X,Z), road(Z)")))
    assert len({picture.image for picture in sample.pictures}) == 8
    for picture in sample.pictures:
        assert sorted(box.name for box in picture.boxes if box.role == "related") == ["road", "wheel"]
        assert tuple(box.id for box in picture.boxes if box.role == "subject") == picture.ids


def test_a_similarity_question_shows_all_three_classes(service):
    shown = samples(service, SimilarityQuery("car", "wheel", "person"))
    assert [set(true_names(service, sample.pictures)) for sample in shown] == [{"car"}, {"wheel"}, {"person"}]


boxes = st.tuples(st.integers(0, 500), st.integers(0, 300), st.integers(1, 100), st.integers(1, 100))


@given(boxes, st.lists(boxes, max_size=3))
def test_a_crop_stays_in_the_image_holds_its_subject_and_touches_what_is_related(subject, related):
    x, y, w, h = frame_around(np.array([subject], float), np.array(related, float).reshape(-1, 4), (0, 0, 600, 400))
    assert 0 <= x <= subject[0] and subject[0] + subject[2] <= x + w <= 600
    assert 0 <= y <= subject[1] and subject[1] + subject[3] <= y + h <= 400
    assert all(
        left < x + w and left + across > x and top < y + h and top + down > y for left, top, across, down in related
    )


def test_overlap_and_conflict_are_shares_of_a_rules_matches():
    covered = [np.array(rows, dtype=int) for rows in ([0, 1, 2, 3], [3, 4], [0], [])]
    assert overlaps(covered, [FOR, AGAINST, NEITHER, FOR], 6) == [(0.5, 0.25), (0.5, 0.5), (1, 0), (0, 0)]


def test_the_table_holds_an_asked_rule_with_its_answer(service):
    assignment = turns.Assignment("car", "ana", "rules")
    card = turns.next_turn(service, assignment).question
    turns.answer(service, assignment, card.ticket, "2")
    (line,) = (line for line in rule_table(service, "car") if line.opinions)
    assert (line.rule, line.coverage, line.opinions[0].answers[0].value) == (card.rule, card.coverage, "usually")


def test_a_question_about_the_members_shows_only_members_and_each_in_its_whole_picture(service):
    (sample,) = samples(service, RecallQuery("car", parse_rule("car(X) <- box_wide(X)")))
    assert set(true_names(service, sample.pictures)) == {"car"}
    assert all(picture.frame == picture.whole for picture in sample.pictures)
