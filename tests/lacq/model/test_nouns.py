"""Questions about looks, with simulated features that lie near random vectors of the built-in nouns."""

import numpy as np
import pytest

from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind
from lacq.core.looks import RARELY, USUALLY, everyday_looks
from lacq.core.maths import unit
from lacq.core.query import AggregatedAnswer
from lacq.core.strategy import TextVectors
from lacq.model.classifier import PoolClassifier
from lacq.model.noun_posterior import look_asked
from lacq.questions.rules import RecallQuery, level_at
from lacq.questions.similarity import SimilarityQuery

TABLE = everyday_looks()
NOUNS = TABLE.nouns
SHOWN = ["horse", "cow", "bus", "duck", "shoe", "apple", "chair", "hammer", "saddle", "bird"]


@pytest.fixture(scope="module")
def taught(listed_world):
    """The one example of a horse looks more like a saddle, and the class's name says nothing."""
    random = np.random.default_rng(0)
    vocabulary, names = unit(random.normal(size=(len(NOUNS), 96))), SHOWN * 60
    vectors = vocabulary[[*map(NOUNS.index, names)]] + random.normal(0, 0.05, (len(names), 96))
    vectors[0] = 0.47 * vocabulary[NOUNS.index("horse")] + 0.53 * vocabulary[NOUNS.index("saddle")]
    world = listed_world(names, [()] * len(names), [], vectors.astype(np.float32))
    text = TextVectors.of(dict.fromkeys(["horse", "bird"], random.normal(size=96)), 25 * vocabulary, TABLE)
    return world, world.learner("horse", examples=1, text=text), world.learner("bird", examples=1, text=text)


def answered(learner, name, count):
    """As one who knows the class, and agrees with the table."""
    aggregates = []
    while len(aggregates) < count and (
        proposal := learner.propose(name, aggregates, (RecallQuery,), {each.query for each in aggregates})
    ):
        level = level_at(TABLE.rates[NOUNS.index(name), TABLE.phrases.index(look_asked(proposal.query))])
        aggregates.append(AggregatedAnswer(proposal.query, level.low, level.high))
    return aggregates


def test_answers_find_a_class_whose_example_misleads(taught):
    world, learner, _ = taught
    before, after = (world.quality(learner.fit(answered(learner, "horse", n)), "horse", 1) for n in (0, 5))
    assert before.average_precision < 0.6
    assert after.average_precision > 0.9


def test_a_saved_classifier_gives_the_labels_that_questions_saw(taught, tmp_path):
    world, learner, _ = taught
    aggregates, rows = answered(learner, "horse", 3), np.arange(1, len(world.items))
    learner.fit(aggregates).classifier.save(tmp_path)
    labels = learner.preview("horse", aggregates).labels
    expected = labels.probabilities[np.argsort(labels.objects[:, 0])][1:]
    assert PoolClassifier.load(tmp_path).probabilities(world.items, rows)[:, 0] == pytest.approx(expected, abs=1e-3)


def test_nothing_is_asked_that_the_name_or_an_answer_implies(taught):
    _, _, learner = taught
    assert "be a bird" not in {look_asked(each.query) for each in answered(learner, "bird", 200)}
    said = [AggregatedAnswer(RecallQuery("bird", parse_rule('bird(X) <- seems_to(X, "be an animal")')), 0, 0.03)]
    asked = {said[0].query}
    while proposal := learner.propose("bird", said, (RecallQuery,), asked):
        asked.add(proposal.query)
    assert {"have wheels"} == {"have wheels", "be a mammal"} & {*map(look_asked, asked)}


def test_every_phrase_is_a_question_that_splits_the_nouns():
    assert len(set(NOUNS)) == len(NOUNS) and len(set(TABLE.phrases)) == len(TABLE.phrases)
    assert ((TABLE.rates == USUALLY).any(axis=0) & (TABLE.rates == RARELY).any(axis=0)).all()
    texts = [RecallQuery("kite", parse_rule(f'kite(X) <- seems_to(X, "{each}")')).text for each in TABLE.phrases]
    assert {"How often does a kite have wings?", "How often is a kite an animal?"} <= set(texts)


def test_a_class_or_a_relation_may_be_called_seems_to():
    rule = parse_rule('t(X) <- seems_to(X,Y), seems_to(Y), seems_to(X, "be round")')
    assert sorted(atom.kind for atom in rule.body) == [Kind.RELATION, Kind.CLASS, Kind.LOOK]
    assert parse_rule(str(rule)) == rule


def test_comparisons_with_nouns_need_no_known_class(taught):
    world, learner, _ = taught
    aggregates, horse = [], TABLE.rates[NOUNS.index("horse")]
    for _ in range(3):
        query = learner.propose("horse", aggregates, (SimilarityQuery,), {each.query for each in aggregates}).query
        first, second = (np.linalg.norm(TABLE.rates[NOUNS.index(word)] - horse) for word in query.subject)
        aggregates.append(AggregatedAnswer(query, float(first < second), float(first < second)))
    named = [word for each in aggregates for word in each.query.subject]
    assert "horse" not in named and len(set(named)) == 6
    assert world.quality(learner.fit(aggregates), "horse", 1).average_precision > 0.9
