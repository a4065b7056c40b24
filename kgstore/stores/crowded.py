"""Counting a box rule in crowded images.

Cypher has no index for boxes, and would test every pair. It finds what each atom holds for, and the matrices join that.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kgstore.graph import Graph, Looks, incidence
from kgstore.matrices import snapshot_of
from kgstore.rules import join
from kgstore.rules.cypher import Matcher
from kgstore.rules.rule import Atom, Kind, Rule
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes
from kgstore.stores.database import table_of

Read = Callable[[str], list[list[Any]]]


def needs_box_index(rule: Rule) -> bool:
    return any(atom.kind is not Kind.RELATION and len(atom.variables) == 2 for atom in rule.body)


def count_crowded(rule: Rule, matcher: Matcher, read: Read) -> int:
    """`matcher.image_conditions` choose the images, and `read` runs a query with the matcher's parameters."""
    chosen = " AND ".join([f"i.workspace = {matcher.bind(matcher.workspace)}", *matcher.image_conditions])
    images = f"MATCH (i:Image) WHERE {chosen}"
    objects = f"{images} WITH i MATCH (x:Object)-[:IN_IMAGE]->(i)"
    edges = [
        [subject, name, target]
        for name in rule.names_read(Kind.RELATION)
        for edge in _edge_patterns(matcher, name)
        for subject, target in read(f"{objects} WITH x MATCH (x)-[{edge}]->(y:Object) RETURN x.id, y.id")
    ]
    scenes = Scenes(
        table_of(read(f"{images} RETURN i.id, i.width, i.height, NULL"), IMAGES),
        table_of(read(f"{objects} RETURN x.id, i.id, NULL, x.x, x.y, x.w, x.h, x.attributes"), OBJECTS),
        table_of(edges, EDGES),
    )
    tests = {name: matcher.condition(Atom(Kind.CLASS, name, (0,))) for name in rule.names(Kind.CLASS)}
    members = {name: [x for (x,) in read(f"{objects} WITH x WHERE {test} RETURN x.id")] for name, test in tests.items()}
    graph = _with_classes(snapshot_of(scenes).nameless, members)
    if phrases := rule.names(Kind.LOOK):
        holds = np.zeros((len(graph), len(phrases)), dtype=bool)
        for column, phrase in enumerate(phrases):
            test = matcher.condition(Atom(Kind.LOOK, phrase, (0,)))
            holds[graph.rows_of([x for (x,) in read(f"{objects} WITH x WHERE {test} RETURN x.id")]), column] = True
        graph = replace(graph, looks=Looks(phrases, np.packbits(holds, axis=1)))
    return join.coverage(graph, rule)


def _edge_patterns(matcher: Matcher, name: str) -> list[str]:
    given = [matcher.edge(name)] * ((Kind.RELATION, name) not in matcher.withheld)
    return given + [f":LEARNED {{name: {matcher.bind(name)}}}"] * ((Kind.RELATION, name) in matcher.learned)


def _with_classes(graph: Graph, members: dict[str, list[str]]) -> Graph:
    rows = graph.rows_of([object_id for ids in members.values() for object_id in ids])
    columns = np.repeat(np.arange(len(members)), [len(ids) for ids in members.values()])
    matrix = incidence(rows[rows >= 0], columns[rows >= 0], (len(graph), len(members)))
    return replace(graph, classes=tuple(members), members=matrix.tocsc())
