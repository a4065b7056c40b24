import pytest

from kgstore.rules.plurals import likely_plurals

PAIRS = [
    ("car", "cars"),
    ("bus", "buses"),
    ("woman", "women"),
    ("leaf", "leaves"),
    ("Pony", "ponies"),
    ("person", "people"),
]
NAMES = [name for pair in PAIRS for name in pair] + ["cares", "cart", "bush"]


@pytest.mark.parametrize(("singular", "plural"), PAIRS)
def test_twins_find_each_other_and_nothing_else(singular, plural):
    assert (likely_plurals(singular, NAMES), likely_plurals(plural, NAMES)) == ([plural], [singular])
