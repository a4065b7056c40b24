"""Class names that a person would not tell apart in a question, such as `man`, `woman` and `people`."""

from collections.abc import Collection, Iterable

from kgstore.rules.nouns import Noun, spaced, vocabulary
from kgstore.rules.plurals import singulars

_CONCEPTS = {
    "person": "person man woman boy girl child kid lady guy player worker pedestrian skier surfer",
    "clothes": "clothes clothing shirt t-shirt pants jeans shorts jacket coat dress skirt sweater hat cap shoe uniform",
    "road": "road street sidewalk pavement roadway",
    "water": "water ocean sea lake river",
    "sky": "sky cloud",
    "building": "building house",
    "table": "table desk dining_table diningtable",
    "wheel": "wheel tire",
    "leaves": "leaf",
    "lettering": "letter word text number writing",
    "bicycle": "bicycle bike",
    "sofa": "sofa couch",
    "rock": "rock stone",
}
_CONCEPT_OF = {name: concept for concept, names in _CONCEPTS.items() for name in vocabulary(names)}

SETTINGS = {
    "outdoors": vocabulary("sky tree grass road building ground fence car bush mountain field snow"),
    "indoors": vocabulary("floor ceiling table plate chair sofa bed cabinet shelf counter lamp sink curtain"),
}
"""The concepts that show where a scene is."""

_FEWEST_SIGNS = 3  # with fewer of a setting's concepts, their absence says little


def concept_of(name: str, beside: Collection[str] = ()) -> str:
    """The word for a class in a question. A plural takes its singular, if that is a listed word or is `beside` it."""
    word = spaced(name).lower()
    for form in (word, *singulars(word)):
        if form in _CONCEPT_OF:
            return _CONCEPT_OF[form]
    return next((form for form in singulars(name) if form in beside or any(form in s for s in SETTINGS.values())), name)


def by_concept(names: Collection[str]) -> dict[str, list[str]]:
    """Some class names, grouped by `concept_of`."""
    groups: dict[str, list[str]] = {}
    for name in sorted(beside := set(names)):
        groups.setdefault(concept_of(name, beside), []).append(name)
    return groups


def setting_of(names: Collection[str]) -> str | None:
    """Outdoors or indoors, if that is what it means to be near any of these classes."""
    concepts = set(by_concept(names))
    return next(
        (word for word, signs in SETTINGS.items() if len(concepts) >= _FEWEST_SIGNS and concepts <= signs), None
    )


def noun_for(names: Iterable[str]) -> Noun:
    """What to call an object of any of these classes: a man, a person, a car or tree."""
    names = list(names)
    return Noun(names[0] if len(names) == 1 else " or ".join(by_concept(names)))
