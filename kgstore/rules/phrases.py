"""What one atom says about one of its variables, as an English verb phrase."""

import re
from dataclasses import dataclass

from kgstore.rules.concepts import noun_for
from kgstore.rules.nouns import spaced, vocabulary
from kgstore.rules.rule import Atom, Kind


@dataclass(frozen=True)
class Phrase:
    """A verb and what follows it. For a link, the other object is named between `words` and `place`."""

    verb: str  # its plain form, such as be or have
    words: str = ""
    place: str = ""  # "it" and "its" stand for the subject

    def finite(self, plural: bool) -> str:
        if self.verb == "be":
            return "are" if plural else "is"
        return self.verb if plural else "has" if self.verb == "have" else f"{self.verb}s"

    def about(self, other: str, plural: bool) -> "Phrase":
        """The phrase with the other object filled in, for a subject of this number."""
        place = re.sub(r"\bits\b", "their", re.sub(r"\bit\Z", "them", self.place)) if plural else self.place
        return Phrase(self.verb, " ".join(filter(None, [self.words, other, place])))

    def followed_by(self, words: object) -> "Phrase":
        return Phrase(self.verb, f"{self.words} {words}")


_SHAPES = {
    "box_wide": "much wider than tall",
    "box_lying": "wider than tall",
    "box_square": "about as wide as tall",
    "box_tall": "much taller than wide",
    "box_tiny": "a tiny part of the picture",
    "box_small": "a small part of the picture",
    "box_medium": "a medium-sized part of the picture",
    "box_large": "a large part of the picture",
    "box_high": "high in the picture",
    "box_level": "about halfway up the picture",
    "box_low": "low in the picture",
}
_BOX_LINKS = {  # said of the first box, and of the second
    "box_same_image": (Phrase("be", "in the same scene as"),) * 2,
    "box_matches": (Phrase("have", "about the same outline as"),) * 2,
    "box_beside": (Phrase("be", "side by side with"),) * 2,
    "box_above": (Phrase("be", "just above"), Phrase("be", "just below")),
    "box_inside": (Phrase("be", "inside the outline of"), Phrase("have", "an outline that encloses")),
    "box_in_top": (Phrase("be", "in the upper part of"), Phrase("have", "", "in its upper part")),
    "box_in_middle": (Phrase("be", "in the middle part of"), Phrase("have", "", "in its middle part")),
    "box_in_bottom": (Phrase("be", "in the lower part of"), Phrase("have", "", "in its lower part")),
}
_OWNING = Phrase("have"), Phrase("belong", "to")
_PART = Phrase("be", "part of"), Phrase("have")
_CONTAINING = Phrase("contain"), Phrase("be", "contained in")
_EVERYDAY_LINKS = {
    "near": (Phrase("be", "near"),) * 2,
    "next_to": (Phrase("be", "next to"),) * 2,
    "on": (Phrase("be", "on"), Phrase("have", "", "on it")),
    "in": (Phrase("be", "in"), Phrase("have", "", "in it")),
    "part_of": _PART,
    "has": _PART[::-1],
    "worn_by": (Phrase("be", "worn by"), Phrase("wear")),
    "held_by": (Phrase("be", "held by"), Phrase("hold")),
}
_RELATIONS = {
    "of": _PART,
    "part of": _PART,
    "has": _OWNING,
    "have": _OWNING,
    "belonging to": _OWNING[::-1],
    "belongs to": _OWNING[::-1],
    "contain": _CONTAINING,
    "contains": _CONTAINING,
    "full of": (Phrase("be", "full of"), Phrase("be", "filling")),
    "filled with": (Phrase("be", "filled with"), Phrase("be", "filling")),
    "taller than": (Phrase("be", "taller than"), Phrase("be", "shorter than")),
    **{f"covered {by}": (Phrase("be", f"covered {by}"), Phrase("be", "covering")) for by in ("in", "with")},
}
_REWORDED = {
    "attach to": "attached to",
    "in the front of": "in front of",
    "look": "looking at",
    "on the top of": "on top of",
    "park behind": "parked behind",
    "park next": "parked next to",
    "park on": "parked on",
    "talk": "talking to",
}
_NOT_VERBS = vocabulary("""
    aboard about above across adjacent after against ahead along alongside amid among around at atop away before behind
    below beneath beside between beyond by close down far for from in inside into left near nearby next off on onto
    opposite out outside over past right same similar through to toward towards under underneath up upon with within
""")
_PARTICIPLES = {
    "bearing": "borne", "biting": "bitten", "blowing": "blown", "breaking": "broken", "bringing": "brought",
    "building": "built", "buying": "bought", "casting": "cast", "catching": "caught", "cutting": "cut",
    "drawing": "drawn", "drinking": "drunk", "driving": "driven", "eating": "eaten", "feeding": "fed",
    "flying": "flown", "growing": "grown", "hanging": "hung", "hiding": "hidden", "hitting": "hit", "holding": "held",
    "leading": "led", "leaving": "left", "lighting": "lit", "making": "made", "reading": "read", "riding": "ridden",
    "seeing": "seen", "selling": "sold", "sewing": "sewn", "showing": "shown", "sticking": "stuck",
    "swinging": "swung", "taking": "taken", "throwing": "thrown", "tying": "tied", "wearing": "worn",
    "writing": "written",
}  # fmt: skip
_MATERIALS = vocabulary("""
    aluminum asphalt bamboo brass brick bronze cardboard cement ceramic chrome clay cloth cobblestone concrete copper
    cotton crystal denim glass granite hardwood iron lace leather marble mesh metal paper plastic porcelain rock rubber
    stainless_steel steel stone straw styrofoam wicker wire wood wool
""")
_TOPICS = vocabulary("""
    apple baseball bathroom beer cheese christmas coffee computer fire football kitchen ocean park power safety ski snow
    soccer street tail tennis toilet traffic trash water wine winter
""")
_STATES = {"on": "switched on", "off": "switched off", "baby": "a baby", "toy": "a toy", "adult": "an adult"}
_AFTER_THE_NOUN = vocabulary("on off up down outdoors indoors alone asleep looking_up looking_down")


def quality(atom: Atom) -> Phrase:
    """What an atom over one variable says: is red, is made of wood, is a hat."""
    if atom.kind is Kind.BOX:
        return Phrase("be", _SHAPES[atom.name])
    if atom.kind is Kind.CLASS:
        return Phrase("be", noun_for(atom.names).one())
    if atom.kind is Kind.LOOK:
        return Phrase("seem", f"to {atom.name}")
    word = spaced(atom.name)
    if word in _MATERIALS:
        return Phrase("be", f"made of {word}")
    return Phrase("be", f"{word}-related" if word in _TOPICS else _STATES.get(word, word))


def adjective(atom: Atom) -> str | None:
    """The atom as a word that can stand before a noun, if it is one."""
    word = spaced(atom.name)
    return word if atom.kind is Kind.ATTRIBUTE and word not in _AFTER_THE_NOUN else None


def link(atom: Atom, subject: int) -> Phrase:
    """What an atom over two variables says about one of them: is wearing, is worn by, has ... on it."""
    defined = _BOX_LINKS if atom.kind is Kind.BOX else _EVERYDAY_LINKS
    forward, backward = relation(atom.name) if atom.kind is Kind.RELATION else defined[atom.name]
    return forward if atom.variables[0] == subject else backward


def relation(name: str) -> tuple[Phrase, Phrase]:
    """What an edge says about its subject, and about its object."""
    words = spaced(name.lower() if name.isupper() else name).removeprefix("is ")
    if words in _RELATIONS:
        return _RELATIONS[words]
    words = _REWORDED.get(words, words)
    first, space, rest = words.partition(" ")
    if _is_plain_verb(first) and not words.endswith((" of", " than")):
        words = f"{_gerund(first)}{space}{rest}"
    if re.fullmatch("[a-z]+ing", words):
        participle = _PARTICIPLES.get(words, re.sub(r"(?<=[^aeiou])ying$", "iing", words).removesuffix("ing") + "ed")
        return Phrase("be", words), Phrase("be", f"{participle} by")
    if passive := re.fullmatch("([a-z]{3,})ed by", words):
        return Phrase("be", words), Phrase("be", f"{re.sub('i$', 'y', passive[1])}ing")
    return Phrase("be", words), Phrase("have", "", f"{words} it")


def _is_plain_verb(word: str) -> bool:
    inflected = word in _PARTICIPLES.values() or re.search(r"[aeiouy].*ing$|[^e]ed$", word)
    return word in ("hit", "cut", "read") or bool(
        re.fullmatch("[a-z]{3,}", word) and word not in _NOT_VERBS and not inflected
    )


def _gerund(verb: str) -> str:
    """Sitting, from sit or sits."""
    stem = re.sub(r"(?<=..)ies$", "y", verb)
    stem = re.sub(r"(?<=ch|sh|ss)es$|(?<!s)s$", "", stem)
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", stem):
        return f"{stem}{stem[-1]}ing"
    return re.sub(r"(?<!e)e$", "", re.sub("ie$", "y", stem)) + "ing"
