import pytest

from kgstore.rules.english import recall_question
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Rule
from lacq.questions.common_sense import ideas_in, is_about, links_to
from lacq.questions.implication import is_implied
from lacq.questions.rules import LEVELS

PERSON, OUTDOORS = "man|woman(Y)", "@near(X,Y), grass|road|sky(Y)"


def body(text):
    return parse_rule(f"t(X) <- {text}").body


def asked(bodies):
    return {recall_question(Rule("kite", each)).removeprefix("How often ") for each in bodies}


def test_each_concept_is_linked_once_and_only_as_makes_sense():
    assert asked(links_to(["sky", "clouds", "ear", "ears"])) == {"is a kite in the sky?", "does a kite have an ear?"}
    assert asked(links_to(["windows"])) == {"does a kite have windows?"}


def test_a_learned_rule_suggests_its_ideas_one_at_a_time():
    learned = body('attr(X, large), attr(X, torn), box_high(X), "tied to"(X,Y), pole(Y), with(X,Z)')
    assert asked(ideas_in(learned)) == {"is a kite torn?", "is a kite tied to a pole?", "is a kite on a pole?"}
    assert asked(ideas_in(body("behind(X,Y), sky(Y)"))) == {"is a kite in the sky?"}


def test_a_class_is_not_asked_about_its_plural_or_synonym():
    assert is_about(body("@has(X,Y), wheel(Y)"), "wheels")
    assert is_about(body("@near(X,Y), road(Y)"), "street")
    assert not is_about(body(OUTDOORS), "street")


@pytest.mark.parametrize(
    ("earlier", "settling", "other", "later"),
    [
        (f"@near(X,Y), {PERSON}", "rarely", "usually", f"@worn_by(X,Y), {PERSON}"),
        (f"@worn_by(X,Y), {PERSON}", "usually", "never", "@on(X,Y), people(Y)"),
        (OUTDOORS, "never", "sometimes", "@on(X,Y), road(Y)"),
        (OUTDOORS, "always", "usually", "@on(X,Y), floor(Y)"),
        ("@in(X,Y), sky(Y)", "always", "rarely", OUTDOORS),
        ("attr(X, green)", "always", "sometimes", "attr(X, red)"),
        ("attr(X, red)", "never", "rarely", "attr(X, red), box_tall(X)"),
    ],
)
def test_only_some_answers_imply_another(earlier, settling, other, later):
    implying = {level.value for level in LEVELS if is_implied(body(later), body(earlier), level.low, level.high)}
    assert settling in implying
    assert other not in implying


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("@has(X,Y), eye(Y)", "@has(X,Y), nose(Y)"),
        ("@on(X,Y), man(Y)", f"@on(X,Y), {PERSON}"),
    ],
)
def test_a_near_repeat_is_not_asked_whatever_the_answer(earlier, later):
    assert all(is_implied(body(later), body(earlier), level.low, level.high) for level in LEVELS)
