"""Names that are probably the singular or plural of one another.

Each ending is only tried against names that exist, so no dictionary is needed, nor its seconds of loading.
"""

from collections.abc import Iterable

ENDINGS = (
    *((letters, f"{letters}es") for letters in ("s", "x", "z", "ch", "sh", "o")),
    ("y", "ies"),
    ("f", "ves"),
    ("fe", "ves"),
    ("us", "i"),
    ("man", "men"),
    ("person", "people"),
    ("child", "children"),
    ("foot", "feet"),
    ("tooth", "teeth"),
    ("goose", "geese"),
    ("mouse", "mice"),
    ("ox", "oxen"),
    ("", "s"),
)


def likely_plurals(name: str, names: Iterable[str]) -> list[str]:
    """Those of `names` that look like the plural of `name`, or like its singular."""
    word = name.casefold()
    twins = {
        word.removesuffix(ending) + other
        for singular, plural in ENDINGS
        for ending, other in ((singular, plural), (plural, singular))
        if word.endswith(ending)
    }
    return sorted({other for other in names if other.casefold() in twins})


def singulars(name: str) -> list[str]:
    """What the singular would be, were this name a plural. Most of these are not words."""
    return [name.removesuffix(plural) + singular for singular, plural in ENDINGS if name.endswith(plural)]
