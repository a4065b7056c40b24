"""A rule's coverage as a Cypher query that visits as few objects as it can."""

from collections.abc import Sequence
from dataclasses import replace

from kgstore.rules.cypher import SEEMS_TO, Clauses, Matcher, node_of
from kgstore.rules.rule import TOGETHER, Atom, Kind, Rule, simplified
from kgstore.stores.queries import VISIBLE
from kgstore.stores.tallies import SHAPES, token

_X, _Y = 0, 1
_ANYTHING = "i.objects", "true"


def is_slow(rule: Rule) -> bool:
    """Whether a count compares the boxes in each image, or has no class or relation to start from."""
    links = [atom for atom in simplified(rule.body) if len(atom.variables) == 2]
    compares = any(link.kind is not Kind.RELATION and link.name != TOGETHER.name for link in links)
    return compares or (len(rule.body) > 1 and not any(map(rule.names, (Kind.CLASS, Kind.RELATION, Kind.LOOK))))


class CountingMatcher(Matcher):
    """Counts from the images' tallies where they suffice, and otherwise uses them to choose where to start."""

    def count(self, rule: Rule) -> str:
        rule = replace(rule, body=simplified(rule.body))
        about_x = [atom for atom in rule.body if _X in atom.variables and atom != TOGETHER]
        is_tallied = all(a.kind is Kind.ATTRIBUTE or (a.kind is Kind.BOX and a.name in SHAPES) for a in about_x)
        if rule.arity > 1 or rule.variable_count > 2 or len(about_x) > 1 or not is_tallied:
            return super().count(rule)
        if rule.variable_count == 2:
            return self._sharing_an_image(rule, *about_x)
        indexed = " AND i.shapes IS NOT NULL" * (about_x[0].kind is Kind.BOX)  # Neo4j then reads only an index
        return f"{self._images()}{indexed} RETURN sum({self._tally(about_x[0])})"

    def _sharing_an_image(self, rule: Rule, fact: Atom | None = None) -> str:
        """Every object with this fact counts if its image has a Y, unless it is the only Y there."""
        clauses = self.clauses([atom for atom in rule.body if _X not in atom.variables], [_Y])
        clauses.reach_image()
        tally, is_x = (self._tally(fact), self.condition(replace(fact, variables=(_Y,)))) if fact else _ANYTHING
        return f"""{clauses}
WITH {tally} AS xs, i, CASE WHEN {is_x} THEN 1 ELSE 0 END AS is_x
WITH i, max(xs) AS xs, count(*) AS ys, max(is_x) AS is_x
RETURN sum(CASE WHEN ys = 1 THEN xs - is_x ELSE xs END)"""

    def _tally(self, fact: Atom) -> str:
        """How many objects of the image `i` have a shape or an attribute."""
        if fact.kind is Kind.BOX:
            return f"i.shapes[{SHAPES.index(fact.name) - len(SHAPES)}]"  # the stores agree only on counting backwards
        word = token(fact.name)
        return f"(size(i.tokens) - size(replace(i.tokens, {self.bind(word)}, ''))) / {len(word)}"

    def _images(self) -> str:
        conditions = [f"i.workspace = {self.bind(self.workspace)}", *self.image_conditions]
        return f"MATCH (i:Image) WHERE {' AND '.join(conditions)}"

    def start(self, variable: int, atoms: Sequence[Atom]) -> Clauses:
        node = node_of(variable)
        looks = [atom for atom in atoms if atom.kind is Kind.LOOK]
        if looks and not any(atom.kind is Kind.CLASS for atom in atoms):
            key = f"{self.bind(self.workspace)} + ':' + {self.bind(looks[0].name)}"
            return Clauses(
                [f"MATCH ({node}:Object)-[:{SEEMS_TO}]->(k:Look {{lacq_key: {key}}})"], [node, "k"], looks[:1]
            )
        classes = [atom for atom in atoms if atom.kind is Kind.CLASS and not atom.others]
        attributes = [f"i.tokens CONTAINS {self.bind(token(a.name))}" for a in atoms if a.kind is Kind.ATTRIBUTE]
        if classes and all(map(self.is_learned, classes)) and VISIBLE not in self.image_conditions:  # ids are unique
            return self._members(node, classes[0])
        if attributes and not classes and not any(map(self.is_edge, atoms)):
            images = " AND ".join([self._images(), *attributes])
            return Clauses([images, "WITH i", f"MATCH ({node}:Object)-[:IN_IMAGE]->(i)"], [node, "i"])
        return super().start(variable, atoms)

    def _members(self, node: str, learned: Atom) -> Clauses:
        """The objects that are labelled with a class, and those that bear its name unless that is withheld."""
        workspace, name = self.bind(self.workspace), self.bind(learned.name)
        labelled = f"-[:LABELLED]->(c:Class {{lacq_key: {workspace} + ':' + {name}}})"
        if (learned.kind, learned.name) in self.withheld:
            return Clauses([f"MATCH ({node}:Object){labelled}"], [node, "c"], [learned])
        lines = [
            f"OPTIONAL MATCH (o:Object {{workspace: {workspace}, name: {name}}}) WITH collect(o.id) AS named",
            f"OPTIONAL MATCH (l:Object){labelled} WITH named, collect(l.id) AS labelled",
            "WITH named + labelled AS members UNWIND members AS member WITH DISTINCT member",
            f"MATCH ({node}:Object {{workspace: {workspace}, id: member}})",
        ]
        return Clauses(lines, [node, "member"], [learned])  # Ladybug fails if `member` is dropped before a join
