from dataclasses import replace

import pytest
from hypothesis import given

from kgstore.rules.english import describe, object_question, precision_question, recall_question, similarity_question
from kgstore.rules.geometry import BOX_PREDICATES
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Atom, Kind, Rule
from tests.kgstore.strategies import HOSTILE, rules


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ("of(Y,X), wheel(Y), on(X,Z), road(Z)", "has a wheel and is on a road"),
        ("of(Y,X), wheel(Y), of(Z,X), door(Z)", "has a door and a wheel"),
        ("of(Y,X), wheel(Y), of(Z,X), wheel(Z)", "has a wheel and another wheel"),
        ("of(Y,X)", "has something as a part"),
        ("on(X,Y), grass(Y)", "is on grass"),
        ("near(X,Y), trees(Y), attr(Y, bare)", "is near bare trees"),
        ("wearing(Y,X), man(Y), attr(Y, old)", "is worn by an old man"),
        ("carry(Y,X), people(Y)", "is carried by people"),
        ("wears(X,Y), uniform(Y)", "is wearing a uniform"),
        ('"sit on"(Y,X), cat(Y)', "has a cat sitting on it"),
        ('"pulled by"(Y,X), cart(Y)', "is pulling a cart"),
        ("IN_FRONT_OF(X,Y), street_light(Y)", "is in front of a street light"),
        ("attr(X, wood), attr(X, parked)", "is parked and is made of wood"),
        ("on(X,Y), of(Y,Z), man(Z)", "is on something that is part of a man"),
        ("on(X,Y), rocks(Y), on(Z,Y), moss(Z)", "is on rocks that have moss on them"),
        ("on(X,Y), table(Y), box_above(X,Y)", "is on a table and is just above the table"),
        ("box_inside(Y,X), head(Y)", "has an outline that encloses a head"),
        ("box_same_image(X,Y), picture(Y)", "is in the same scene as a picture"),
    ],
)
def test_bodies(body, phrase):
    assert describe(parse_rule(f"a(X) <- {body}")) == f"something {phrase}"


@pytest.mark.parametrize(
    ("rule", "precision", "recall"),
    [
        (
            "kite(X) <- in(X,Y), sky(Y)",
            "If something is in the sky, how often is it a kite?",
            "How often is a kite in the sky?",
        ),
        (
            "car(X) <- of(Y,X), wheel(Y)",
            "If something has a wheel, how often is it a car?",
            "How often does a car have a wheel?",
        ),
        (
            "jeans(X) <- attr(X, blue), box_low(X)",
            "If something is low in the picture and is blue, how often is it a pair of jeans?",
            "How often are jeans both low in the picture and blue?",
        ),
        (
            "taxi(X) <- car(X), attr(X, yellow)",
            "If something is a yellow car, how often is it a taxi?",
            "How often is a taxi both a car and yellow?",
        ),
        (
            "wear(X,Y) <- person(X), hat(Y), box_inside(Y,X)",
            "If a hat is inside the outline of a person, how often is the person wearing the hat?",
            "If one thing is wearing another, how often is it true that the thing being worn is inside the outline of "
            "the wearer, the wearer is a person and the thing being worn is a hat?",
        ),
        (
            "wear(X,Y) <- box_same_image(X,Y), hat(Y)",
            "If something is in the same scene as a hat, how often is that thing wearing the hat?",
            "If one thing is wearing another, how often is the thing being worn a hat?",
        ),
        (
            "has(X,Y) <- man|woman(X), bag(Y), box_same_image(X,Y)",
            "If a person and a bag are in the same scene, how often does the person have the bag?",
            "If one thing has another, how often is it true that the first is a person and the second is a bag?",
        ),
        (
            "ride(X,Y) <- box_above(X,Y)",
            "If something is just above something else, how often is the first thing riding the second thing?",
            "If one thing is riding another, how often is the rider just above the thing being ridden?",
        ),
    ],
)
def test_questions_in_both_directions(rule, precision, recall):
    assert precision_question(parse_rule(rule)) == precision
    assert recall_question(parse_rule(rule)) == recall


def test_object_and_similarity_questions():
    assert [object_question(name, 1) for name in ("umbrella", "bus", "snow", "leaves", "pants", "hour hand")] == [
        "Is this an umbrella?",
        "Is this a bus?",
        "Is this snow?",
        "Are these leaves?",
        "Is this a pair of pants?",
        "Is this an hour hand?",
    ]
    assert object_question("wear", 2) == "Is the first wearing the second?"
    assert object_question("has", 2) == "Does the first have the second?"
    assert similarity_question("zebra", "horse", "ox") == "Is a zebra more like a horse or an ox?"


def test_each_box_predicate_has_its_own_everyday_words():
    atoms = [Atom(Kind.BOX, name, (0, 1)[: box.arity]) for name, box in BOX_PREDICATES.items()]
    bodies = {
        Rule("a", (replace(atom, variables=ends),))
        for atom in atoms
        for ends in {atom.variables, (1, 0)[-len(atom.variables) :]}
    }
    phrases = {describe(rule) for rule in bodies}
    assert len(phrases) == len(bodies)
    assert not any("box" in phrase for phrase in phrases)


@given(rules())
def test_no_name_is_left_out(rule):
    body = [
        atom if atom.kind in (Kind.BOX, Kind.EVERYDAY) else replace(atom, name=f"n{at}")
        for at, atom in enumerate(rule.body)
    ]
    rule = Rule("head1", tuple(body), rule.arity)
    for question in (precision_question(rule), recall_question(rule)):
        assert all(
            name in question
            for name in ["head1", *(atom.name for atom in body if atom.kind not in (Kind.BOX, Kind.EVERYDAY))]
        )
        assert question.endswith("?") and "  " not in question


@pytest.mark.parametrize("name", [*HOSTILE, "{0} %s"])
def test_a_hostile_class_name_stays_text(name):
    rule = Rule(name, (Atom(Kind.RELATION, "on", (1, 0)), Atom(Kind.CLASS, name, (1,))))
    assert precision_question(rule).count(name) == recall_question(rule).count(name) == 2
