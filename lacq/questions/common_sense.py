"""Which rules someone who has never seen the data can judge in a few seconds."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from kgstore.rules.concepts import SETTINGS, by_concept, concept_of, setting_of
from kgstore.rules.everyday import EVERYDAY_PREDICATES
from kgstore.rules.nouns import spaced, vocabulary
from kgstore.rules.plurals import likely_plurals
from kgstore.rules.rule import Atom, Body, Kind

_NEAR, _ON, _IN, _PART_OF, _HAS, _WORN_BY, _HELD_BY = (
    Atom(Kind.EVERYDAY, name, (0, 1)) for name in ("near", "on", "in", "part_of", "has", "worn_by", "held_by")
)
_WEARS = Atom(Kind.EVERYDAY, "worn_by", (1, 0))

# Being near a thing is asked only where it marks a kind of place. Near a door or a pole, annotations are haphazard.
_SENSIBLE = {
    "person": (_NEAR, _ON, _PART_OF, _WORN_BY, _HELD_BY),
    "clothes": (_WEARS,),
    "head face eye ear nose mouth hair neck hand arm finger leg foot tail wing paw fur": (_HAS,),
    "wheel window door roof leaves branch trunk lettering logo handle windshield lid flower": (_HAS,),
    "building car bus train truck airplane boat motorcycle bicycle tree": (_NEAR, _ON, _PART_OF),
    "ground floor wall ceiling chair bench shelf pole sign fence rock bush plant hill": (_ON,),
    "sky air": (_IN,),
    "water field bowl": (_NEAR, _IN),
    "grass road snow sand dirt table plate bed sofa counter mountain": (_NEAR, _ON),
}
_LINKS_TO = {concept: links for concepts, links in _SENSIBLE.items() for concept in concepts.split()}
_HAS_AS_A_PART = Atom(Kind.RELATION, "of", (1, 0)), Atom(Kind.RELATION, "has", (0, 1))
_ANY_THING = _NEAR, _ON

COLOURS = vocabulary("white black green blue brown red gray grey yellow orange pink purple")
MATERIALS = vocabulary("wood wooden metal glass plastic brick concrete stone leather paper")
_OF_ANYTHING = COLOURS | MATERIALS | {"round", "striped"}
_VAGUE = vocabulary("""
    large small tall short long little big huge tiny giant wide narrow thick thin skinny high low deep dark light bright
    old young new beautiful pretty happy decorative clear clean dirty blurry fresh calm worn covered up down on off full
    colorful attached grouped raised waiting playing resting baseball tennis soccer street tan beige silver gold
""")
_SHADE = re.compile(r"\b(light|dark|colored|and)\b")
# These depend on where the camera stood, or say too little.
_VAGUE_RELATION = re.compile(
    r"(?<![a-z])(left|right|behind|front|above|below|over|under|beneath|underneath)(?![a-z])|^(with|at|around)$", re.I
)
_EVERYDAY_EDGES = {name for each in EVERYDAY_PREDICATES.values() for name in each.edges | each.edges_back}


def links_to(classes: Collection[str]) -> Iterator[Body]:
    """Each link that makes sense with each concept among these classes."""
    for concept, names in by_concept(classes).items():
        yield from ((link, Atom.of_classes(names, 1)) for link in _listed_links(concept) or _ANY_THING)


def _listed_links(concept: str) -> tuple[Atom, ...]:
    return _LINKS_TO.get(concept_of(spaced(concept).lower(), _LINKS_TO), ())


def settings_among(classes: Collection[str]) -> Iterator[Body]:
    """Being outdoors and being indoors, where these classes show it."""
    groups = by_concept(classes)
    for signs in SETTINGS.values():
        names = [name for concept in signs & groups.keys() for name in groups[concept]]
        if setting_of(names):
            yield _NEAR, Atom.of_classes(names, 1)


def suits_anything(attribute: str) -> bool:
    """Anything may be red, but only some things can be parked or cloudy."""
    return spaced(attribute).lower() in _OF_ANYTHING


def is_vague(attribute: str) -> bool:
    """Whether two people would draw its line in different places."""
    word = spaced(attribute).lower()
    return word in _VAGUE or bool(_SHADE.search(word))


def is_own_link(body: Body) -> bool:
    """Whether a body is one plain edge to a named class, in words that no everyday predicate stands for."""
    shape = [(atom.kind, sorted(atom.variables)) for atom in body]
    if shape != [(Kind.RELATION, [0, 1]), (Kind.CLASS, [1])]:
        return False
    return body[0].name not in _EVERYDAY_EDGES and not _VAGUE_RELATION.search(body[0].name)


def ideas_in(body: Body) -> Iterator[Body]:
    """The askable rules that a learned one suggests. An example satisfies it, so its words suit the class."""
    class_of = {atom.variables[0]: atom.name for atom in body if atom.kind is Kind.CLASS}
    for atom in body:
        other = class_of.get(max(atom.variables)) if 0 in atom.variables and len(atom.variables) == 2 else None
        if atom.kind is Kind.ATTRIBUTE and atom.variables == (0,) and not is_vague(atom.name):
            yield (atom,)
        elif other is not None:
            link = replace(atom, variables=(0, 1) if atom.variables[0] == 0 else (1, 0)), Atom.of_classes([other], 1)
            yield from [link] * is_own_link(link)
            yield from [(_HAS, link[1])] * (link[0] in _HAS_AS_A_PART and not _listed_links(other))
            yield from links_to([other])


def links_in(body: Body) -> set[tuple[Atom, str]]:
    """An everyday link with each class that it may lead to."""
    return {(body[0], name) for name in body[-1].names} if body[0].kind is Kind.EVERYDAY else set()


def is_about(body: Body, name: str) -> bool:
    """Whether a body names this class, its plural or a near-synonym. A setting must name the class itself."""
    names = [each for atom in body if atom.kind is Kind.CLASS for each in atom.names]
    if setting_of(names):
        return name in names
    return name in names or concept_of(name) in by_concept(names) or bool(likely_plurals(name, names))
