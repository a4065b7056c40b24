import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lacq.core.conflicts import Competitor, ConflictResolver, claims_of
from lacq.core.labels import ANSWER, MODEL, Labels

OBJECTS = 6
CHANCES = st.lists(st.floats(0, 1, width=32), min_size=OBJECTS, max_size=OBJECTS)


def labels(chances, source=MODEL):
    return Labels(np.arange(len(chances))[:, None], np.float32(chances), np.full(len(chances), source, np.int8))


def settled(*own):
    competitors = [Competitor(str(order), 1, order, (), False, str(order)) for order in range(len(own))]
    resolver = ConflictResolver(dict(zip(competitors, map(claims_of, own), strict=True)))
    return resolver, np.array([resolver.resolve(str(order), each).probabilities for order, each in enumerate(own)])


@given(st.lists(CHANCES, min_size=1, max_size=5))
def test_no_object_gets_two_labels_and_none_gains_from_a_rival(table):
    resolver, after = settled(*map(labels, table))
    assert (after <= np.float32(table)).all()
    assert ((after >= 0.5).sum(axis=0) <= 1).all()
    for order, chances in enumerate(after):
        assert resolver.positives(str(order)).objects[:, 0].tolist() == np.flatnonzero(chances >= 0.5).tolist()


def test_the_surer_class_wins_whichever_came_first_and_an_answer_beats_both():
    _, after = settled(labels([0.9, 0.99, 0.9]), labels([0.99, 0.9, 0.01]))
    assert (after >= 0.5).tolist() == [[False, True, True], [True, False, False]]
    assert after[0, 2] == np.float32(0.9)
    _, after = settled(labels([1.0]), labels([1.0], ANSWER))
    assert after[0, 0] < 0.01 and after[1, 0] == 1
