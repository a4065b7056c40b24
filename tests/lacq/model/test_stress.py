import numpy as np

from kgstore.features import Features
from kgstore.rules.rule import Rule
from lacq.bench.stress import SlippingOracle, stress_rows
from lacq.bench.trial import Corpus
from lacq.core.ground_truth import GroundTruth
from lacq.questions.rules import RecallQuery
from lacq.session.oracle import SyntheticOracle
from lacq.session.session import Question


def test_three_answers_in_ten_slip_by_one_level(world):
    ground_truth = GroundTruth(world.snapshot, world.snapshot, world.items.known)
    rules = [Rule(f"c{index}", body) for index in range(20) for body in world.items.patterns.bodies]
    questions = [Question(RecallQuery(rule.head, rule)) for rule in rules]
    right, slipping = (
        [int(oracle(ground_truth).ask(q)) for q in questions] for oracle in (SyntheticOracle, SlippingOracle)
    )
    errors = np.abs(np.subtract(right, slipping))
    assert errors.max() == 1
    assert 0.24 < errors.mean() < 0.36


def test_every_condition_is_reported_beside_no_questions(make_world):
    world = make_world(size=1500, classes=54, known=50, habits=6)
    features = Features(world.snapshot.nameless.object_ids, world.items.appearance.vectors)
    rows = stress_rows(Corpus(world.snapshot, features), 0, finders=("exact",))
    assert [row["budget"] for row in rows] == [0, 5] * 5
    assert {row["condition"] for row in rows} >= {"plain", "incomplete annotations", "one wrong example"}
    assert all(row["map"] > 0.3 for row in rows)


def test_questions_help_where_the_examples_leave_doubt(make_world):
    world = make_world(size=3000, classes=58, known=50, noise=3.0)
    corpus = Corpus(world.snapshot, Features(world.snapshot.nameless.object_ids, world.items.appearance.vectors))
    seeds = [stress_rows(corpus, seed, finders=("exact",)) for seed in range(2)]
    scores = np.mean([[row["map"] for row in rows] for rows in seeds], axis=0)
    conditions = [(row["condition"], row["examples"]) for row in seeds[0][::2]]
    gains = dict(zip(conditions, scores[1::2] - scores[::2], strict=True))
    assert gains["plain", 1] > 0.03
    assert gains["30% of answers off by a level", 1] > 0.03
    assert gains["incomplete annotations", 1] > 0
    assert gains["one wrong example", 5] > 0
    assert gains["plain", 5] > -0.01
