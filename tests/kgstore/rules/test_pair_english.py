import pytest

from kgstore.rules.pair_english import roles


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        ("wear", ("the wearer", "the thing being worn")),
        ("carrying", ("the carrier", "the thing being carried")),
        ("cut", ("the cutter", "the thing being cut")),
        ("play", ("the player", "the thing being played")),
        *((name, ("the first", "the second")) for name in ("behind", "has", "sit on", "touch", "covered by")),
    ],
)
def test_a_verb_names_its_two_ends(relation, expected):
    assert roles(relation) == expected
