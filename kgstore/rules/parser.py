"""From a rule's text to a `Rule`: the inverse of `str(rule)`."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn, TypeVar

from kgstore.errors import RuleError
from kgstore.rules.rule import Atom, Kind, Rule, check_atom

MAX_LENGTH = 20_000  # characters

_TOKEN = re.compile(r'(?P<quoted>"(?:[^"\\]|\\.)*")|(?P<word>\w+)|(?P<arrow><-|:-|←)|\S', re.DOTALL)
_SHOWN = 30  # characters of a token that an error quotes

T = TypeVar("T")


@dataclass(frozen=True)
class _Token:
    kind: str  # quoted, word, arrow, end, or the punctuation itself
    text: str
    column: int

    @property
    def is_variable(self) -> bool:
        return self.kind == "word" and self.text[0].isupper()

    def refuse(self, cause: str) -> NoReturn:
        raise RuleError(f"bad rule at column {self.column}: {cause}")

    def unexpected(self, wanted: str) -> NoReturn:
        self.refuse(f"expected {wanted}, found {'the end' if self.kind == 'end' else repr(self.text[:_SHOWN])}")


def parse_rule(text: str) -> Rule:
    """Read text such as `car(X) <- of(Y,X), wheel(Y), "in front of"(X,Z), attr(X, parked)`."""
    if len(text) > MAX_LENGTH:
        raise RuleError(f"a rule has at most {MAX_LENGTH:,} characters, and this one has {len(text):,}")
    return _Parser(text).rule()


class _Parser:
    def __init__(self, text: str) -> None:
        tokens = [_Token(found.lastgroup or found[0], found[0], found.start() + 1) for found in _TOKEN.finditer(text)]
        self._ahead = [_Token("end", "", len(text) + 1), *reversed(tokens)]
        self._numbers: dict[str, int] = {}

    def rule(self) -> Rule:
        start = self._ahead[-1]
        head = self._atom()
        if head.kind not in (Kind.CLASS, Kind.RELATION) or head.others:
            start.refuse("the head must be a class or a relation; put a name like this one in double quotes")
        self._take("arrow", "'<-'")
        start = self._ahead[-1]
        body = self._list(self._atom)
        self._take("end", "',' or the end")
        try:
            return Rule(head.name, tuple(body), len(head.variables))
        except RuleError as error:
            start.refuse(str(error))

    def _atom(self) -> Atom:
        predicate = self._ahead[-1]
        is_everyday = self._skip("@")
        name, *others = self._list(self._name, "|")
        self._take("(", "'(' (a name with spaces goes in double quotes)")
        # A class or a relation may be called seems_to as well. Then no value follows its variable.
        is_look = predicate.text == "seems_to" and [token.kind for token in self._ahead[-2:-1]] == [","]
        if is_look and not self._ahead[-3].is_variable:
            variable = self._variable()
            self._ahead.pop()
            atom = Atom(Kind.LOOK, self._value(), (variable,), tuple(others))
        elif predicate.text == "attr":
            variable = self._variable()
            self._take(",", "',' and a value, as in attr(X, red)")
            atom = Atom(Kind.ATTRIBUTE, self._value(), (variable,), tuple(others))
        else:
            variables = tuple(self._list(self._variable))
            kind = Kind.CLASS if len(variables) == 1 else Kind.RELATION
            kind = Kind.EVERYDAY if is_everyday else Kind.BOX if predicate.text.startswith("box_") else kind
            atom = Atom(kind, name, variables, tuple(others))
        self._take(")", "')'")
        try:
            check_atom(atom)
        except RuleError as error:
            predicate.refuse(str(error))
        return atom

    def _name(self) -> str:
        token = self._ahead.pop()
        if token.kind == "word":
            return token.text
        if token.kind == '"':
            token.refuse("this quote is never closed")
        if token.kind != "quoted":
            token.unexpected("a name")
        try:
            name: str = json.loads(token.text, strict=False)
            name.encode()  # a lone surrogate is not text, and no store could hold it
        except ValueError:
            token.refuse("a quoted name must be a JSON string; write a backslash as \\\\")
        return name

    def _value(self) -> str:
        if self._ahead[-1].is_variable:
            self._ahead[-1].unexpected("an attribute (a capitalised one goes in double quotes)")
        return self._name()

    def _variable(self) -> int:
        token = self._ahead.pop()
        if not token.is_variable:
            token.unexpected("a capitalised variable such as X")
        return self._numbers.setdefault(token.text, len(self._numbers))

    def _list(self, read: Callable[[], T], separator: str = ",") -> list[T]:
        items = [read()]
        while self._skip(separator):
            items.append(read())
        return items

    def _skip(self, kind: str) -> bool:
        """Take the next token if it is of this kind."""
        return self._ahead[-1].kind == kind and bool(self._ahead.pop())

    def _take(self, kind: str, wanted: str) -> None:
        token = self._ahead.pop()
        if token.kind != kind:
            token.unexpected(wanted)
