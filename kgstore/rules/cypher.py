"""A rule as a Cypher query."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from urllib.parse import quote

from kgstore.rules.geometry import BOX_PREDICATES, Box
from kgstore.rules.rule import VARIABLES, Atom, Kind, Rule, alternatives, simplified

_OWN_TYPES = ("IN_IMAGE", "DEFINES", "USES", "ANSWERS", "ABOUT", "LABELLED", "RESEMBLES", "LEARNED")
SEEMS_TO = "_SEEMS_TO"  # no relation of a dataset gets a type that starts with an underscore
_PLAIN_WORDS = re.compile(r"[a-z0-9]+( [a-z0-9]+)*")
_IMAGE_PROPERTY = re.compile(r"\bi\.")
_UNSAFE_IN_TYPE = re.compile(r"[`\\%\x00-\x1f]")
_UNSAFE_IN_STRING = re.compile(r"[\\'&#%\x00-\x1f\x7f\x85\u2028\u2029]")  # Browser cuts a link's query at & and #

Bind = Callable[[str], str]
"""Turns a user's text into a Cypher expression: a parameter, or an escaped literal."""

EdgePattern = Callable[[str], str]
"""How a store matches the annotated edges with a name: what stands between the square brackets."""

LinkTest = Callable[[str, Sequence[str], str], str]
"""How a store tests whether an annotated edge with any of some names leads from one node to another."""


def relation_type(name: str) -> str:
    """`in front of` is IN_FRONT_OF. A name that this would make ambiguous is kept as it is, in quotes."""
    shouted = name.upper().replace(" ", "_")
    if _PLAIN_WORDS.fullmatch(name) and shouted not in _OWN_TYPES:
        return shouted
    return '"' + _UNSAFE_IN_TYPE.sub(lambda found: quote(found[0]), name) + '"'


def typed_edge(name: str) -> str:
    return f":`{relation_type(name)}`"


def typed_link(subject: str, names: Sequence[str], target: str) -> str:
    types = "|".join(f"`{relation_type(name)}`" for name in names)
    return f"EXISTS {{ MATCH ({subject})-[:{types}]->({target}) }}"


def literal(text: str) -> str:
    """Text as a string literal for Neo4j, which expands \\u escapes before it reads the others."""

    def escape(found: re.Match[str]) -> str:
        return "\\" + found[0] if found[0] in "\\'" else f"\\u{ord(found[0]):04x}"

    return "'" + _UNSAFE_IN_STRING.sub(escape, text) + "'"


class Parameters(dict[str, object]):
    """Collects users' text, so that it never becomes part of a query."""

    def bind(self, text: str) -> str:
        name = f"p{len(self)}"
        self[name] = text
        return f"${name}"


class Expression:
    """Cypher arithmetic, built with the operators that the box predicates use."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __abs__(self) -> "Expression":
        return Expression(f"abs({self})")

    @staticmethod
    def _operator(symbol: str) -> Callable[["Expression", object], "Expression"]:
        return lambda left, right: Expression(f"({left} {symbol} {right})")

    __add__, __sub__, __mul__, __and__ = map(_operator, ("+", "-", "*", "AND"))
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))


@dataclass
class Clauses:
    """The start of a query, and the nodes that it has bound."""

    lines: list[str]
    nodes: list[str]
    satisfied: Collection[Atom] = ()  # these need no condition

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def reach(self, node: str, pattern: str) -> None:
        """Ladybug miscounts when one query part has several joins, or a cycle, so each part has one join."""
        if len(self.nodes) > 1:
            self.lines.append(f"WITH {', '.join(self.nodes)}")
        self.lines.append(f"MATCH {pattern}")
        self.nodes.append(node)

    def reach_image(self) -> None:
        if "i" not in self.nodes:
            self.reach("i", f"({self.nodes[0]})-[:IN_IMAGE]->(i:Image)")


@dataclass(frozen=True)
class Matcher:
    """Renders rules for one workspace. Variable X is the node `x`, and the image that all share is `i`."""

    workspace: str
    bind: Bind = literal
    edge: EdgePattern = typed_edge
    learned: Collection[tuple[Kind, str]] = ()  # these also match published labels
    withheld: Collection[tuple[Kind, str]] = ()  # these match nothing but published labels
    image_conditions: list[str] = field(default_factory=list)
    link: LinkTest = typed_link

    def count(self, rule: Rule) -> str:
        return f"{self.match(rule)}\nWITH DISTINCT {', '.join(_head(rule))}\nRETURN count(*)"

    def match(self, rule: Rule) -> Clauses:
        return self.clauses(rule.body, range(rule.variable_count))

    def clauses(self, body: Sequence[Atom], variables: Sequence[int]) -> Clauses:
        """Clauses that bind one variable after another, the most selective first."""
        body = simplified(body)
        waiting, bound = list(body), list[int]()
        while len(bound) < len(variables):
            variable = max((each for each in variables if each not in bound), key=partial(self._promise, body, bound))
            node = node_of(variable)
            ready = [atom for atom in waiting if {*bound, variable}.issuperset(atom.variables)]
            waiting = [atom for atom in waiting if atom not in ready]
            edge = next(filter(self.is_edge, ready), None)
            if not bound:
                clauses = self.start(variable, [atom for atom in body if variable in atom.variables])
            elif edge:
                clauses.reach(node, self._pattern(edge))
            conditions = [f"{node} <> {node_of(other)}" for other in bound] if bound else [*self.image_conditions]
            conditions += filter(None, (self.condition(a) for a in ready if a not in (edge, *clauses.satisfied)))
            if (bound and not edge) or any(_IMAGE_PROPERTY.search(condition) for condition in conditions):
                clauses.reach_image()
            if node not in clauses.nodes:
                clauses.reach(node, f"({node}:Object)-[:IN_IMAGE]->(i)")
            if conditions:
                clauses.lines.append(f"WHERE {' AND '.join(conditions)}")
            bound.append(variable)
        return clauses

    def start(self, variable: int, atoms: Sequence[Atom]) -> Clauses:
        """Binds the first variable to at least the objects that may satisfy its atoms, each once."""
        node = node_of(variable)
        return Clauses([f"MATCH ({node}:Object {{workspace: {self.bind(self.workspace)}}})"], [node])

    def is_learned(self, atom: Atom) -> bool:
        return (atom.kind, atom.name) in self.learned

    def is_edge(self, atom: Atom) -> bool:
        return atom.kind is Kind.RELATION and not self.is_learned(atom)

    def _promise(self, body: Sequence[Atom], bound: list[int], variable: int) -> tuple[bool, ...]:
        atoms = [atom for atom in body if variable in atom.variables]
        edges = [atom for atom in atoms if self.is_edge(atom)]
        return (
            any(other in bound for atom in edges for other in atom.variables),
            any(atom.kind is Kind.CLASS for atom in atoms),
            bool(edges),
            any(atom.kind is Kind.ATTRIBUTE for atom in atoms),
            any(len(atom.variables) == 1 for atom in atoms),
        )

    def _pattern(self, atom: Atom) -> str:
        subject, target = map(node_of, atom.variables)
        return f"({subject})-[{self.edge(atom.name)}]->({target})"

    def _any_of(self, ways: Sequence[Atom]) -> str | None:
        """The edges in each direction share one subquery, since each subquery is slow to plan."""
        conditions = [self.condition(way) for way in ways if not self.is_edge(way)]
        for subject, target in sorted({way.variables for way in ways if self.is_edge(way)}):
            names = [way.name for way in ways if self.is_edge(way) and way.variables == (subject, target)]
            conditions.append(self.link(node_of(subject), names, node_of(target)))
        return f"({' OR '.join(filter(None, conditions))})" if all(conditions) else None

    def condition(self, atom: Atom) -> str | None:
        if (ways := alternatives(atom)) != (atom,):
            return self._any_of(ways)
        nodes = [node_of(variable) for variable in atom.variables]
        if atom.kind is Kind.BOX:
            test = BOX_PREDICATES[atom.name].test
            return str(test(*map(_box, nodes))) if test else None
        name = self.bind(atom.name)
        if atom.kind is Kind.ATTRIBUTE:
            return f"{name} IN {nodes[0]}.attributes"
        if atom.kind is Kind.LOOK:
            return f"EXISTS {{ MATCH ({nodes[0]})-[:{SEEMS_TO}]->(:Look {{name: {name}}}) }}"
        if atom.kind is Kind.CLASS:
            given = f"{nodes[0]}.name = {name}"
            learned = f"EXISTS {{ MATCH ({nodes[0]})-[:LABELLED]->(:Class {{name: {name}}}) }}"
        else:
            given = f"EXISTS {{ MATCH {self._pattern(atom)} }}"
            learned = f"EXISTS {{ MATCH ({nodes[0]})-[:LEARNED {{name: {name}}}]->({nodes[1]}) }}"
        if not self.is_learned(atom):
            return given
        return learned if (atom.kind, atom.name) in self.withheld else f"({given} OR {learned})"


def rule_as_cypher(rule: Rule, workspace_id: str, learned: Collection[str] = (), withheld: Collection[str] = ()) -> str:
    """A query to paste into Neo4j Browser, which returns what the rule covers.

    The names in `learned` also match their published labels, and nothing else if they are `withheld` too.
    """
    kinds = (Kind.CLASS, Kind.RELATION)
    matcher = Matcher(workspace_id, learned=[*product(kinds, learned)], withheld=[*product(kinds, withheld)])
    return f"{matcher.match(rule)}\nRETURN DISTINCT {', '.join(_head(rule))}"


def node_of(variable: int) -> str:
    return VARIABLES[variable].lower()


def _head(rule: Rule) -> list[str]:
    return [node_of(variable) for variable in range(rule.arity)]


def _box(node: str) -> Box:
    return Box(*map(Expression, (f"{node}.x", f"{node}.y", f"{node}.w", f"{node}.h", "i.width", "i.height")))
