"""A rule's coverage as a Cypher query that visits as few objects as it can."""

from collections.abc import Sequence

from kgstore.rules.cypher import Clauses, Matcher, node_of
from kgstore.rules.rule import Atom, Kind, Rule
from kgstore.stores.queries import VISIBLE
from kgstore.stores.tallies import SHAPES

_X, _Y = 0, 1
_TOGETHER = Atom(Kind.BOX, "box_same_image", (_X, _Y))


def compares_boxes(rule: Rule) -> bool:
    """Such a rule is slow to count, since it visits every pair in an image."""
    return any(atom.kind is Kind.BOX and len(atom.variables) == 2 and atom.name != _TOGETHER.name for atom in rule.body)


class Counter(Matcher):
    """Counts from the images' tallies where they suffice, and otherwise uses them to choose where to start."""

    def count(self, rule: Rule) -> str:
        about_x = [atom for atom in rule.body if _X in atom.variables and atom != _TOGETHER]
        if rule.arity == 1 and rule.variable_count <= 2 and len(about_x) <= 1:
            if all(atom.kind is Kind.BOX and atom.name in SHAPES for atom in about_x):
                return self._by_image(rule, *about_x)
            if len(rule.body) == 1 and rule.body[0].kind is Kind.ATTRIBUTE:
                return self._by_attribute(self.bind(rule.body[0].name))
        return super().count(rule)

    def _by_attribute(self, name: str) -> str:
        return f"""{self._images()} AND {name} IN i.attributes
UNWIND i.attributes AS attribute WITH attribute WHERE attribute = {name} RETURN count(*)"""

    def _by_image(self, rule: Rule, shape: Atom | None = None) -> str:
        """Every object of this shape counts if its image has a Y, unless it is the only Y there."""
        # The stores agree on a list's positions only from its end.
        tally = f"i.shapes[{SHAPES.index(shape.name) - len(SHAPES)}]" if shape else "i.objects"
        if rule.variable_count == 1:
            return f"{self._images()} AND i.shapes IS NOT NULL RETURN sum({tally})"  # Neo4j then reads only an index
        clauses = self.clauses([atom for atom in rule.body if _X not in atom.variables], [_Y])
        clauses.reach_image()
        is_x = self.condition(Atom(Kind.BOX, shape.name, (_Y,))) if shape else "true"
        return f"""{clauses}
WITH {tally} AS xs, i, CASE WHEN {is_x} THEN 1 ELSE 0 END AS is_x
WITH i, max(xs) AS xs, count(*) AS ys, max(is_x) AS is_x
RETURN sum(CASE WHEN ys = 1 THEN xs - is_x ELSE xs END)"""

    def _images(self) -> str:
        conditions = [f"i.workspace = {self.bind(self.workspace)}", *self.image_conditions]
        return f"MATCH (i:Image) WHERE {' AND '.join(conditions)}"

    def start(self, variable: int, atoms: Sequence[Atom]) -> Clauses:
        node = node_of(variable)
        classes = [atom for atom in atoms if atom.kind is Kind.CLASS]
        attributes = [f"{self.bind(atom.name)} IN i.attributes" for atom in atoms if atom.kind is Kind.ATTRIBUTE]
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
