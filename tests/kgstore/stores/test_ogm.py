"""py2neo's models, against a real Neo4j."""

import uuid
from pathlib import Path

import pytest
from py2neo import Graph

from kgstore.ogm import Answer, Class, Rule, select
from kgstore.records import Publication, RuleRecord
from kgstore.rules.parser import parse_rule
from tests.kgstore.samples import WHEELED, teach

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def test_the_models_walk_one_workspace(connect, neo4j_uri, neo4j_server):
    ours = uuid.uuid4().hex
    teach(connect(neo4j_uri, ours))
    teach(connect(neo4j_uri))
    graph = Graph(neo4j_uri, auth=("neo4j", neo4j_server.password()))
    try:
        (car,) = select(graph, Class, ours, name="car")
        (rule,) = car.rules
        assert (rule.text, rule.question, rule.coverage) == (str(WHEELED.rule), WHEELED.question, 2)
        assert [used.name for used in rule.uses] == [like.name for like in car.resembles] == ["wheel"]
        assert [(answer.value, answer.by, answer.seconds) for answer in rule.answers] == [("usually", "ada", 2.5)]
        assert [answer.value for answer in car.answers] == ["yes"]
        (undone,) = select(graph, Answer, ours, withdrawn=True)
        assert [list(asked.defines) for asked in undone.rules] == [[]]
        assert len(select(graph, Rule, ours)) == 2
    finally:
        graph.service.connector.close()


def test_a_rule_is_linked_to_the_learned_relation_that_it_uses(store):
    teach(store)
    rule = RuleRecord(parse_rule("spare(X) <- near(X,Y), of(Y,Z)"), "", 1)
    store.publish(Publication("spare", "third", (rule,)))
    linked = "MATCH (:Rule {workspace: $workspace, head: 'spare'})-[:USES]->(c:Class) RETURN c.name"
    assert [name for (name,) in store.database.read(linked)] == ["near"]


def test_nothing_else_depends_on_py2neo():
    root = Path(__file__).parents[3]
    sources = [
        path
        for package in ("cli", "workers", "lacq", "rulelearn", "kgstore")
        for path in root.glob(f"{package}/**/*.py")
    ]
    users = [path.name for path in sources if any(word in path.read_text() for word in ("py2neo", "kgstore.ogm"))]
    assert users == ["ogm.py"]
