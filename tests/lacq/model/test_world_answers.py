import numpy as np
import pytest

from kgstore.rules.parser import parse_rule
from lacq.core.query import AggregatedAnswer
from lacq.model.rules import RuleTable
from lacq.model.world_answers import says_something
from lacq.questions.rules import LEVELS, RecallQuery

ALWAYS = LEVELS[0]


@pytest.fixture(scope="module")
def learner(listed_world):
    """Cherries and plums look alike. Cherries and one known class are always red, which is noted one time in five."""
    random, names = np.random.default_rng(0), ["cherry", "plum", *(f"k{index}" for index in range(14))]
    class_of, centres = np.arange(3200) % len(names), 2 * random.normal(size=(len(names), 16))
    centres[1] = centres[0] + 0.7 * random.normal(size=16)
    is_noted = np.isin(class_of, [0, 2]) & (random.random(len(class_of)) < 0.2)
    vectors = (centres[class_of] + random.normal(size=(len(class_of), 16))).astype(np.float16)
    world = listed_world([names[at] for at in class_of], [["red"] * int(on) for on in is_noted], names[2:], vectors)
    return world.learner("cherry", examples=1)


def test_always_suits_a_thinly_annotated_class_and_a_count_says_otherwise(learner):
    table = RuleTable.of(learner.sample, [parse_rule("cherry(X) <- attr(X, red)")])
    assert 0.15 < table.ceilings[0] < 0.5
    rates = np.stack([0 * table.ceilings, table.ceilings])
    counted, judged = (chances[:, :, 0] for chances in table.readings(rates, (0, 0.03, 0.8, 1)))
    assert judged.argmax(axis=0).tolist() == [0, 2]
    assert counted.argmax(axis=0).tolist() == [0, 1]


def test_a_synthetic_answer_is_read_as_a_count(learner):
    query = RecallQuery("cherry", parse_rule("cherry(X) <- attr(X, red)"))
    person, synthetic = (
        learner.posterior("cherry", [AggregatedAnswer(query, ALWAYS.low, ALWAYS.high, is_synthetic=is_synthetic)])
        for is_synthetic in (False, True)
    )
    assert person.location.about_the_world > 0.85
    assert synthetic.location.about_the_world < 0.01


def test_nearness_or_a_rare_overlap_is_asked_about_only_among_many_known_classes(make_world):
    bodies = [parse_rule(f"t(X) <- {link}(X,Y), a(Y)").body for link in ("@on", "@on", "@near")]
    few, many = (make_world(known=known).learner("c0").sample for known in (2, 25))
    assert says_something(few, bodies, np.array([0.2, 0.9, 0.2])).tolist() == [False, True, False]
    assert says_something(many, bodies, np.array([0.2, 0.9, 0.2])).all()
