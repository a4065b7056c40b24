from dataclasses import replace

import numpy as np
import pytest

from kgstore.errors import InputError
from lacq.bench.awa_methods import Careless
from lacq.core.items import NO_CLASS, Appearance
from lacq.core.metrics import average_precision
from lacq.core.query import Verdict
from lacq.model.learner import AppearanceLearner
from lacq.questions import MIXES
from lacq.questions.objects import ObjectQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.session.answer_log import MemoryJournal, verdicts_of
from lacq.session.budget import Budget
from lacq.session.oracle import SyntheticOracle, interview
from lacq.session.session import Session
from lacq.similarity.classifier import SimilarityClassifier
from rulelearn.task import Target
from tests.lacq.similarity.menagerie import menagerie


class Lesson:
    def __init__(self, zoo, examples):
        self.zoo = zoo
        self.problem, self.truth = zoo.split(0, examples).problem(with_pool=True)
        self.items, self.target = self.problem.items, self.problem.targets[0]
        self.learner = AppearanceLearner(self.problem)
        examples = np.concatenate([target.examples for target in self.problem.targets])
        self.rows = np.setdiff1d(np.flatnonzero(self.items.pool), examples)

    def ask(self, questions, budget, oracle=None):
        oracle, journal = oracle or SyntheticOracle(self.zoo.witness), MemoryJournal(self.items.graph)
        strategies = dict.fromkeys(self.zoo.targets, self.learner)
        interview(Session(strategies, journal, oracle.respondent, MIXES[questions], Budget(budget)), oracle)
        return verdicts_of(journal.answers())

    def quality(self, verdicts):
        labels = self.learner.fit(verdicts).probabilities
        return np.mean([average_precision(labels[n][self.rows], self.truth.named(n)[self.rows]) for n in labels])

    def learner_with(self, **changes):
        return AppearanceLearner(replace(self.problem, items=replace(self.items, **changes)))


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    return Lesson(menagerie(tmp_path_factory.mktemp("zoo"), targets=10), 1)


@pytest.mark.parametrize("questions", ["similarity", "objects", "auto"])
def test_questions_improve_the_labels(lesson, questions):
    verdicts = lesson.ask(questions, 10)
    assert len(verdicts) == 100
    assert lesson.quality(verdicts) > lesson.quality(()) + 0.05


def test_a_fifth_of_wrong_answers_is_still_better_than_none(lesson):
    verdicts = lesson.ask("similarity", 15, Careless(SyntheticOracle(lesson.zoo.witness), 0))
    wrong = [v for v in verdicts if v.low != v.query.testimony(lesson.zoo.witness).low]
    assert 0.1 < len(wrong) / len(verdicts) < 0.3
    assert lesson.quality(verdicts) > lesson.quality(())


def test_answers_bring_the_truly_nearest_classes_forward(lesson):
    def distance(verdicts):
        nearest = lesson.learner.fit(verdicts).resembles
        return np.mean([lesson.zoo.witness.distance(name, nearest[name][0][0]) for name in nearest])

    assert distance(lesson.ask("similarity", 10)) < distance(())


def test_a_fit_does_not_depend_on_what_was_called_before(lesson):
    verdicts = lesson.ask("similarity", 4)
    own = [verdict for verdict in verdicts if verdict.query.target == lesson.target.name]
    lesson.learner.preview(lesson.target.name, [replace(own[0], low=0.5, high=0.5)])
    again, fresh = lesson.learner.fit(verdicts), AppearanceLearner(lesson.problem).fit(verdicts)
    assert all(np.array_equal(again.probabilities[name], fresh.probabilities[name]) for name in lesson.zoo.targets)


def test_what_was_given_is_never_guessed(lesson):
    name, example = lesson.target.name, lesson.target.examples[0]
    guessed = lesson.learner.fit(()).probabilities[name]
    assert guessed[example] == 1
    assert not guessed[~lesson.items.pool].any()
    unlikeliest, likeliest = lesson.rows[np.argsort(guessed[lesson.rows])[[0, -1]]]
    said = {likeliest: 0.0, unlikeliest: 1.0, example: 0.0}
    verdicts = [Verdict(ObjectQuery(name, lesson.items.ids(row)), value, value) for row, value in said.items()]
    assert lesson.learner.fit(verdicts).probabilities[name][list(said)].tolist() == list(said.values())


def test_verdicts_about_what_has_gone_are_passed_over(lesson):
    name = lesson.target.name
    stale = [Verdict(SimilarityQuery(name, "gone", "kind001"), 1, 1), Verdict(ObjectQuery(name, ("gone",)), 1, 1)]
    assert np.array_equal(lesson.learner.fit(stale).probabilities[name], lesson.learner.fit(()).probabilities[name])


def test_one_class_alone_is_labelled_with_honest_probabilities(tmp_path):
    lesson = Lesson(menagerie(tmp_path, targets=12, apart=1.0), 5)
    claimed, right = [], []
    for target in lesson.problem.targets[:6]:
        learner = AppearanceLearner(replace(lesson.problem, targets=(target,)))
        labels = learner.fit(()).probabilities[target.name]
        labelled = np.setdiff1d(np.flatnonzero(labels >= 0.5), target.examples)
        assert learner.preview(target.name, ()).labels.labelled == len(labelled)
        claimed.extend(labels[labelled])
        right.extend(lesson.truth.named(target.name)[labelled])
    assert len(right) > 50
    assert np.mean(claimed) == pytest.approx(np.mean(right), abs=0.15)


def test_the_classifier_is_saved_and_loaded_whole(lesson, tmp_path):
    classifier = lesson.learner.fit(()).classifier
    classifier.save(tmp_path)
    loaded = SimilarityClassifier.load(tmp_path)
    assert loaded.classes == lesson.zoo.targets
    table = loaded.probabilities(lesson.items, lesson.rows)
    assert np.array_equal(table, classifier.probabilities(lesson.items, lesson.rows))
    assert (table.sum(axis=1) <= 1 + 1e-6).all()
    with pytest.raises(InputError, match="features of 24 dimensions, not 3"):
        loaded.appearance_scores(np.zeros((1, 3)))
    (tmp_path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="is damaged"):
        SimilarityClassifier.load(tmp_path)


def test_missing_features_are_refused_by_name(lesson):
    row_of = lesson.items.appearance.row_of.copy()
    row_of[lesson.target.examples] = -1
    with pytest.raises(InputError, match=f"no example of '{lesson.target.name}' has features"):
        lesson.learner_with(appearance=Appearance(lesson.items.appearance.vectors, row_of))
    with pytest.raises(InputError, match="no features"):
        lesson.learner_with(appearance=None)


@pytest.mark.parametrize("anchors", [0, 1])
def test_fewer_than_two_anchors_rule_out_similarity_questions_only(lesson, anchors):
    known_of = lesson.items.known_of
    learner = lesson.learner_with(known_of=np.where(known_of < anchors, known_of, NO_CLASS))
    name = lesson.target.name
    with pytest.raises(InputError, match="at least two known classes"):
        learner.propose(name, (), MIXES["similarity"], ())
    assert learner.propose(name, (), MIXES["auto"], ()).query.kind == "object"
    assert np.isfinite(learner.fit(()).probabilities[name]).all()


def test_identical_vectors_and_a_class_without_examples_give_finite_labels(lesson):
    flat = Appearance(np.ones_like(lesson.items.appearance.vectors), lesson.items.appearance.row_of)
    targets = (lesson.target, Target("unseen", np.zeros(0, dtype=np.int64)))
    for items in (lesson.items, replace(lesson.items, appearance=flat)):
        learner = AppearanceLearner(replace(lesson.problem, items=items, targets=targets))
        assert learner.propose("unseen", (), MIXES["auto"], ()).gain >= 0
        assert all(np.isfinite(labels).all() for labels in learner.fit(()).probabilities.values())


def test_the_command_line_learns_a_zebra_by_comparison(command_line, data):
    command_line("ingest", data / "awa")
    options = "--examples", 2, "--questions", "similarity", "--budget", 10, "--oracle", "synthetic"
    (zebra,) = command_line.json("learn-class", "zebra", *options)["classes"]
    assert [question["kind"] for question in zebra["questions"]] == ["similarity"] * 10
    assert len({question["text"] for question in zebra["questions"]}) == 10
    assert all(question["answer"] != "zebra" for question in zebra["questions"])
