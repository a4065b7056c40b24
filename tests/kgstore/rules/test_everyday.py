import pytest
from hypothesis import given, settings

from kgstore.errors import RuleError
from kgstore.matrices import snapshot_of
from kgstore.rules import join
from kgstore.rules.concepts import by_concept
from kgstore.rules.english import recall_question
from kgstore.rules.everyday import EVERYDAY_PREDICATES
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Atom, Kind, Rule
from rulelearn.patterns import object_patterns
from tests.kgstore.strategies import NAMES, scenes, scenes_of


@pytest.mark.parametrize(
    ("rule", "question"),
    [
        ("skateboard(X) <- @has(X,Y), wheel|wheels(Y)", "does a skateboard have a wheel"),
        ("helmet(X) <- @on(X,Y), man|people|woman(Y)", "is a helmet on a person"),
        ("helmet(X) <- @worn_by(X,Y), man(Y)", "is a helmet worn by a man"),
        ("boy(X) <- @worn_by(Y,X), pants|shirt(Y)", "does a boy wear clothes"),
        ("bench(X) <- @on(Y,X), man|woman(Y)", "does a bench have a person on it"),
        ("cow(X) <- @near(X,Y), grass|sky|trees(Y)", "is a cow outdoors"),
        ("cow(X) <- @near(X,Y), fence|tree(Y)", "is a cow near a fence or tree"),
    ],
)
def test_a_rule_is_worded_as_a_person_would(rule, question):
    assert str(parse_rule(rule)) == rule
    assert recall_question(parse_rule(rule)) == f"How often {question}?"


def test_either_a_box_or_an_edge_will_do_and_a_datasets_own_names_stay_apart():
    def box(name, x, side):
        return {"id": name, "image_id": "i", "name": name, "x": x, "y": 0.0, "w": side, "h": side}

    objects = [box("wheel", 0.0, 5.0), box("bus", 0.0, 50.0), box("van", 200.0, 50.0), box("sign", 400.0, 50.0)]
    graph = snapshot_of(scenes_of(objects, [("wheel", "of", "van"), ("sign", "@has", "wheel")])).showing(["wheel"])

    def covered(body):
        return graph.object_ids.take(join.covered(graph, parse_rule(f"t(X) <- {body}, wheel(Y)"))).to_pylist()

    assert covered("@has(X,Y)") == ["bus", "van"]
    assert covered('"@has"(X,Y)') == ["sign"]
    assert covered("has(X,Y)") == []


@settings(max_examples=20)
@given(scenes())
def test_the_pattern_table_covers_what_the_join_does(scenes):
    graph = snapshot_of(scenes).showing(NAMES)
    patterns, ends = object_patterns(graph), Atom.of_classes(NAMES[:2], 1)
    for name in EVERYDAY_PREDICATES:
        for body in [(Atom(Kind.EVERYDAY, name, way), ends) for way in ((0, 1), (1, 0))]:
            rule = Rule("t", body)
            assert (
                patterns.covered_by_any(patterns.columns_of(rule.body)).tolist() == join.covered(graph, rule).tolist()
            )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t(X) <- @hass(X,Y)", "no everyday predicate 'hass'"),
        ("t(X) <- @has(X)", "two different variables"),
        ("t(X) <- on|in(X,Y)", "only classes can be joined"),
        ("a|b(X) <- c(X)", "the head must be a class"),
        ("@near(X,Y) <- a(X,Y)", "the head must be a class"),
    ],
)
def test_misuse_is_refused(text, cause):
    with pytest.raises(RuleError, match=cause):
        parse_rule(text)


def test_plurals_and_near_synonyms_are_one_concept():
    names = ["man", "women", "people", "widget", "widgets", "glass", "trees"]
    assert by_concept(names) == {
        "person": ["man", "people", "women"],
        "widget": ["widget", "widgets"],
        "glass": ["glass"],
        "tree": ["trees"],
    }
