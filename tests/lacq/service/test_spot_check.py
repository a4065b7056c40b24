import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

import lacq
from lacq.service.intervals import estimate, estimate_recall, stratify
from lacq.service.replies import judge, reply
from lacq.service.spot_check import begin_check, checkable, spot_check
from tests.kgstore.readers.samples import write_rows


@pytest.fixture
def service(service):
    """With a rule that claims too much, so that there are many labels and some are wrong."""
    with service.lease:
        lacq.add_rule(service.workspace, "car(X) <- on(X,Y), road(Y)", by="ben")
    return service


def truth_about_labels(service):
    """For each label that a check could draw now, whether the withheld name bears it out."""
    labels = service.labels("car")
    rows, _ = checkable(labels, service.picture_builder().recognisable)
    with service.lease:
        return service.workspace.snapshot().named("car")[labels.objects[rows, 0]]


def answer_truthfully(service, check):
    with service.lease:
        snapshot = service.workspace.snapshot()
    while check.picture:
        is_car = snapshot.named("car")[snapshot.nameless.rows_of(check.picture.ids)[0]]
        judge(service, "car", "ana", check.picture.ids, "y" if is_car else "n")
        service.labels("car")  # the model learns from each reply before the next
        check = spot_check(service, "car")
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


def test_it_is_calibrated_against_withheld_names_even_if_wrong_labels_are_skipped(service):
    truth, rng = truth_about_labels(service), np.random.default_rng(0)
    assert len(truth) > 20 and 0 < truth.mean() < 1
    draws = [rng.choice(truth, 10, replace=False) for _ in range(400)]
    for wrong in (0, None):
        sorted_replies = [tuple(1 if right else wrong for right in np.sort(draw)) for draw in draws]
        found = {replies: estimate(replies, len(truth)) for replies in set(sorted_replies)}
        assert np.mean([found[r].low - 1e-9 <= truth.mean() <= found[r].high + 1e-9 for r in sorted_replies]) >= 0.94


def test_the_estimate_is_of_the_labels_as_drawn_although_the_model_learns_meanwhile(service):
    held = []
    for _ in range(4):
        truth = truth_about_labels(service)
        check = answer_truthfully(service, begin_check(service, "car", size=4))
        assert (check.population, check.done) == (len(truth), 4)
        assert not np.array_equal(truth, truth_about_labels(service))
        held.append(check.estimate.low - 1e-9 <= truth.mean() <= check.estimate.high + 1e-9)
    assert sum(held) >= 3


def test_a_check_under_way_is_neither_redrawn_nor_estimated(service):
    assert spot_check(service, "car") is None
    first = begin_check(service, "car")
    judge(service, "car", "ana", first.picture.ids, "n")
    again = begin_check(service, "car")
    assert (again.done, again.population, again.estimate) == (1, first.population, None)


def test_a_sample_keeps_its_boxes_when_an_ingest_changes_their_ids(service, tmp_path):
    def take_box(object_id, of):
        with service.lease:
            (row,) = (row for row in service.workspace.store.scenes().objects.to_pylist() if row["id"] == of)
        return [object_id, *(row[key] for key in ("image_id", "name", *"xywh"))]

    def replace(*rows):
        table = write_rows(tmp_path / "objects.csv", [["object_id", "image_id", "name", *"xywh"], *rows])
        with service.lease:
            lacq.ingest(service.workspace, table, replace=True)

    (drawn,) = begin_check(service, "car", size=1).picture.ids
    elsewhere = [*take_box(drawn, of=drawn)[:3], 0, 0, 1, 1]
    replace(take_box("new", of=drawn), elsewhere)
    assert tuple(spot_check(service, "car").picture.ids) == ("new",)
    replace(["new", *elsewhere[1:3], 3, 3, 1, 1])
    assert spot_check(service, "car").estimate.unsure == 1


@pytest.mark.parametrize("misjudged", [0.5, 1, 2])
def test_the_interval_of_recall_holds_the_truth_where_the_model_misjudges_the_misses(misjudged):
    random, held = np.random.default_rng(0), []
    chances = (0.45 * np.exp(-np.arange(2000) / 40)).astype(np.float32)
    for _ in range(100):
        is_member, is_right = random.random(2000) < misjudged * chances, random.random(100) < 0.9
        others = [(own, 1.0 * random.choice(is_member[at], 5, replace=False)) for at, own in stratify(chances, 100)]
        found = estimate_recall(1.0 * random.choice(is_right, 20, replace=False), 100, 0, others)
        held.append(found.low <= is_right.sum() / (is_right.sum() + is_member.sum()) <= found.high)
        assert found.high - found.low < 0.4
    assert np.mean(held) >= 0.88


def test_once_every_label_was_skipped_a_new_check_asks_again(service):
    for _ in range(2):
        check = begin_check(service, "car", size=500)
        assert check.done == 0
        while check.ticket:
            reply(service, "car", "ana", check.ticket, "s")
            check = spot_check(service, "car")
        assert check.estimate.unsure == check.population
