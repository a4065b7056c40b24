import weakref
from dataclasses import replace
from itertools import permutations
from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from kgstore.matrices import snapshot_of
from kgstore.rules import box_index, join
from kgstore.rules.geometry import BOX_PREDICATES, Box, reach
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind, alternatives
from tests.kgstore.strategies import NAMES, crowd, rules, scenes, scenes_of


def brute_force(graph, rule):
    edges = {(graph.relations[relation], a, b) for a, relation, b in graph.edges.tolist()}

    def holds(atom, *rows):
        if alternatives(atom) != (atom,):
            row_of = dict(zip(atom.variables, rows, strict=True))
            return any(holds(way, *map(row_of.get, way.variables)) for way in alternatives(atom))
        if atom.kind is Kind.RELATION:
            return (atom.name, *rows) in edges
        if atom.kind is Kind.BOX:
            test = BOX_PREDICATES[atom.name].test
            return not test or test(*(Box(*graph.boxes[row], *graph.image_sizes[graph.image_of[row]]) for row in rows))
        return rows[0] in (graph.of_class if atom.kind is Kind.CLASS else graph.with_attribute)(atom.name)

    return sorted(
        binding
        for image in range(len(graph.image_ids))
        for binding in permutations(np.flatnonzero(graph.image_of == image).tolist(), rule.variable_count)
        if all(holds(atom, *(binding[variable] for variable in atom.variables)) for atom in rule.body)
    )


@settings(max_examples=100)
@given(scenes(), st.lists(rules(), min_size=3, max_size=3))
def test_matches_and_coverage_equal_brute_force(scenes, rules):
    graph = snapshot_of(scenes).showing(NAMES)
    for rule in rules:
        expected = brute_force(graph, rule)
        assert sorted(tuple(row) for chunk in join.matches(graph, rule) for row in chunk.tolist()) == expected
        assert join.coverage(graph, rule) == len({binding[: rule.arity] for binding in expected})
        from_first = [
            tuple(row) for chunk in join.matches(graph, rule, among=np.arange(len(graph))[:1]) for row in chunk
        ]
        assert sorted(from_first) == [binding for binding in expected if binding[0] == 0]


@settings(max_examples=50)
@given(scenes(), rules())
def test_rare_and_dense_relations_give_the_same_matches(scenes, rule):
    graph = snapshot_of(scenes).showing(NAMES)
    for dense in (0, 10**9):
        with patch.object(join, "_DENSE", dense):
            found = join.matches(replace(graph), rule)
            assert sorted(tuple(row) for chunk in found for row in chunk.tolist()) == brute_force(graph, rule)


@settings(max_examples=100)
@given(scenes(max_objects=11), rules(), st.integers(0, 10))
def test_the_box_index_finds_what_testing_every_pair_finds(scenes, rule, crowded):
    plain = snapshot_of(scenes).showing(NAMES)
    expected = sorted(tuple(row) for chunk in join.matches(plain, rule) for row in chunk.tolist())
    with patch.object(box_index, "CROWDED", crowded):
        graph = replace(plain)
        assert sorted(tuple(row) for chunk in join.matches(graph, rule) for row in chunk.tolist()) == expected
        assert join.coverage(graph, rule) == len({binding[: rule.arity] for binding in expected})


def test_ten_times_the_boxes_in_one_image_take_about_ten_times_the_comparisons():
    def comparisons(count):
        graph = snapshot_of(crowd(count)).showing(["car"])
        return sum(len(near) for _, near in box_index.box_index(graph).near(np.arange(count)))

    assert comparisons(30_000) < 12 * comparisons(3_000) < 12 * 30 * 3_000


def test_a_join_does_not_keep_its_graph_alive():
    graph = snapshot_of(scenes_of([("c", "1", "car"), ("w", "1", "wheel")], [("w", "of", "c")])).showing(NAMES)
    assert join.coverage(graph, parse_rule("car(X) <- of(Y,X)")) == 1
    reference = weakref.ref(graph)
    del graph
    assert reference() is None


def test_distinct_variables_bind_distinct_objects():
    objects = [("c1", "1", "car"), ("w1", "1", "wheel"), ("c2", "2", "car"), ("w2", "2", "wheel"), ("w3", "2", "wheel")]
    edges = [("w1", "of", "c1"), ("w2", "of", "c2"), ("w3", "of", "c2")]
    graph = snapshot_of(scenes_of(objects, edges)).showing(NAMES)
    assert join.coverage(graph, parse_rule("car(X) <- of(Y,X), of(Y,Z), car(Z)")) == 0
    assert join.coverage(graph, parse_rule("car(X) <- of(Y,X), of(Z,X)")) == 1


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9))), st.integers(1, 12))
def test_spans_list_every_number_once_whatever_the_chunk(ranges, chunk):
    starts, lengths = np.array(ranges, dtype=int).reshape(-1, 2).T
    found = [pair for part in join.spans(starts, starts + lengths, chunk) for pair in zip(*part, strict=True)]
    assert found == [(at, start + step) for at, (start, length) in enumerate(ranges) for step in range(length)]


def test_box_predicates_keep_the_promises_that_shortcuts_rest_on():
    a, b = (Box(*sides, 100.0, 100.0) for sides in np.random.default_rng(0).integers(0, 30, (2, 4, 200_000)) * 1.0)
    first, second = np.array(reach(a)), np.array(reach(b))
    overlap = (first[:2] <= second[2:]).all(axis=0) & (second[:2] <= first[2:]).all(axis=0)
    for predicate in BOX_PREDICATES.values():
        if predicate.arity == 2 and predicate.test:
            holds = predicate.test(a, b)
            assert holds.any() and overlap[holds].all()
            assert predicate.symmetric == (holds == predicate.test(b, a)).all()
            assert not predicate.refines or BOX_PREDICATES[predicate.refines].test(a, b)[holds].all()
