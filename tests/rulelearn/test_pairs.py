from itertools import permutations

import numpy as np
from hypothesis import given

from kgstore.matrices import snapshot_of
from kgstore.rules import join
from kgstore.rules.rule import Rule
from rulelearn.pairs import count_pairs, pair_patterns, pair_rows, pairs_of
from tests.kgstore.strategies import scenes


@given(scenes())
def test_the_table_holds_every_pair_of_an_image_and_agrees_with_the_join(scenes):
    snapshot = snapshot_of(scenes)
    graph = snapshot.showing(snapshot.names)
    pairs, patterns = pairs_of(graph), pair_patterns(graph)
    expected = [[x, y] for x, y in permutations(range(len(graph)), 2) if graph.image_of[x] == graph.image_of[y]]
    assert pairs.tolist() == expected
    assert count_pairs(graph) == len(pairs)
    everything = np.indices((len(graph), len(graph))).reshape(2, -1)
    assert pair_rows(graph, *everything).tolist() == [
        expected.index(pair) if pair in expected else -1 for pair in everything.T.tolist()
    ]
    for body, holds in zip(patterns.bodies, patterns.matrix.toarray().T, strict=True):
        rule = Rule("target", body, 2)
        assert rule.body == body
        assert join.covered_pairs(graph, rule).tolist() == pairs[holds].tolist()
