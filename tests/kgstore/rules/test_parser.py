from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgstore.errors import RuleError
from kgstore.rules.parser import MAX_LENGTH, parse_rule
from kgstore.rules.rule import Atom, Kind, Rule
from tests.kgstore.strategies import HOSTILE, rules

NAMES = st.sampled_from([*HOSTILE, "attr", "box_wide", "X", "<-", "a,b", "", "car\n", "7"]) | st.text()


def test_reads_every_kind_of_atom():
    rule = parse_rule('car(X) <- of(Y,X), wheel(Y), "in front of"(X,Z), box_tall(Z), attr(X, parked)')
    assert rule == Rule(
        "car",
        (
            Atom(Kind.RELATION, "of", (1, 0)),
            Atom(Kind.CLASS, "wheel", (1,)),
            Atom(Kind.RELATION, "in front of", (0, 2)),
            Atom(Kind.BOX, "box_tall", (2,)),
            Atom(Kind.ATTRIBUTE, "parked", (0,)),
        ),
    )


@pytest.mark.parametrize("arrow", ["<-", ":-", "←"])
def test_arrows_spacing_and_variable_names_make_no_difference(arrow):
    rule = parse_rule(f" wear( Who , What ){arrow}hat(What),\n box_inside(What,Who) ")
    assert str(rule) == "wear(X,Y) <- box_inside(Y,X), hat(Y)"


def test_a_quoted_name_is_the_datasets_own():
    rule = parse_rule('"attr"(X) <- "attr"(X,Y), "box_wide"(Y)')
    assert [atom.kind for atom in rule.body] == [Kind.RELATION, Kind.CLASS]


@given(rules(), st.data())
def test_text_round_trips_whatever_the_names(rule, data):
    body = tuple(
        atom if atom.kind in (Kind.BOX, Kind.EVERYDAY) else replace(atom, name=data.draw(NAMES)) for atom in rule.body
    )
    rule = Rule(data.draw(NAMES), body, rule.arity)
    assert parse_rule(str(rule)) == rule


@given(rules(), st.data())
def test_the_order_of_atoms_and_the_numbers_of_free_variables_make_no_difference(rule, data):
    numbers = [*range(rule.arity), *data.draw(st.permutations(range(5, 9)))]
    body = [replace(atom, variables=tuple(numbers[old] for old in atom.variables)) for atom in rule.body]
    assert Rule(rule.head, tuple(data.draw(st.permutations([*body, body[0]]))), rule.arity).body == rule.body


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("", 1, "expected a name, found the end"),
        ("car(X)", 7, "expected '<-'"),
        ("car(x) <- red(x)", 5, "capitalised variable"),
        ("car(X) <- in front of(X,Y)", 14, "double quotes"),
        ('car(X) <- "on(X,Y)', 11, "never closed"),
        ('car(X) <- "a\\q"(X)', 11, "JSON string"),
        ('car(X) <- "\\ud800"(X)', 11, "JSON string"),
        ("car(X) <- on(X,Y) road(Y)", 19, "expected ','"),
        ("car(X) <- on(X,Y), box_wid(Y)", 20, "did you mean 'box_wide'"),
        ("car(X) <- on(X,X)", 11, "two different variables"),
        ("car(X) <- on(X,Y,Z)", 11, "two different variables"),
        ("car(X) <- attr(X)", 17, "attr(X, red)"),
        ("car(X) <- attr(X, Y)", 19, "an attribute"),
        ("car(X) <- seems_to|bus(X, fly)", 11, "only classes"),
        ("box_wide(X) <- car(X)", 1, "the head must be"),
        ("car(X) <- wheel(Y)", 11, "every variable of the head"),
        ("car(X) <- box_wide(X), wheel(Y)", 11, "connected"),
        ("car(X) <- on(X,A), on(A,B), on(B,C), on(C,D)", 11, "at most 4 variables"),
        ("car(X) <- " + ", ".join(f"a{number}(X)" for number in range(7)), 11, "at most 6 atoms"),
    ],
)
def test_an_error_names_the_column_and_the_cause(text, column, cause):
    with pytest.raises(RuleError, match=f"column {column}:") as raised:
        parse_rule(text)
    assert cause in str(raised.value)


def test_long_text_is_refused():
    with pytest.raises(RuleError, match="characters"):
        parse_rule("(" * (MAX_LENGTH + 1))


@given(rules(), st.integers(0, 80), st.integers(0, 3), st.text('(),"\\\n <-Xa_', max_size=3))
def test_damaged_text_gives_a_rule_or_one_line(rule, at, removed, inserted):
    text = str(rule)
    try:
        damaged = parse_rule(text[:at] + inserted + text[at + removed :])
    except RuleError as error:
        assert "\n" not in str(error)
    else:
        assert parse_rule(str(damaged)) == damaged
