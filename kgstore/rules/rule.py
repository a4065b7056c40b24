"""The rule type and its canonical form."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import permutations

from kgstore.errors import RuleError, did_you_mean
from kgstore.rules.everyday import EVERYDAY_PREDICATES
from kgstore.rules.geometry import BOX_PREDICATES

VARIABLES = "XYZW"
MAX_ATOMS = 6
_BARE_WORD = re.compile(r"(?!box_|attr\Z)[a-z][a-z0-9_]*")


class Kind(IntEnum):
    """What an atom's predicate names."""

    RELATION = 0
    BOX = 1
    CLASS = 2
    ATTRIBUTE = 3
    LOOK = 4
    EVERYDAY = 5


_LINKS = Kind.RELATION, Kind.EVERYDAY
WITH_A_VALUE = {Kind.ATTRIBUTE: "attr", Kind.LOOK: "seems_to"}
"""The predicates that are written with a variable and a value."""


@dataclass(frozen=True, order=True)
class Atom:
    """A predicate over variables. Variable `i` is written as `VARIABLES[i]`."""

    kind: Kind
    name: str
    variables: tuple[int, ...]
    others: tuple[str, ...] = ()  # further classes that will do, as in `man|woman(Y)`

    @classmethod
    def of_classes(cls, names: Iterable[str], variable: int) -> "Atom":
        """Holds for an object of any of these classes."""
        first, *others = sorted(set(names))
        return cls(Kind.CLASS, first, (variable,), tuple(others))

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.others

    def renamed(self, names: Mapping[str, str]) -> "Atom":
        first, *others = (names.get(name, name) for name in self.names)
        return replace(self, name=first, others=tuple(others))

    def __str__(self) -> str:
        letters = ",".join(VARIABLES[variable] for variable in self.variables)
        if self.kind in WITH_A_VALUE:
            return f"{WITH_A_VALUE[self.kind]}({letters}, {_quoted(self.name)})"
        if self.kind is Kind.EVERYDAY:
            return f"@{self.name}({letters})"
        return f"{self.name if self.kind is Kind.BOX else '|'.join(map(_quoted, self.names))}({letters})"


Body = tuple[Atom, ...]

TOGETHER = Atom(Kind.BOX, "box_same_image", (0, 1))


@dataclass(frozen=True, order=True)
class Rule:
    """`head(X) <- body` for a class, or `head(X,Y) <- body` for a relation.

    The body is checked and made canonical on construction: rules that differ only in the
    order of atoms or the names of variables are equal. Distinct variables bind distinct objects.
    """

    head: str
    body: Body
    arity: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "body", canonical(self.body, self.arity))

    def __str__(self) -> str:
        head = Atom(Kind.CLASS, self.head, tuple(range(self.arity)))
        return f"{head} <- {', '.join(map(str, self.body))}"

    @property
    def variable_count(self) -> int:
        return 1 + max(variable for atom in self.body for variable in atom.variables)

    def names(self, kind: Kind) -> tuple[str, ...]:
        """The distinct names of one kind that the body mentions."""
        return tuple(sorted({name for atom in self.body if atom.kind is kind for name in atom.names}))

    def names_read(self, kind: Kind) -> tuple[str, ...]:
        """Those too that its everyday predicates are defined over."""
        return tuple(sorted({each.name for atom in self.body for each in alternatives(atom) if each.kind is kind}))


@lru_cache(maxsize=4096)
def alternatives(atom: Atom) -> tuple[Atom, ...]:
    """Plain atoms, box tests first. The atom holds where any of them does."""
    if atom.kind is not Kind.EVERYDAY:
        return tuple(Atom(atom.kind, name, atom.variables) for name in atom.names) if atom.others else (atom,)
    predicate, forward, back = EVERYDAY_PREDICATES[atom.name], atom.variables, atom.variables[::-1]
    same = {variable: variable for variable in forward}
    groups = (Kind.BOX, predicate.boxes, forward), (Kind.BOX, predicate.boxes_back, back)
    edges = (Kind.RELATION, predicate.edges, forward), (Kind.RELATION, predicate.edges_back, back)
    found = (Atom(kind, name, ends) for kind, names, ends in (*groups, *edges) for name in sorted(names))
    return tuple(_renumbered(each, same) for each in found)


def simplified(body: Iterable[Atom]) -> Body:
    """With each everyday predicate that has a single definition replaced by it."""
    return tuple(dict.fromkeys(found[0] if len(found := alternatives(atom)) == 1 else atom for atom in body))


def canonical(atoms: Iterable[Atom], arity: int = 1) -> Body:
    """The one spelling of a body. Its first `arity` variables are the head's, and keep their numbers."""
    body = set(atoms)
    variables = {variable for atom in body for variable in atom.variables}
    _check(body, variables, arity)
    head = tuple(range(arity))
    others = sorted(variables.difference(head))
    numberings = ({old: new for new, old in enumerate((*head, *order))} for order in permutations(others))
    spellings = (
        sorted({_renumbered(atom, numbering) for atom in body}, key=_reading_order) for numbering in numberings
    )
    return tuple(min(spellings, key=lambda spelling: (_loose_variables(spelling), [*map(_reading_order, spelling)])))


def _check(body: set[Atom], variables: set[int], arity: int) -> None:
    if len(body) > MAX_ATOMS:
        raise RuleError(f"a rule has at most {MAX_ATOMS} atoms, and this one has {len(body)}")
    if len(variables) > len(VARIABLES):
        raise RuleError(f"a rule has at most {len(VARIABLES)} variables, and this one has {len(variables)}")
    if not variables.issuperset(range(arity)):
        raise RuleError("the body must mention every variable of the head")
    for atom in body:
        check_atom(atom)
    reached = {0}
    for _ in variables:
        reached.update(*[atom.variables for atom in body if reached.intersection(atom.variables)])
    if reached != variables:
        raise RuleError("the body must be connected: link its variables with a relation or box_same_image")


def check_atom(atom: Atom) -> None:
    """Refuse an unknown box or everyday predicate, or the wrong variables for the atom's kind."""
    if atom.kind in (Kind.BOX, Kind.EVERYDAY):
        defined = BOX_PREDICATES if atom.kind is Kind.BOX else EVERYDAY_PREDICATES
        if atom.name not in defined:
            noun = atom.kind.name.lower()
            raise RuleError(f"there is no {noun} predicate {atom.name!r}{did_you_mean(atom.name, defined)}")
    arity = BOX_PREDICATES[atom.name].arity if atom.kind is Kind.BOX else 1 + (atom.kind in _LINKS)
    if atom.others and atom.kind is not Kind.CLASS:
        raise RuleError("only classes can be joined with '|'")
    if len(atom.variables) != arity or len(set(atom.variables)) != arity:
        raise RuleError(f"{atom.name!r} takes {'one variable' if arity == 1 else 'two different variables'}")


def _renumbered(atom: Atom, numbering: dict[int, int]) -> Atom:
    variables = [numbering[variable] for variable in atom.variables]
    if atom.kind is Kind.BOX and BOX_PREDICATES[atom.name].symmetric:
        variables.sort()
    return Atom.of_classes(atom.names, variables[0]) if atom.others else replace(atom, variables=tuple(variables))


def _reading_order(atom: Atom) -> tuple[int, int, int, Atom]:
    """A variable's link to the earlier ones comes first, then what is said about it."""
    return max(atom.variables), -len(atom.variables), min(atom.variables), atom


def _loose_variables(spelling: list[Atom]) -> int:
    """Zero when every variable is linked to an earlier one, which is how a reader expects them."""
    linked = {max(atom.variables) for atom in spelling if len(atom.variables) == 2}
    return max(max(atom.variables) for atom in spelling) - len(linked)


def _quoted(name: str) -> str:
    return name if _BARE_WORD.fullmatch(name) else json.dumps(name, ensure_ascii=False)
