"""The rule type and its canonical form."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import permutations

from kgstore.errors import RuleError, did_you_mean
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


WITH_A_VALUE = {Kind.ATTRIBUTE: "attr", Kind.LOOK: "seems_to"}
"""The predicates that are written with a variable and a value."""


@dataclass(frozen=True, order=True)
class Atom:
    """A predicate over variables. Variable `i` is written as `VARIABLES[i]`."""

    kind: Kind
    name: str
    variables: tuple[int, ...]

    def __str__(self) -> str:
        letters = ",".join(VARIABLES[variable] for variable in self.variables)
        if self.kind in WITH_A_VALUE:
            return f"{WITH_A_VALUE[self.kind]}({letters}, {_quoted(self.name)})"
        return f"{self.name if self.kind is Kind.BOX else _quoted(self.name)}({letters})"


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
        return tuple(sorted({atom.name for atom in self.body if atom.kind is kind}))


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
    """Refuse an unknown box predicate, or the wrong variables for the atom's kind."""
    if atom.kind is Kind.BOX and atom.name not in BOX_PREDICATES:
        raise RuleError(f"there is no box predicate {atom.name!r}{did_you_mean(atom.name, BOX_PREDICATES)}")
    arity = BOX_PREDICATES[atom.name].arity if atom.kind is Kind.BOX else 1 + (atom.kind is Kind.RELATION)
    if len(atom.variables) != arity or len(set(atom.variables)) != arity:
        raise RuleError(f"{atom.name!r} takes {'one variable' if arity == 1 else 'two different variables'}")


def _renumbered(atom: Atom, numbering: dict[int, int]) -> Atom:
    variables = [numbering[variable] for variable in atom.variables]
    if atom.kind is Kind.BOX and BOX_PREDICATES[atom.name].symmetric:
        variables.sort()
    return replace(atom, variables=tuple(variables))


def _reading_order(atom: Atom) -> tuple[int, int, int, Atom]:
    """A variable's link to the earlier ones comes first, then what is said about it."""
    return max(atom.variables), -len(atom.variables), min(atom.variables), atom


def _loose_variables(spelling: list[Atom]) -> int:
    """Zero when every variable is linked to an earlier one, which is how a reader expects them."""
    linked = {max(atom.variables) for atom in spelling if len(atom.variables) == 2}
    return max(max(atom.variables) for atom in spelling) - len(linked)


def _quoted(name: str) -> str:
    return name if _BARE_WORD.fullmatch(name) else json.dumps(name, ensure_ascii=False)
