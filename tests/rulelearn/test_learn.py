import subprocess
import sys
from dataclasses import replace
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from kgstore.matrices import snapshot_of
from kgstore.rules import join
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind
from rulelearn.learn import learn_rules
from rulelearn.patterns import Patterns, object_patterns
from rulelearn.task import Target
from rulelearn.walks import edge_hop_index
from tests.kgstore.strategies import NAMES, scenes, scenes_of
from tests.rulelearn.planted import RULES, planted

EXACT = ("exact",)
either_finder = pytest.mark.parametrize("finder", ["exact", "differentiable"])


def assert_exact(graph, candidates, examples, pool):
    assert [each.score for each in candidates] == sorted((each.score for each in candidates), reverse=True)
    assert len({each.rule for each in candidates}) == len(candidates)
    for candidate in candidates:
        covered = set(join.covered(graph, candidate.rule))
        assert candidate.coverage == len(covered & {*np.flatnonzero(pool), *examples})
        assert candidate.support == len({graph.image_of[row] for row in covered & {*examples}}) > 0
        assert candidate.rule.head not in candidate.rule.names(Kind.CLASS)


@either_finder
@settings(max_examples=20)
@given(scenes(), st.data())
def test_counts_are_exact_on_any_graph(finder, scenes, data):
    graph = snapshot_of(scenes).showing(NAMES[: data.draw(st.integers(0, 3))])
    masks = st.lists(st.booleans(), min_size=len(graph), max_size=len(graph))
    pool, examples = np.array(data.draw(masks), dtype=bool), np.flatnonzero(data.draw(masks))
    found = learn_rules(graph, object_patterns(graph), [Target("car", examples)], pool=pool, finders=[finder])
    assert_exact(graph, found["car"], examples, pool)


@pytest.mark.parametrize("count", [1, 25])
def test_rules_are_many_exact_and_varied(count):
    graph, patterns, target = planted(2, 0)
    target, pool = replace(target, name="c1", examples=target.examples[:count]), np.arange(len(graph)) % 20 < 15
    found = learn_rules(graph, patterns, [target], pool=pool, limit=20)["c1"]
    assert len(found) >= 20
    assert all(extra.votes for extra in found[20:])
    assert_exact(graph, found, target.examples, pool)
    covers = [set(join.covered(graph, each.rule)) for each in found[:10]]
    assert max(len(a & b) / len(a | b) for a, b in combinations(covers, 2)) < 0.8


def test_conjunctions_are_exact_when_an_object_has_two_classes():
    graph, _, target = planted(1, 0)
    graph = replace(graph, members=sparse.csc_array(graph.members + graph.members[:, ::-1]))
    found = learn_rules(graph, object_patterns(graph), [target], finders=EXACT, limit=500)["target"]
    assert_exact(graph, found, target.examples, np.ones(len(graph)))


@either_finder
@pytest.mark.parametrize("wheels_in_pool", [False, True])
def test_three_cars_with_wheels_and_nothing_else(finder, wheels_in_pool):
    objects = [(f"{name}{image}", image, name) for image in "123" for name in ("car", "wheel")]
    snapshot = snapshot_of(scenes_of(objects, [(f"wheel{image}", "of", f"car{image}") for image in "123"]))
    graph, cars = snapshot.showing(["wheel"]), snapshot.named("car")
    targets = [Target("car", np.flatnonzero(cars))]
    best = learn_rules(graph, object_patterns(graph), targets, pool=cars | wheels_in_pool, finders=[finder])["car"][0]
    assert (str(best.rule), best.support, best.coverage) == ("car(X) <- of(Y,X), wheel(Y)", 3, 3)


def test_bare_objects_give_no_rule():
    graph = snapshot_of(scenes_of([("a", "1", None), ("b", "1", None)])).nameless
    assert learn_rules(graph, object_patterns(graph), [Target("car", np.array([0]))]) == {"car": []}


def tagged(attributes, image_of=str):
    rows = [{"id": f"{at:03}", "image_id": image_of(at), "attributes": each} for at, each in enumerate(attributes)]
    graph = snapshot_of(scenes_of(rows)).nameless
    return graph, object_patterns(graph)


def best_for(graph, patterns, count):
    examples = graph.rows_of([f"{number:03}" for number in range(count)])
    return str(learn_rules(graph, patterns, [Target("a", examples)], finders=EXACT)["a"][0].rule)


def test_a_telling_rule_beats_one_that_covers_everything():
    graph, patterns = tagged([["common", *["telling"] * (at % 20 < 4 and at < 100)] for at in range(400)])
    assert best_for(graph, patterns, 10) == "a(X) <- attr(X, telling)"


def test_support_is_counted_in_images():
    attributes = [["crowd"]] * 6 + [["spread"]] * 3 + [["crowd", "spread"]] * 20 + [[]] * 300
    assert best_for(*tagged(attributes, lambda at: str(max(at, 5))), 9) == "a(X) <- attr(X, spread)"


@pytest.mark.parametrize("words", ["bc", "bcd"])
def test_finds_a_conjunction_whose_parts_say_little(words):
    random = np.random.default_rng(0)
    others = [[word for word in "bcdef" if random.random() < 0.25] for _ in range(900)]
    best = best_for(*tagged([list(words)] * 20 + others), 20)
    assert best == "a(X) <- " + ", ".join(f"attr(X, {word})" for word in words)


@pytest.mark.parametrize("hops", [1, 2, 3])
def test_the_exact_search_finds_a_planted_chain(hops):
    graph, patterns, target = planted(hops, 0)
    assert learn_rules(graph, patterns, [target], finders=EXACT)["target"][0].rule == RULES[hops]


@pytest.mark.parametrize(("mirrored", "folded"), [(1.0, True), (0.98, True), (0.8, False)])
def test_a_relation_that_mirrors_another_adds_no_chains(mirrored, folded):
    graph, _, target = planted(2, 0)
    edges = graph.edges[graph.edges[:, 1] == 1]
    mirror = edges[: int(mirrored * len(edges)), ::-1] + np.array([0, 5, 0], dtype=edges.dtype)
    graph = replace(graph, relations=(*graph.relations, "r6"), edges=np.vstack([graph.edges, mirror]))
    hop_index, hops = edge_hop_index(graph)
    links = {str(hop_index.links[kind]) for kind in np.unique(hops.kind)}
    assert {"r1(X,Y)", "r6(X,Y)"} <= links
    assert links.isdisjoint({"r1(Y,X)", "r6(Y,X)"}) == folded
    found = learn_rules(graph, object_patterns(graph), [target])["target"]
    assert found[0].rule == RULES[2] or not folded
    assert_exact(graph, found, target.examples, np.ones(len(graph)))


def test_a_table_of_pairs_gives_rules_for_a_relation():
    graph = planted(1, 0, images=40, size=6)[0]
    pairs = np.array([pair for start in graph.image_starts[:-1] for pair in permutations(range(start, start + 6), 2)])
    row_of = {pair: row for row, pair in enumerate(map(tuple, pairs.tolist()))}

    def rows(rule):
        return [row_of[pair] for pair in map(tuple, join.covered_pairs(graph, rule).tolist())]

    together = "box_same_image(X,Y)"
    bodies = [
        "r1(X,Y)",
        "box_beside(X,Y)",
        f"{together}, attr(X, red)",
        f"{together}, r2(Y,Z), c1(Z)",
        f"{together}, c2(Y)",
    ]
    rules = [parse_rule(f"r1(X,Y) <- {body}") for body in bodies]
    table = np.array([np.isin(np.arange(len(pairs)), rows(rule)) for rule in rules]).T
    patterns = Patterns(sparse.csr_array(table), tuple(rule.body for rule in rules))
    wanted = parse_rule("r1(X,Y) <- box_beside(X,Y), attr(X, red)")
    found = learn_rules(graph, patterns, [Target("r1", np.array(rows(wanted)[::2]))], objects=pairs)["r1"]
    assert found[0].rule == wanted
    assert all(each.coverage == len(rows(each.rule)) and "r1" not in each.rule.names(Kind.RELATION) for each in found)


def test_the_exact_search_never_imports_torch():
    code = (
        "import sys; from rulelearn.learn import learn_rules; from tests.rulelearn.planted import planted;"
        "graph, patterns, target = planted(1, 0, images=6);"
        "learn_rules(graph, patterns, [target], finders=['exact']); assert 'torch' not in sys.modules;"
        "learn_rules(graph, patterns, [target], device='cpu'); assert 'torch._dynamo' not in sys.modules;"
        "assert not sys.modules['torch'].cuda.is_initialized()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
