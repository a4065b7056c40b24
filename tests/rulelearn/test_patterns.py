import numpy as np
import pytest
from hypothesis import given

from kgstore.matrices import snapshot_of
from kgstore.rules import box_index, join
from kgstore.rules.geometry import BOX_PREDICATES
from kgstore.rules.rule import Atom, Kind, Rule
from rulelearn import box_patterns
from rulelearn.box_patterns import linked_classes
from rulelearn.patterns import object_patterns
from tests.kgstore.strategies import NAMES, crowd, scenes
from tests.rulelearn.planted import planted


def every_pattern(graph):
    yield from ((Atom(Kind.ATTRIBUTE, name, (0,)),) for name in graph.attributes)
    yield from ((Atom(Kind.BOX, name, (0,)),) for name, box in BOX_PREDICATES.items() if box.arity == 1)
    for ends in ((0, 1), (1, 0)):
        edges = [Atom(Kind.RELATION, name, ends) for name in graph.relations]
        boxes = [Atom(Kind.BOX, name, ends) for name, box in BOX_PREDICATES.items() if box.arity == 2]
        yield from ((edge,) for edge in edges)
        yield from ((link, Atom(Kind.CLASS, name, (1,))) for link in edges + boxes for name in graph.classes)


def assert_equals_the_join(graph):
    rules = [Rule("a", body) for body in every_pattern(graph)]
    expected = {rule.body: rows for rule in rules if (rows := join.covered(graph, rule).tolist())}
    patterns = object_patterns(graph)
    columns = patterns.matrix.toarray().T
    assert dict(zip(patterns.bodies, (np.flatnonzero(column).tolist() for column in columns), strict=True)) == expected
    assert patterns.matrix.nnz == columns.sum()


@given(scenes())
def test_the_table_holds_every_pattern_that_covers_anything(scenes):
    assert_equals_the_join(snapshot_of(scenes).showing(NAMES))


@pytest.mark.parametrize("pairs", [7, 500])
def test_an_image_may_be_split_between_runs(monkeypatch, pairs):
    monkeypatch.setattr(box_patterns, "_PAIRS", pairs)
    assert_equals_the_join(planted(1, 0, images=3, size=40)[0])


def test_a_crowded_images_box_patterns_are_those_of_testing_every_pair(monkeypatch):
    indexed = linked_classes(snapshot_of(crowd(1500)).showing(["car", "wheel"]))
    monkeypatch.setattr(box_index, "CROWDED", 10**6)
    assert indexed.nnz and not (indexed != linked_classes(snapshot_of(crowd(1500)).showing(["car", "wheel"]))).nnz
