"""Neo4j, Ladybug and the matrices count the same."""

from dataclasses import replace
from itertools import permutations, product
from random import Random

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kgstore.graph import Looks, incidence
from kgstore.matrices import snapshot_of
from kgstore.records import ClassSpec, LookMembers, Publication
from kgstore.rules import join
from kgstore.rules.box_index import CROWDED
from kgstore.rules.cypher import rule_as_cypher
from kgstore.rules.geometry import BOX_PREDICATES
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Atom, Kind, Rule
from kgstore.stores import EMBEDDED
from tests.kgstore import strategies
from tests.kgstore.samples import labels
from tests.kgstore.strategies import HOSTILE, crowd, rows_of, scenes_of

EVERY_BOX_TEST = [
    Rule("target", (Atom(Kind.BOX, name, tuple(range(box.arity))),), box.arity) for name, box in BOX_PREDICATES.items()
]


def test_random_rules_over_random_graphs(connect, neo4j_uri):
    embedded, server, counts = connect(EMBEDDED), connect(neo4j_uri), []

    @settings(max_examples=12, phases=[Phase.generate])  # shrinking through two databases takes minutes
    @given(strategies.scenes(), st.lists(strategies.rules(), min_size=8, max_size=8))
    def check(scenes, rules):
        graph = snapshot_of(scenes).showing(strategies.NAMES)
        expected = {str(rule): join.coverage(graph, rule) for rule in rules}
        counts.extend(expected[str(rule)] for rule in rules if len(rule.body) > 1)
        for store in (embedded, server):
            store.database.clear()
            store.load(scenes, known=None)
            assert rows_of(store.scenes()) == rows_of(scenes)
            assert {str(rule): store.coverage(rule) for rule in rules} == expected

    check()
    assert sum(map(bool, counts)) >= 10, "too few of the longer rules matched anything"


def test_chains_and_cycles_among_parallel_edges(store):
    objects, random = [(f"{image}.{number}", str(image), None) for image in range(20) for number in range(7)], Random(0)
    pairs = [(a[0], b[0]) for a, b in permutations(objects, 2) if a[1] == b[1]]
    edges = [(a, name, b) for a, b in pairs for name in ("on", "of") if random.random() < 0.25]
    rows = [{"id": each, "image_id": image, "name": random.choice(["car", None])} for each, image, _ in objects]
    scenes = scenes_of([row | {"w": random.uniform(1, 90), "h": 40.0} for row in rows], edges)
    store.load(scenes, known=None)
    bodies = ("on(X,Y), of(X,Z), on(Z,W)", "of(Y,X), of(Z,X), on(W,Y)", "on(X,Y), on(X,Z), on(Y,Z), of(Y,W)")
    bodies += ("box_large(X), on(X,Y), car(Y)",)
    for rule in (parse_rule(f"{head} <- {body}") for head in ("t(X)", "t(X,Y)") for body in bodies):
        assert store.coverage(rule) == join.coverage(snapshot_of(scenes).showing(["car"]), rule) > 0


@pytest.mark.parametrize("taught", ["no", "yes", "in a simulation"])
def test_every_way_to_start_a_count(store, taught):
    """Images hold from one to six objects, so that Y is often the only one of its kind, and may be an X too."""
    random = Random(1)
    rows = [
        {"id": f"{image}.{number}", "image_id": str(image), "name": random.choice(["car", "bus", None])}
        | {"attributes": random.choices(["red", "old", "wet"], k=random.randrange(3))}
        | {side: random.uniform(1, 90) for side in "xywh"}
        for image in range(60)
        for number in range(1 + image % 6)
    ]
    pairs = [(a["id"], b["id"]) for a, b in permutations(rows, 2) if a["image_id"] == b["image_id"]]
    scenes = scenes_of(rows, [(a, "on", b) for a, b in pairs if random.random() < 0.3])
    store.load(scenes, known=None)
    graph = snapshot_of(scenes).showing(["bus", "car"])
    if taught != "no":
        labelled, is_simulated = [row["id"] for row in rows[::3]], taught != "yes"
        store.put_class_specs([ClassSpec("car", (), simulated=is_simulated)])
        store.publish(Publication("car", "1", labels=labels(*labelled)))
        cars = np.union1d(graph.rows_of(labelled), [] if is_simulated else graph.of_class("car"))
        buses = graph.of_class("bus")
        members = incidence(np.append(buses, cars), np.repeat([0, 1], [len(buses), len(cars)]), (len(graph), 2))
        graph = replace(graph, members=members.tocsc())
    of_x = ("", "box_tall(X), ", "box_large(X), ", "attr(X, red), ")
    of_y = ("", ", car(Y)", ", attr(Y, old)", ", car(Y), box_high(Y)")
    bodies = [f"{x}box_same_image(X,Y){y}" for x, y in product(of_x, of_y)]
    bodies += ["attr(X, red)", "attr(X, red), attr(X, old)", "car(X)", "on(X,Y), car(Y)", "box_beside(X,Y), car(Y)"]
    bodies += ["on(X,Y), car(Y), on(Y,Z), car(Z)", "box_beside(X,Y), attr(Y, wet), on(Z,X)"]
    bodies += ["attr(X, red), on(Y,X), car(Y)", "box_tall(X), box_high(X)"]
    bodies += [f"@{link}, {end}(Y)" for link in ("near(X,Y)", "on(X,Y)", "has(X,Y)") for end in ("car", "bus|car")]
    bodies += ["box_lying(X), @near(Y,X), bus|car(Y)"]
    rules = [parse_rule(f"t(X) <- {body}") for body in bodies]
    expected = {str(rule): join.coverage(graph, rule) for rule in rules}
    assert {str(rule): store.coverage(rule) for rule in rules} == expected
    assert all(expected.values())


@pytest.mark.parametrize("simulated", [False, True])
def test_crowded_images_are_counted_as_cypher_would_count_them(store, simulated, monkeypatch):
    for scenes in (crowd(CROWDED + 20), crowd(30, "sparse")):
        store.load(scenes, known=None)
    store.put_class_specs(
        [ClassSpec("car", (), simulated=simulated), ClassSpec("on", (), arity=2, simulated=simulated)]
    )
    store.publish(Publication("car", "1", labels=labels("sparse.1", *(f"crowd.{at}" for at in range(0, 200, 4)))))
    store.publish(Publication("on", "1", labels=labels(*((f"crowd.{at}", f"crowd.{at + 2}") for at in range(40)))))
    bodies = ["box_beside(X,Y), car(Y)", "box_inside(X,Y), attr(Y, red), box_wide(X)", "box_above(X,Y), box_high(Y)"]
    bodies += ["box_same_image(X,Y), wheel(Y), box_tall(X)", "box_beside(X,Y), on(Y,X)", "box_inside(X,Y), on(Y,X)"]
    rules = [parse_rule(f"{head} <- {body}") for head in ("t(X)", "t(X,Y)") for body in bodies]
    counts = [store.coverage(rule) for rule in rules]
    monkeypatch.setattr("kgstore.stores.store.CROWDED", 10**6)
    assert counts == [store.coverage(rule) for rule in rules]
    assert sum(map(bool, counts)) >= 8


@pytest.mark.parametrize("size", [30, CROWDED + 20])
def test_looks_are_stored_when_a_rule_needs_them_and_again_when_they_change(store, size):
    scenes, phrases = crowd(size), ("have wings", HOSTILE[0], "be nothing")
    store.load(scenes, known=None)
    plain = snapshot_of(scenes).showing(["car"])
    wings, other = 'seems_to(X, "have wings")', str(Atom(Kind.LOOK, phrases[1], (1,)))
    bodies = [wings, f"{wings}, box_beside(X,Y), {other}", f"{wings}, car(X)", f"on(X,Y), {other}"]
    bodies += [f"box_same_image(X,Y), {other}", f"{wings}, box_wide(X)", 'seems_to(X, "be nothing")']
    rules = [parse_rule(f"t(X) <- {body}") for body in bodies]
    for version in range(2):
        holds = np.random.default_rng(version).random((len(plain), 3)) < [0.6, 0.5, 0]
        graph = replace(plain, looks=Looks(phrases, np.packbits(holds, axis=1)))
        members = {each: LookMembers(str(version), graph.object_ids.take(graph.with_look(each))) for each in phrases}
        store.look_members = members.get
        expected = [join.coverage(graph, rule) for rule in rules]
        assert [store.coverage(rule) for rule in rules] == expected
        assert sum(map(bool, expected)) >= 5
    assert rows_of(store.scenes()) == rows_of(scenes)


def test_every_box_predicate(store):
    lengths = [
        (0.0, 100.0),
        (0.0, 90.0),
        (2.5, 5.0),
        (10.0, 30.0),
        (40.0, 30.0),
        (45.0, 4.0),
        (75.0, 20.0),
        (None, None),
    ]
    objects = [
        {"id": f"{x} {y} {w} {h}", "image_id": "1", "x": x, "y": y, "w": w, "h": h}
        for x, w in lengths
        for y, h in lengths
    ]
    store.load(scenes_of(objects), known=None)
    graph = snapshot_of(scenes_of(objects)).nameless
    expected = [join.coverage(graph, rule) for rule in EVERY_BOX_TEST]
    assert [store.coverage(rule) for rule in EVERY_BOX_TEST] == expected
    assert all(expected)


def test_a_rule_as_text_needs_no_parameters(connect, neo4j_uri):
    store = connect(neo4j_uri)
    objects = [{"id": text, "image_id": "1", "name": text, "attributes": [text]} for text in HOSTILE]
    store.load(scenes_of([*objects, ("b", "1", None)], [(text, text, "b") for text in HOSTILE]), known=None)
    for text in HOSTILE:
        body = Atom(Kind.CLASS, text, (0,)), Atom(Kind.ATTRIBUTE, text, (0,)), Atom(Kind.RELATION, text, (0, 1))
        rows = store.database.read(rule_as_cypher(Rule("t", body), store.database.workspace))
        assert [node["id"] for (node,) in rows] == [text]
