"""Rules and classes as questions in everyday English."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from kgstore.rules import phrases
from kgstore.rules.concepts import noun_for, setting_of
from kgstore.rules.nouns import Noun
from kgstore.rules.pair_english import roles
from kgstore.rules.phrases import Phrase
from kgstore.rules.rule import TOGETHER, Atom, Kind, Rule

_ORDINALS = ("first", "second", "third", "fourth")


def precision_question(rule: Rule) -> str:
    """If something has a wheel and is on a road, how often is it a car?"""
    if rule.arity == 1:
        return f"If {describe(rule)}, how often is it {Noun(rule.head).one()}?"
    telling = _Telling(rule)
    condition = telling.both_in_scene() or _listed(telling.pair_clauses())
    return f"If {condition}, how often {_relating(rule.head, telling.again(0), telling.again(1)).asked()}?"


def recall_question(rule: Rule) -> str:
    """How often does a car have a wheel?"""
    telling = _Telling(rule)
    if rule.arity == 1:
        head = Noun(rule.head)
        facts = telling.facts(0, head.plural)
        if [atom.kind for atom in rule.body] == [Kind.LOOK]:  # asked about the thing, and not about how it seems
            facts = [Phrase(*rule.body[0].name.split(" ", 1))]
        return f"How often {_Clause(_Mention(head.some(), head.plural), facts).asked()}?"
    condition = _relating(rule.head, _Mention("one thing"), _Mention("another"))
    telling.call_the_pair(*roles(rule.head))
    clauses = telling.pair_clauses()
    question = clauses[0].asked() if len(clauses) == 1 else f"is it true that {_listed(clauses)}"
    return f"If {condition}, how often {question}?"


def object_question(name: str, arity: int = 1) -> str:
    """Is this a kite? Is the first wearing the second?"""
    if arity == 2:
        question = _relating(name, _Mention("the first"), _Mention("the second")).asked()
        return f"{question[0].upper()}{question[1:]}?"
    noun = Noun(name)
    return f"{'Are these' if noun.plural and not noun.paired else 'Is this'} {noun.one()}?"


def similarity_question(target: str, first: str, second: str) -> str:
    """Is a zebra more like a horse or a cow?"""
    noun = Noun(target)
    return f"{'Are' if noun.plural else 'Is'} {noun.some()} more like {Noun(first).some()} or {Noun(second).some()}?"


def describe(rule: Rule) -> str:
    """The body alone: "something has a wheel and is on a road"."""
    telling = _Telling(rule)
    if rule.arity == 2:
        return _listed(telling.pair_clauses())
    subject = telling.introduce(0, bare=True)
    facts = telling.facts(0, subject.plural)
    return str(_Clause(subject, facts)) if facts else str(_Clause(_Mention("something"), [Phrase("be", subject.text)]))


@dataclass(frozen=True)
class _Mention:
    text: str
    plural: bool = False


@dataclass(frozen=True)
class _Clause:
    subject: _Mention
    facts: Sequence[Phrase]

    def __str__(self) -> str:
        return f"{self.subject.text} {_listed([f'{fact.finite(self._plural)} {fact.words}' for fact in self.facts])}"

    def asked(self) -> str:
        """In the word order of a question."""
        if all(fact.verb == "be" for fact in self.facts):
            opening, rest = self.facts[0].finite(self._plural), [fact.words for fact in self.facts]
        elif any(fact.verb == "be" for fact in self.facts):
            return f"is it true that {self}"
        else:
            opening, rest = "do" if self._plural else "does", [f"{fact.verb} {fact.words}" for fact in self.facts]
        return f"{opening} {self.subject.text} {'both ' if len(rest) == 2 else ''}{_listed(rest)}"

    @property
    def _plural(self) -> bool:
        return self.subject.plural


class _Telling:
    """One pass through a body. Each atom is told once, and each variable is introduced once."""

    def __init__(self, rule: Rule) -> None:
        self._untold = list(rule.body)
        self._nouns: dict[int, Noun | None] = {}  # the variables introduced so far, in order
        self._fixed: dict[int, _Mention] = {}
        self._heads = range(rule.arity)

    def call_the_pair(self, first: str, second: str) -> None:
        """They are related already, so that they share a scene goes without saying."""
        self._fixed = {0: _Mention(first), 1: _Mention(second)}
        self._untold = [atom for atom in self._untold if atom != TOGETHER] or self._untold

    def both_in_scene(self) -> str | None:
        """A person and a hat are in the same scene, if that is all that a body says."""
        rest = [(atom.kind, atom.variables) for atom in self._untold if atom != TOGETHER]
        if rest != [(Kind.CLASS, (0,)), (Kind.CLASS, (1,))]:
            return None
        return f"{self.introduce(0).text} and {self.introduce(1).text} are in the same scene"

    def pair_clauses(self) -> list[_Clause]:
        """The links between X and Y, each from its own subject, and then what else is said of either."""
        clauses = []
        for atom in self._claim([atom for atom in self._untold if sorted(atom.variables) == [0, 1]]):
            subject, other = (self._mention(variable) for variable in atom.variables)
            phrase = phrases.link(atom, atom.variables[0])
            clauses.append(_Clause(subject, [phrase.about(other.text, subject.plural)]))
        for variable in self._heads:
            if any(variable in atom.variables for atom in self._untold):
                subject = self._mention(variable)
                clauses.append(_Clause(subject, self.facts(variable, subject.plural)))
        return clauses

    def facts(self, variable: int, plural: bool) -> list[Phrase]:
        """All that is left to say about a variable. Facts that run on come last, so that "and" is clear."""
        atoms = self._claim([atom for atom in self._untold if variable in atom.variables])
        facts = [phrases.quality(atom) for atom in atoms if len(atom.variables) == 1]
        settings = {atom: self._setting(atom, variable) for atom in atoms if len(atom.variables) == 2}
        facts += [Phrase("be", setting) for setting in settings.values() if setting]
        links = sorted((atom for atom in settings if not settings[atom]), key=self._runs_on)
        for phrase, alike in groupby(links, key=lambda atom: phrases.link(atom, variable)):
            others = [other for atom in alike for other in atom.variables if other != variable]
            facts += self._linked(phrase, others, plural)
        return facts

    def introduce(self, variable: int, *, bare: bool = False) -> _Mention:
        """The first mention: a red car, another car, something."""
        own = [atom for atom in self._untold if atom.variables == (variable,)]
        classes = self._claim([atom for atom in own if atom.kind is Kind.CLASS][:1])
        noun = noun_for(classes[0].names) if classes else None
        repeated = noun in self._nouns.values()
        if noun or not bare:
            self._nouns[variable] = noun
        if noun is None:
            return _Mention("something else" if repeated else "something")
        adjectives = [word for atom in own if (word := phrases.adjective(atom))]
        self._claim([atom for atom in own if phrases.adjective(atom)])
        return _Mention(noun.another(adjectives) if repeated else noun.some(adjectives), noun.plural)

    def again(self, variable: int) -> _Mention:
        """A later mention: the car, the second car, that thing."""
        noun = self._nouns[variable]
        alike = [other for other in self._nouns if self._nouns[other] == noun]
        determiner = f"the {_ORDINALS[alike.index(variable)]}" if len(alike) > 1 else "the" if noun else "that"
        return _Mention(f"{determiner} {noun.text}", noun.plural) if noun else _Mention(f"{determiner} thing")

    def _mention(self, variable: int) -> _Mention:
        if variable in self._fixed:
            return self._fixed[variable]
        return self.again(variable) if variable in self._nouns else self.introduce(variable)

    def _linked(self, phrase: Phrase, others: list[int], plural: bool) -> list[Phrase]:
        """One phrase serves all the objects that need no clause of their own: has a wheel and a door."""
        plain, running_on = [], []
        for other in others:
            is_new = other not in self._nouns and other not in self._heads
            mention = self._mention(other)
            if is_new and (more := self.facts(other, mention.plural)):
                clause = _Clause(_Mention("that", mention.plural), more)
                running_on.append(phrase.about(mention.text, plural).followed_by(clause))
            else:
                plain.append(mention.text)
        if phrase == Phrase("have") and plain == ["something"]:
            plain = ["something as a part"]
        return [phrase.about(_listed(plain), plural), *running_on] if plain else running_on

    def _setting(self, link: Atom, subject: int) -> str | None:
        """To be near the sky, a tree or a road is to be outdoors, if nothing more is said of that other object."""
        (other,) = set(link.variables) - {subject}
        said = [atom for atom in self._untold if other in atom.variables]
        is_near = (link.kind, link.name) == (Kind.EVERYDAY, "near") and other not in self._heads
        setting = setting_of(said[0].names) if is_near and len(said) == 1 and other not in self._nouns else None
        if setting:
            self._claim(said)
        return setting

    def _runs_on(self, link: Atom) -> bool:
        """Whether the link's other end needs a clause of its own."""
        beyond = [atom for atom in self._untold if set(atom.variables) & set(link.variables)]
        named = any(atom.kind is Kind.CLASS for atom in beyond)
        return any(atom.kind is not Kind.CLASS and not (named and phrases.adjective(atom)) for atom in beyond)

    def _claim(self, atoms: list[Atom]) -> list[Atom]:
        self._untold = [atom for atom in self._untold if atom not in atoms]
        return atoms


def _relating(name: str, subject: _Mention, other: _Mention) -> _Clause:
    return _Clause(subject, [phrases.relation(name)[0].about(other.text, subject.plural)])


def _listed(parts: Sequence[object]) -> str:
    *most, last = map(str, parts)
    if not most:
        return last
    return f"{', '.join(most)}{',' if ' that ' in most[-1] else ''} and {last}"
