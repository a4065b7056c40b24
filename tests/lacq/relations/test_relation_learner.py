"""The relation model, on scenes where people wear the hats and shirts in their boxes but not the bags."""

from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
from scipy.optimize import approx_fprime

from kgstore.graph import Graph, incidence
from kgstore.rules.parser import parse_rule
from lacq.core.draws import generator
from lacq.core.estimates import estimate_labels
from lacq.core.items import Appearance
from lacq.core.metrics import average_precision
from lacq.core.pairs import pair_items
from lacq.core.query import AggregatedAnswer
from lacq.core.strategies import load_classifier
from lacq.core.strategy import Problem
from lacq.questions import MIXES
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import LEVELS, PrecisionQuery, RecallQuery
from lacq.relations.candidates import RuleCandidates, is_redundant
from lacq.relations.learner import RelationLearner
from lacq.relations.sample import PairSample
from lacq.relations.settings import RelationSettings
from rulelearn.task import Target

IMAGES, CLASSES = 60, ("bag", "hat", "man", "shirt", "woman")
ALWAYS, USUALLY, SOMETIMES, RARELY, NEVER = LEVELS


def scenes(*, named=True, features=False):
    """Two people an image, each with two things somewhere on them. With the items comes which pairs are worn."""
    random, count = np.random.default_rng(0), 6 * IMAGES
    is_person, owner = np.arange(count) % 3 == 0, np.arange(count) // 3 * 3
    class_of = np.where(is_person, random.choice([2, 4], count), random.choice([0, 1, 3], count))
    people = np.column_stack([owner % 6 * 100 + random.uniform(0, 99, count), *np.tile([[50], [120], [300]], count)])
    things = np.column_stack([people[owner, :2] + random.uniform(0, (70, 250), (count, 2)), np.full((count, 2), 50)])
    graph = Graph(
        object_ids=pa.array([f"{row:03}" for row in range(count)]),
        image_ids=pa.array([f"{image:02}" for image in range(IMAGES)]),
        image_files=pa.nulls(IMAGES, pa.string()),
        image_of=np.arange(count) // 6,
        image_sizes=np.tile([640.0, 480.0], (IMAGES, 1)),
        boxes=np.where(is_person[:, None], people, things),
        classes=CLASSES if named else (),
        members=incidence(np.arange(count), class_of, (count, 5)).tocsc()[:, : 5 * named],
        attributes=(),
        bearers=incidence(owner[:0], owner[:0], (count, 0)).tocsc(),
        relations=(),
        edges=np.zeros((0, 3), np.int32),
    )
    vectors = np.eye(5, 8)[class_of] + random.normal(0, 0.1, (count, 8))
    items = pair_items(graph, Appearance(vectors, np.arange(count)) if features else None)
    x, y = items.objects.T
    return items, (owner[y] == x) & (class_of[y] > 0)


def learner_of(items, worn, examples=3, **settings):
    target = Target("wearing", np.flatnonzero(worn)[::5][:examples])
    return RelationLearner(Problem(items, (target,), {}), RelationSettings(**settings))


def said(kind, body, level):
    return AggregatedAnswer(
        kind("wearing", parse_rule(f"wearing(X,Y) <- {body}")), level.low, level.high, is_synthetic=True
    )


def test_the_first_questions_ask_who_wears_and_what_is_worn():
    learner = learner_of(*scenes())
    first = learner.propose("wearing", [], MIXES["auto"], []).query
    assert first.text == "If one thing is wearing another, how often is the wearer a person?"
    assert first.rule.body == parse_rule("wearing(X,Y) <- man|woman(X), box_same_image(X,Y)").body
    second = learner.propose("wearing", [AggregatedAnswer(first, 0.8, 1)], MIXES["auto"], [first]).query
    assert second.text == "If one thing is wearing another, how often is the thing being worn a piece of clothing?"


def test_what_follows_from_an_answer_or_repeats_a_question_is_redundant():
    answers = [
        said(RecallQuery, "man(X), box_same_image(X,Y)", ALWAYS),
        said(RecallQuery, "bag(Y), box_same_image(X,Y)", NEVER),
        said(PrecisionQuery, "man(X), hat(Y), @on(Y,X)", USUALLY),
    ]

    def redundant(kind, body):
        return is_redundant(said(kind, body, ALWAYS).query, answers, [each.query for each in answers])

    assert redundant(RecallQuery, "hat(X), box_same_image(X,Y)")
    assert redundant(PrecisionQuery, "man(X), bag(Y), box_same_image(X,Y)")
    assert redundant(PrecisionQuery, "man(X), hat(Y), box_same_image(X,Y)")
    assert not redundant(RecallQuery, "hat(Y), box_same_image(X,Y)")
    assert not redundant(PrecisionQuery, "man(X), shirt(Y), box_same_image(X,Y)")


def test_a_mutual_relation_is_not_asked_about_both_ways():
    for name, is_mutual in (("next to", True), ("behind", False)):
        one, other = (RecallQuery(name, parse_rule(f'"{name}"(X,Y) <- man({v}), box_same_image(X,Y)')) for v in "XY")
        assert is_redundant(other, [], [one]) == is_mutual


def test_candidates_cover_what_the_join_does():
    items, _ = scenes()
    candidates, masses = RuleCandidates("wearing", items, np.arange(len(items))), np.full(len(items), 1 / len(items))
    found = [*candidates.recall(masses), *candidates.precision(masses)]
    assert len(found) > 10
    assert all(np.array_equal(np.flatnonzero(covers), items.covered(rule)) for rule, covers in found)


def test_precision_answers_set_the_number_of_labels():
    items, worn = scenes()
    learner, rule = learner_of(items, worn), "man|woman(X), hat|shirt(Y), box_same_image(X,Y)"
    few, many = (
        (learner.fit([said(PrecisionQuery, rule, level)]).probabilities["wearing"] >= 0.5).sum()
        for level in (RARELY, USUALLY)
    )
    assert worn.sum() / 2 <= many <= 2 * worn.sum()  # half of the rule's pairs are worn
    assert few < many / 3


def test_a_recall_answer_moves_the_labels_off_a_class():
    items, worn = scenes()
    x, y = items.objects.T
    carried = (y // 3 * 3 == x) & ~worn
    learner = learner_of(items, carried | worn, examples=6)
    sized = said(PrecisionQuery, "man|woman(X), box_inside(Y,X)", USUALLY)
    before, after = (
        learner.fit([sized, *more]).probabilities["wearing"][carried] >= 0.5
        for more in ([], [said(RecallQuery, "bag(Y), box_same_image(X,Y)", NEVER)])
    )
    assert after.sum() < before.sum() / 2


def test_features_tell_unnamed_boxes_apart():
    precisions = {}
    for features in (False, True):
        items, worn = scenes(named=False, features=features)
        precisions[features] = average_precision(learner_of(items, worn, 15).fit([]).probabilities["wearing"], worn)
    assert precisions[True] > max(0.9, precisions[False] + 0.1)


def test_a_saved_classifier_gives_the_same_labels_in_any_chunks(tmp_path):
    items, worn = scenes(features=True)
    answers = [said(RecallQuery, "hat(Y), box_same_image(X,Y)", RARELY)]
    fit, again = (learner_of(items, worn, first_sample=1000, sample=400).fit(answers) for _ in range(2))
    assert np.array_equal(fit.probabilities["wearing"], again.probabilities["wearing"])
    fit.classifier.save(tmp_path)
    loaded, others = load_classifier(tmp_path), np.flatnonzero(fit.probabilities["wearing"] < 1)
    chunks = [loaded.probabilities(items, rows)[:, 0] for rows in np.array_split(others, 7)]
    assert np.concatenate(chunks) == pytest.approx(fit.probabilities["wearing"][others], abs=1e-4)


def test_a_samples_weights_add_up_to_the_pairs():
    items, worn = scenes()
    ranks, random = learner_of(items, worn).features.ranks, generator(0)
    samples = [PairSample.by_nearness(ranks, 900, random) for _ in range(30)]
    thinned = [sample.thinned(ranks.nearness(sample.rows), 500, random) for sample in samples]
    for draws, size in ((samples, 900), (thinned, 500)):
        means = np.mean([(len(draw.rows), draw.weights.sum()) for draw in draws], axis=0)
        assert means == pytest.approx([size, len(items)], rel=0.03)


def test_the_gradient_is_that_of_the_loss():
    items, worn = scenes()
    answers = (
        said(RecallQuery, "hat(Y), box_same_image(X,Y)", SOMETIMES),
        said(PrecisionQuery, "man(X), box_inside(Y,X)", USUALLY),
        AggregatedAnswer(ObjectQuery("wearing", items.ids(7)), 1, 1),
    )
    _, posterior = learner_of(items, worn)._model("wearing").posterior(answers)
    point = generator(0).normal(0, 0.1, posterior.inputs.shape[1])
    assert approx_fprime(point, lambda u: posterior._loss(u)[0], 1e-3) == pytest.approx(
        posterior._loss(point)[1], abs=0.1
    )


def test_the_estimate_takes_back_what_was_added_to_reach_the_size():
    items, worn = scenes()
    answers = [said(PrecisionQuery, "man|woman(X), box_inside(Y,X)", RARELY)]
    preview = learner_of(items, worn).preview("wearing", answers)
    assert preview.offset > 0.5
    estimates = [estimate_labels(preview.labels, preview.deviation, offset=each) for each in (preview.offset, 0)]
    assert estimates[0].precision.median < 0.5 < estimates[1].precision.median


def test_a_grid_holds_different_pairs_that_can_be_shown():
    items, worn = scenes()
    learner = learner_of(items, worn)
    best = learner.propose("wearing", [], MIXES["objects"], []).query
    offers = learner.propose_batch("wearing", [], [best], lambda rows: items.image_of[rows] % 2 == 0, lambda _: True)
    grid = list(islice(offers, 12))
    rows = items.rows_of([offer.query.ids for offer in grid])
    assert len({*rows, *items.rows_of([best.ids])}) == 13
    assert not (items.image_of[rows] % 2).any()
    assert grid[-1].gain < grid[0].gain
