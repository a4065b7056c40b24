from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from kgstore.rules.parser import parse_rule
from lacq.core.maths import moments
from lacq.core.query import AggregatedAnswer
from lacq.model.batch import ClassifierBatch
from lacq.model.classifier import PoolClassifier
from lacq.model.learner import Learner
from lacq.model.settings import Settings
from lacq.questions import MIXES
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import PrecisionQuery, RecallQuery
from rulelearn.task import Candidate, Target

NAMES = [f"c{index}" for index in range(12)]


def mean_precision(world, fit, examples):
    return np.mean([world.quality(fit, name, examples).average_precision for name in fit.probabilities])


def said(world, name, row, answer):
    return AggregatedAnswer(ObjectQuery(name, world.items.ids(row)), answer, answer)


@pytest.fixture(scope="module")
def learner(world):
    return world.learner(*NAMES, examples=1)


@pytest.fixture(scope="module")
def aggregates(world, learner):
    return world.ask(learner, NAMES, MIXES["rules"], 5)


@pytest.mark.parametrize("mix", ["rules", "objects", "auto"])
def test_questions_improve_on_one_example(world, learner, mix):
    aggregates = world.ask(learner, NAMES, MIXES[mix], 5)
    assert len(aggregates) == 5 * len(NAMES)
    assert mean_precision(world, learner.fit(aggregates), 1) > mean_precision(world, learner.fit(()), 1) + 0.02


def test_probabilities_are_calibrated(world, learner, aggregates):
    fit = learner.fit(aggregates)
    chances = np.concatenate([fit.probabilities[name] for name in NAMES])
    truth = np.concatenate([world.snapshot.named(name) for name in NAMES])
    kept = (chances > 0.1) & (chances < 1)
    errors = np.bincount((chances[kept] * 5).astype(int), chances[kept] - truth[kept])
    assert np.abs(errors).sum() / kept.sum() < 0.15


def test_results_depend_on_neither_earlier_calls_nor_the_cache(world, learner, aggregates, tmp_path):
    expected = learner.fit(aggregates)
    for _ in ("written", "read"):
        again = world.learner(*NAMES, examples=1, cache=tmp_path)
        assert again.propose("c3", (), MIXES["auto"], ()) == learner.propose("c3", (), MIXES["auto"], ())
        assert again.fit(aggregates).probabilities["c3"] == pytest.approx(expected.probabilities["c3"], abs=1e-5)
    assert len(list(tmp_path.iterdir())) > 1
    for cached in tmp_path.iterdir():
        cached.write_bytes(cached.read_bytes()[:150])
    rebuilt = world.learner(*NAMES, examples=1, cache=tmp_path).fit(aggregates)
    assert rebuilt.probabilities["c3"] == pytest.approx(expected.probabilities["c3"], abs=1e-5)


def test_a_saved_model_gives_the_same_labels_in_any_order(world, learner, aggregates, tmp_path):
    fit = learner.fit(aggregates)
    fit.classifier.save(tmp_path)
    model = PoolClassifier.load(tmp_path)
    rows = np.setdiff1d(np.flatnonzero(world.items.pool), world.members("c0")[:1])[::-3]
    assert model.probabilities(world.items, rows)[:, 0] == pytest.approx(fit.probabilities["c0"][rows], abs=1e-4)
    vectors = world.items.appearance.at(world.members("c0"))
    assert np.bincount(model.appearance_scores(vectors).argmax(axis=1)).argmax() == 0


def test_classifiers_of_separate_runs_score_as_one_and_as_they_do_alone(world):
    alone = [world.learner(*names, examples=3).fit(()).classifier for names in (["c0"], ["c1", "c2"], ["c3"])]
    alone.append(Learner(replace(world.problem("c4"), seed=1)).fit(()).classifier)
    assert [each.model.is_same(alone[0].model) for each in alone] == [True, True, True, False]
    batch = ClassifierBatch(world.items, alone)
    for each in alone:
        expected = each.probabilities(world.items, batch.rows)
        assert batch.probabilities(each, world.items) == pytest.approx(expected, abs=1e-4)


def test_a_pattern_that_nearly_always_holds_has_no_negative_variance():
    table = sparse.csr_array(np.full((70_000, 2), 0.3, np.float32))
    assert np.abs(moments(table)[1]).max() < 1e-9


def test_a_preview_has_the_probabilities_of_a_fit(world, learner, aggregates):
    aggregates = (*aggregates, *world.ask(learner, ["c0"], MIXES["objects"], 6))
    labels, fitted = learner.preview("c0", aggregates).labels, learner.fit(aggregates).probabilities["c0"]
    assert labels.probabilities == pytest.approx(fitted[labels.objects[:, 0]], abs=1e-4)
    assert len(labels.objects) == world.items.pool.sum()


def test_an_answer_that_says_nothing_moves_nothing(world, learner):
    tied = world.members("c0")[5]
    before, after = (learner.fit(given).probabilities["c0"] for given in ((), [said(world, "c0", tied, 0.5)]))
    assert np.delete(after, tied) == pytest.approx(np.delete(before, tied), abs=1e-6)


@pytest.mark.parametrize("known", [0, 1, 15])
def test_one_known_class_is_no_worse_than_none(make_world, known):
    world = make_world(classes=20, known=known, noise=0.6)
    quality = world.quality(world.learner("c0", examples=1).fit(()), "c0", 1)
    assert min(quality.precision, quality.recall) > 0.9


@pytest.mark.parametrize(("share", "size"), [(0.5, 2000), (0.001, 20_000)])
def test_answers_find_the_size_of_a_class(make_world, share, size):
    world = make_world(size=size, classes=40, known=1, share=share, noise=0.8)
    learner = world.learner("c0", examples=1)
    quality = world.quality(learner.fit(world.ask(learner, ["c0"], MIXES["objects"], 25)), "c0", 1)
    assert min(quality.precision, quality.recall) > 0.85


def test_hundreds_of_answers_all_count(world):
    learner, members = world.learner("c0", examples=1), world.snapshot.named("c0")
    rows = np.random.default_rng(0).permutation(np.setdiff1d(np.flatnonzero(world.items.pool), world.members("c0")[0]))
    given = [said(world, "c0", row, float(members[row])) for row in rows[:600]]
    deviations = [learner.fit(given[:count]).deviations["c0"] for count in (0, 128, 600)]
    assert deviations == sorted(deviations, reverse=True)
    for count in (256, 257, 300):  # whatever was asked before
        fresh = world.learner("c0", examples=1).fit(given[:count]).probabilities["c0"]
        assert learner.fit(given[:count]).probabilities["c0"] == pytest.approx(fresh, abs=1e-5)


def test_answered_objects_are_settled_wherever_they_are(world):
    example, *members = world.members("c0")[:20]
    yes, no = [*members, world.members("c29")[0]], [example, *world.members("c1")[:20]]
    aggregates = [*(said(world, "c0", row, 1) for row in yes), *(said(world, "c0", row, 0) for row in no)]
    aggregates.append(AggregatedAnswer(ObjectQuery("c0", ("not here",)), 1, 1))
    chances = Learner(world.problem("c0", examples=1), Settings(sample_size=300)).fit(aggregates).probabilities["c0"]
    assert (chances[yes] == 1).all()
    assert not chances[no].any()
    assert np.count_nonzero(chances[~world.items.pool]) == 1
    assert chances[world.members("c0")[20:]].mean() > 10 * chances[world.members("c2")].mean()


@pytest.mark.parametrize("examples", [0, 1])
def test_one_rule_that_always_holds_labels_its_three_objects_of_ten(listed_world, examples):
    world = listed_world(["car"] * 3 + ["thing"] * 7, [["parked"]] * 3 + [[]] * 7, known=[])
    always = AggregatedAnswer(PrecisionQuery("car", parse_rule("car(X) <- attr(X, parked)")), 0.8, 1.0)
    chances = world.learner("car", examples=examples).fit([always]).probabilities["car"]
    assert (chances >= 0.5).tolist() == [True] * 3 + [False] * 7


def test_a_rule_that_covers_nothing_changes_little(world, learner):
    rule = parse_rule("c0(X) <- attr(X, unheard)")
    fit = learner.fit([AggregatedAnswer(kind("c0", rule), 0.8, 1.0) for kind in (PrecisionQuery, RecallQuery)])
    before = world.quality(learner.fit(()), "c0", 1).average_precision
    assert world.quality(fit, "c0", 1).average_precision == pytest.approx(before, abs=0.05)


def test_every_sensible_rule_is_asked_and_none_that_names_the_target(listed_world):
    attributes = [["red", "big", "parked"], ["red", "cloudy"]] * 4
    world = listed_world(["car", "bus"] * 4, attributes, known=["car"])
    stacked = parse_rule("car(X) <- attr(X, big), attr(X, parked)")
    learner = world.learner("car", examples=1, candidates={"car": [Candidate(stacked, 1, 4, 1.0, ("exact",))]})
    asked = []
    while proposal := learner.propose("car", (), (RecallQuery,), asked):
        asked.append(proposal.query)
    assert {str(query.rule) for query in asked} == {"car(X) <- attr(X, parked)", "car(X) <- attr(X, red)"}


def test_one_wrong_example_among_five_does_not_ruin_a_class(world):
    right = world.problem(*NAMES)
    strangers = world.members("c15")
    wrong = tuple(Target(t.name, np.append(t.examples[:4], strangers[at])) for at, t in enumerate(right.targets))
    spoiled, clean = Learner(replace(right, targets=wrong)).fit(()), Learner(right).fit(())
    assert mean_precision(world, spoiled, 5) > 0.85 * mean_precision(world, clean, 5)


@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"dimensions": 0, "habits": 40}, 0.6),
        ({"seen": slice(None, None, 2), "habits": 40}, 0.7),
        ({"dimensions": 2048, "noise": 5, "size": 1000}, 0.8),
        ({"habits": 0}, 0.8),
        ({"known": 0}, 0.8),
        ({"known": 0, "habits": 0}, 0.8),
        ({"known": 30}, 0.8),
        ({"classes": 1520, "known": 1500, "size": 6000, "share": 0.01}, 0.8),
        ({"classes": 200, "size": 12000, "share": 0.001, "noise": 0.7}, 0.6),
    ],
    ids=str,
)
def test_a_class_is_learned_from_any_kind_of_data(make_world, options, least):
    world = make_world(**options)
    learner = world.learner("c0")
    fit = learner.fit(world.ask(learner, ["c0"], MIXES["auto"], 3))
    quality = world.quality(fit, "c0")
    assert quality.average_precision > least
    assert quality.recall > 0.25
    assert quality.precision > 0.5


@pytest.mark.parametrize("known", [0, 40])
def test_a_class_that_is_a_fifth_of_the_pool_is_mostly_labelled(make_world, known):
    world = make_world(size=4000, classes=120, known=known, share=0.15, noise=1.2)
    quality = world.quality(world.learner("c0", examples=25).fit(()), "c0", 25)
    assert quality.recall > 0.6
    assert quality.precision > 0.9


def test_objects_that_nothing_tells_apart_are_not_labelled(listed_world):
    world = listed_world(["car", "bus"] * 10, [[]] * 20, known=[])
    learner = world.learner("car")
    assert learner.propose("car", (), MIXES["rules"], ()) is None
    assert world.quality(learner.fit(()), "car").precision is None
