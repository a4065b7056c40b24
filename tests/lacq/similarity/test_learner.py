from dataclasses import replace

import numpy as np
import pytest

from kgstore.errors import InputError
from lacq.bench.awa_methods import NoisyOracle
from lacq.core.items import NO_CLASS, Appearance
from lacq.core.metrics import average_precision
from lacq.core.query import AggregatedAnswer
from lacq.model.learner import AppearanceLearner
from lacq.questions import MIXES
from lacq.questions.objects import ObjectQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.session.answer_log import MemoryAnswerLog, aggregate_answers
from lacq.session.budget import Budget
from lacq.session.oracle import SyntheticOracle, run_session
from lacq.session.session import Session
from lacq.similarity.classifier import SimilarityClassifier
from rulelearn.task import Target
from tests.lacq.similarity.menagerie import menagerie


class ClassSpec:
    def __init__(self, zoo, examples):
        self.zoo = zoo
        self.problem, self.truth = zoo.split(0, examples).problem(with_pool=True)
        self.items, self.target = self.problem.items, self.problem.targets[0]
        self.learner = AppearanceLearner(self.problem)
        examples = np.concatenate([target.examples for target in self.problem.targets])
        self.rows = np.setdiff1d(np.flatnonzero(self.items.pool), examples)

    def ask(self, questions, budget, oracle=None):
        oracle, answer_log = oracle or SyntheticOracle(self.zoo.ground_truth), MemoryAnswerLog(self.items.graph)
        strategies = dict.fromkeys(self.zoo.targets, self.learner)
        run_session(Session(strategies, answer_log, oracle.respondent, MIXES[questions], Budget(budget)), oracle)
        return aggregate_answers(answer_log.answers())

    def quality(self, aggregates):
        labels = self.learner.fit(aggregates).probabilities
        return np.mean([average_precision(labels[n][self.rows], self.truth.named(n)[self.rows]) for n in labels])

    def learner_with(self, **changes):
        return AppearanceLearner(replace(self.problem, items=replace(self.items, **changes)))


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return ClassSpec(menagerie(tmp_path_factory.mktemp("zoo"), targets=10), 1)


@pytest.mark.parametrize("questions", ["similarity", "objects", "auto"])
def test_questions_improve_the_labels(spec, questions):
    aggregates = spec.ask(questions, 10)
    assert len(aggregates) == 100
    assert spec.quality(aggregates) > spec.quality(()) + 0.05


def test_a_fifth_of_wrong_answers_is_still_better_than_none(spec):
    aggregates = spec.ask("similarity", 15, NoisyOracle(SyntheticOracle(spec.zoo.ground_truth), 0))
    wrong = [v for v in aggregates if v.low != v.query.simulate_answer(spec.zoo.ground_truth).low]
    assert 0.1 < len(wrong) / len(aggregates) < 0.3
    assert spec.quality(aggregates) > spec.quality(())


def test_answers_bring_the_truly_nearest_classes_forward(spec):
    def distance(aggregates):
        nearest = spec.learner.fit(aggregates).resembles
        return np.mean([spec.zoo.ground_truth.distance(name, nearest[name][0][0]) for name in nearest])

    assert distance(spec.ask("similarity", 10)) < distance(())


def test_a_fit_does_not_depend_on_what_was_called_before(spec):
    aggregates = spec.ask("similarity", 4)
    own = [aggregate for aggregate in aggregates if aggregate.query.target == spec.target.name]
    spec.learner.preview(spec.target.name, [replace(own[0], low=0.5, high=0.5)])
    again, fresh = spec.learner.fit(aggregates), AppearanceLearner(spec.problem).fit(aggregates)
    assert all(np.array_equal(again.probabilities[name], fresh.probabilities[name]) for name in spec.zoo.targets)


def test_what_was_given_is_never_guessed(spec):
    name, example = spec.target.name, spec.target.examples[0]
    guessed = spec.learner.fit(()).probabilities[name]
    assert guessed[example] == 1
    assert not guessed[~spec.items.pool].any()
    unlikeliest, likeliest = spec.rows[np.argsort(guessed[spec.rows])[[0, -1]]]
    said = {likeliest: 0.0, unlikeliest: 1.0, example: 0.0}
    aggregates = [AggregatedAnswer(ObjectQuery(name, spec.items.ids(row)), value, value) for row, value in said.items()]
    assert spec.learner.fit(aggregates).probabilities[name][list(said)].tolist() == list(said.values())


def test_answers_about_what_has_gone_are_passed_over(spec):
    name = spec.target.name
    stale = [
        AggregatedAnswer(SimilarityQuery(name, "gone", "kind001"), 1, 1),
        AggregatedAnswer(ObjectQuery(name, ("gone",)), 1, 1),
    ]
    assert np.array_equal(spec.learner.fit(stale).probabilities[name], spec.learner.fit(()).probabilities[name])


def test_one_class_alone_is_labelled_with_honest_probabilities(tmp_path):
    spec = ClassSpec(menagerie(tmp_path, targets=12, apart=1.0), 5)
    claimed, right = [], []
    for target in spec.problem.targets[:6]:
        learner = AppearanceLearner(replace(spec.problem, targets=(target,)))
        labels = learner.fit(()).probabilities[target.name]
        labelled = np.setdiff1d(np.flatnonzero(labels >= 0.5), target.examples)
        assert learner.preview(target.name, ()).labels.labelled == len(labelled)
        claimed.extend(labels[labelled])
        right.extend(spec.truth.named(target.name)[labelled])
    assert len(right) > 50
    assert np.mean(claimed) == pytest.approx(np.mean(right), abs=0.15)


def test_the_classifier_is_saved_and_loaded_whole(spec, tmp_path):
    classifier = spec.learner.fit(()).classifier
    classifier.save(tmp_path)
    loaded = SimilarityClassifier.load(tmp_path)
    assert loaded.classes == spec.zoo.targets
    table = loaded.probabilities(spec.items, spec.rows)
    assert np.array_equal(table, classifier.probabilities(spec.items, spec.rows))
    assert (table.sum(axis=1) <= 1 + 1e-6).all()
    with pytest.raises(InputError, match="features of 24 dimensions, not 3"):
        loaded.appearance_scores(np.zeros((1, 3)))
    (tmp_path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="is damaged"):
        SimilarityClassifier.load(tmp_path)


def test_missing_features_are_refused_by_name(spec):
    row_of = spec.items.appearance.row_of.copy()
    row_of[spec.target.examples] = -1
    with pytest.raises(InputError, match=f"no example of '{spec.target.name}' has features"):
        spec.learner_with(appearance=Appearance(spec.items.appearance.vectors, row_of))
    with pytest.raises(InputError, match="no features"):
        spec.learner_with(appearance=None)


@pytest.mark.parametrize("anchors", [0, 1])
def test_fewer_than_two_anchors_rule_out_similarity_questions_only(spec, anchors):
    known_of = spec.items.known_of
    learner = spec.learner_with(known_of=np.where(known_of < anchors, known_of, NO_CLASS))
    name = spec.target.name
    with pytest.raises(InputError, match="at least two known classes"):
        learner.propose(name, (), MIXES["similarity"], ())
    assert learner.propose(name, (), MIXES["auto"], ()).query.kind == "object"
    assert np.isfinite(learner.fit(()).probabilities[name]).all()


def test_identical_vectors_and_a_class_without_examples_give_finite_labels(spec):
    flat = Appearance(np.ones_like(spec.items.appearance.vectors), spec.items.appearance.row_of)
    targets = (spec.target, Target("unseen", np.zeros(0, dtype=np.int64)))
    for items in (spec.items, replace(spec.items, appearance=flat)):
        learner = AppearanceLearner(replace(spec.problem, items=items, targets=targets))
        assert learner.propose("unseen", (), MIXES["auto"], ()).gain >= 0
        assert all(np.isfinite(labels).all() for labels in learner.fit(()).probabilities.values())


def test_the_command_line_learns_a_zebra_by_comparison(command_line, data):
    command_line("ingest", data / "awa")
    options = "--examples", 2, "--questions", "similarity", "--budget", 10, "--oracle", "synthetic"
    (zebra,) = command_line.json("learn-class", "zebra", *options)["classes"]
    assert [question["kind"] for question in zebra["questions"]] == ["similarity"] * 10
    assert len({question["text"] for question in zebra["questions"]}) == 10
    assert all(question["answer"] != "zebra" for question in zebra["questions"])
