import json
from dataclasses import replace

import numpy as np
import pytest

from kgstore.rules.parser import parse_rule
from lacq.bench.papers.commonsense.classifier import PaperClassifier
from lacq.bench.papers.commonsense.network import NetworkSettings
from lacq.bench.papers.commonsense.recipe import PaperLearner, acceptance
from lacq.bench.papers.commonsense.trainer import AcquiredLabels, NetworkTrainer
from lacq.bench.trial import Trial
from lacq.core.query import AggregatedAnswer
from lacq.core.strategy import Problem
from lacq.questions import MIXES
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import LEVELS, PrecisionQuery
from lacq.session.budget import Budget
from rulelearn.task import Candidate
from tests.lacq.bench.planted import planted_corpus

ON_SUPPORT, ON_ANYTHING, WIDE = map(
    parse_rule, ["cup(X) <- on(X,Y), known0(Y)", "cup(X) <- on(X,Y)", "cup(X) <- box_wide(X)"]
)


def cups(*, features=True, seed=0):
    trial = Trial.of(planted_corpus(features=features), 0)
    target = next(target for target in trial.targets(5) if target.name == "cup")
    votes = {WIDE: 0, ON_ANYTHING: 1, ON_SUPPORT: 4}
    candidates = [Candidate(rule, 1, 1, 1.0, ("differentiable",), count) for rule, count in votes.items()]
    return trial, PaperLearner(Problem(trial.items, (target,), {"cup": candidates}, seed))


def exactly(rule, precision):
    return AggregatedAnswer(PrecisionQuery("cup", rule), precision, precision)


def test_it_asks_about_rules_by_their_votes_and_then_about_objects_if_it_may():
    trial, recipe = cups()
    rules = [PrecisionQuery("cup", ON_SUPPORT), PrecisionQuery("cup", ON_ANYTHING)]
    assert [aggregate.query for aggregate in trial.ask(recipe, ["cup"], MIXES["rules"], Budget(5))] == rules
    asked = [aggregate.query for aggregate in trial.ask(recipe, ["cup"], MIXES["auto"], Budget(5))]
    assert asked[:2] == rules
    assert [type(query) for query in set(asked[2:])] == [ObjectQuery] * 3


def test_levels_become_the_papers_four_points():
    query = PrecisionQuery("cup", WIDE)
    assert [acceptance(AggregatedAnswer(query, level.low, level.high)) for level in LEVELS] == [1, 0.66, 0.33, 0, 0]


def test_covered_objects_are_accepted_at_the_rules_precision_by_a_seeded_lot():
    def accepted(precision, seed=0):
        _, recipe = cups(seed=seed)
        return set(recipe.labels("cup", [exactly(ON_ANYTHING, precision)], recipe.hidden("cup")).accepted)

    trial, recipe = cups()
    covered = set(trial.items.covered(ON_ANYTHING)) & set(recipe.hidden("cup"))
    assert accepted(0) == set()
    assert accepted(0.3) == accepted(0.3) < accepted(0.6) < accepted(1) == covered
    assert len(accepted(0.3)) / len(covered) == pytest.approx(0.3, abs=0.1)
    assert accepted(0.3, seed=1) != accepted(0.3)


def test_an_answer_about_an_object_overrules_a_rule():
    trial, recipe = cups()
    row = np.intersect1d(trial.items.covered(ON_SUPPORT), recipe.hidden("cup"))[0]
    aggregates = [exactly(ON_SUPPORT, 1.0), AggregatedAnswer(ObjectQuery("cup", trial.items.ids(row)), 0.0, 0.0)]
    assert row not in recipe.labels("cup", aggregates, recipe.hidden("cup")).accepted
    assert recipe.fit(aggregates).probabilities["cup"][row] == 0


@pytest.mark.parametrize("features", [True, False])
def test_a_precise_rule_improves_one_class(features):
    trial, recipe = cups(features=features)
    (target,) = recipe.problem.targets
    before, after = recipe.fit([]), recipe.fit([exactly(ON_SUPPORT, 1.0)])
    assert trial.average_precision(after, target) > trial.average_precision(before, target) + 0.03
    assert after.probabilities["cup"][target.examples].min() == 1
    assert after.probabilities["cup"][~trial.items.pool].max() == 0


def test_a_class_with_no_example_and_no_answer_labels_nothing():
    trial, recipe = cups()
    target = replace(recipe.problem.targets[0], examples=np.empty(0, dtype=np.int64))
    assert PaperLearner(Problem(trial.items, (target,), {})).fit([]).probabilities["cup"].mean() < 0.05


@pytest.mark.parametrize("learner", ["MLP", "GCN"])
@pytest.mark.parametrize("features", [True, False])
def test_a_saved_classifier_predicts_the_same_on_other_scenes(tmp_path, learner, features):
    trial = Trial.of(planted_corpus(features=features), 0)
    trainer = NetworkTrainer(trial.items, trial.targets(5), 0, learner, training=NetworkSettings(steps=20))
    classifier = trainer.classifier(dict.fromkeys(trial.names, AcquiredLabels()))
    classifier.save(tmp_path)
    loaded = PaperClassifier.load(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["kind"] == "paper"
    assert loaded.classes == trial.names
    expected = classifier.probabilities(trial.test_items, trial.tested_rows)
    assert np.array_equal(loaded.probabilities(trial.test_items, trial.tested_rows), expected)


def test_learn_class_runs_the_recipe(demo_command_line):
    options = ["--strategy", "paper", "--oracle", "synthetic", "--examples", 10, "--budget", 2]
    (car,) = demo_command_line.json("learn-class", "car", *options)["classes"]
    assert {question["kind"] for question in car["questions"]} == {"precision"}
    assert car["labelled"] > 0
