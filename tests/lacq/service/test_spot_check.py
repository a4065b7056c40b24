import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

import lacq
from lacq.service import turns
from lacq.service.spot_check import begin_check, checkable, estimate, spot_check
from lacq.service.turns import Seat
from tests.kgstore.readers.samples import write_rows


@pytest.fixture
def room(room):
    """With a rule that claims too much, so that there are many labels and some are wrong."""
    with room.lease:
        lacq.add_rule(room.workspace, "car(X) <- on(X,Y), road(Y)", by="ben")
    return room


def truth_about_labels(room):
    """For each label that a check could draw now, whether the withheld name bears it out."""
    labels = room.labels("car")
    rows, _ = checkable(labels, room.gallery().photographed)
    with room.lease:
        return room.workspace.snapshot().named("car")[labels.objects[rows, 0]]


def answer_truthfully(room, check):
    with room.lease:
        snapshot = room.workspace.snapshot()
    while check.picture:
        is_car = snapshot.named("car")[snapshot.nameless.rows_of(check.picture.ids)[0]]
        turns.judge(room, Seat("car", "ana"), check.picture.ids, "y" if is_car else "n")
        room.labels("car")  # the model learns from each reply before the next
        check = spot_check(room, "car")
    return check


@pytest.mark.parametrize("population", [7, 45, 3000])
def test_the_interval_holds_any_true_precision_at_least_95_times_in_100(population):
    size = min(20, population)
    intervals = [estimate([1] * right + [0] * (size - right), population) for right in range(size + 1)]
    for true in np.unique(np.linspace(0, population, 60).astype(int)):
        holds = [found.low - 1e-9 <= true / population <= found.high + 1e-9 for found in intervals]
        assert hypergeom.pmf(range(size + 1), population, true, size) @ holds >= 0.95
    assert max(found.high - found.low for found in intervals) < 0.46


@given(st.lists(st.sampled_from([0, 1]), min_size=2, max_size=20))
def test_an_undecided_reply_allows_for_either(replies):
    decided, undecided = estimate(replies, 100), estimate([None, *replies[1:]], 100)
    assert undecided.low <= decided.low <= decided.precision <= decided.high <= undecided.high
    assert undecided == estimate([0.5, *replies[1:]], 100)


def test_it_is_calibrated_against_withheld_names_even_if_wrong_labels_are_skipped(room):
    truth, rng = truth_about_labels(room), np.random.default_rng(0)
    assert len(truth) > 20 and 0 < truth.mean() < 1
    draws = [rng.choice(truth, 10, replace=False) for _ in range(400)]
    for wrong in (0, None):
        sorted_replies = [tuple(1 if right else wrong for right in np.sort(draw)) for draw in draws]
        found = {replies: estimate(replies, len(truth)) for replies in set(sorted_replies)}
        assert np.mean([found[r].low - 1e-9 <= truth.mean() <= found[r].high + 1e-9 for r in sorted_replies]) >= 0.94


def test_the_estimate_is_of_the_labels_as_drawn_although_the_model_learns_meanwhile(room):
    held = []
    for _ in range(4):
        truth = truth_about_labels(room)
        check = answer_truthfully(room, begin_check(room, "car", size=4))
        assert (check.population, check.done) == (len(truth), 4)
        assert not np.array_equal(truth, truth_about_labels(room))
        held.append(check.estimate.low - 1e-9 <= truth.mean() <= check.estimate.high + 1e-9)
    assert sum(held) >= 3


def test_a_check_under_way_is_neither_redrawn_nor_estimated(room):
    assert spot_check(room, "car") is None
    first = begin_check(room, "car")
    turns.judge(room, Seat("car", "ana"), first.picture.ids, "n")
    again = begin_check(room, "car")
    assert (again.done, again.population, again.estimate) == (1, first.population, None)


def test_a_sample_keeps_its_boxes_when_an_ingest_changes_their_ids(room, tmp_path):
    def take_box(object_id, of):
        with room.lease:
            (row,) = (row for row in room.workspace.store.scenes().objects.to_pylist() if row["id"] == of)
        return [object_id, *(row[key] for key in ("image_id", "name", *"xywh"))]

    def replace(*rows):
        table = write_rows(tmp_path / "objects.csv", [["object_id", "image_id", "name", *"xywh"], *rows])
        with room.lease:
            lacq.ingest(room.workspace, table, replace=True)

    (drawn,) = begin_check(room, "car", size=1).picture.ids
    elsewhere = [*take_box(drawn, of=drawn)[:3], 0, 0, 1, 1]
    replace(take_box("new", of=drawn), elsewhere)
    assert tuple(spot_check(room, "car").picture.ids) == ("new",)
    replace(["new", *elsewhere[1:3], 3, 3, 1, 1])
    assert spot_check(room, "car").estimate.unsure == 1
