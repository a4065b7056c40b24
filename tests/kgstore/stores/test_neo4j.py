import socket
from concurrent.futures import ThreadPoolExecutor

import neo4j
import pytest

from kgstore.errors import InputError, StoreError
from kgstore.records import Publication
from kgstore.scenes import Counts
from kgstore.stores import neo4j_bulk
from tests.kgstore.samples import STREET, WHEELED, answer, labels, teach
from tests.kgstore.strategies import rows_of, scenes_of


@pytest.fixture
def store(connect, neo4j_uri):
    return connect(neo4j_uri)


@pytest.fixture
def sent(monkeypatch):
    """The queries and parameters that go to the server."""
    calls = []
    for kind in (neo4j.Transaction, neo4j.ManagedTransaction):

        def run(self, query, parameters, original=kind.run):
            calls.append((query, parameters))
            return original(self, query, parameters)

        monkeypatch.setattr(kind, "run", run)
    return calls


def operators(plan):
    yield f"{plan['operatorType'].partition('@')[0]} {plan['args'].get('Details', '')}"
    for child in plan.get("children", ()):
        yield from operators(child)


def test_the_graph_follows_the_model(store):
    teach(store)
    edges = store.database.read(
        "MATCH (a {workspace: $workspace})-[r]->(b {workspace: $workspace}) "
        "RETURN DISTINCT labels(a)[0] + ' ' + type(r) + ' ' + labels(b)[0]"
    )
    assert {edge for (edge,) in edges} == {
        *("Object IN_IMAGE Image", "Object OF Object", "Object LEARNED Object", "Object LABELLED Class"),
        *("Rule DEFINES Class", "Rule USES Class", "Answer ANSWERS Rule", "Answer ABOUT Class"),
        "Class RESEMBLES Class",
    }


def test_a_users_own_nodes_are_neither_touched_nor_constrained(store):
    create = (
        "CREATE (:Object {id: 'c1', name: 'car', own: $workspace})-[:IN_IMAGE]->(:Image {id: '1', own: $workspace})"
    )
    create += ", (:Class {name: 'car', own: $workspace})"
    own = "MATCH (n {own: $workspace}) RETURN properties(n), COUNT { (n)--() } ORDER BY elementId(n)"
    store.database.execute(create)
    teach(store)
    store.database.execute(create)  # the same ids again
    before = store.database.read(own)
    store.load(STREET, known=None)
    assert store.counts() == STREET.counts
    store.database.clear()
    assert store.database.read(own) == before
    assert store.database.read("MATCH (n {workspace: $workspace}) RETURN count(*)") == [[0]]
    assert sorted(degree for _, degree in before) == [0, 0, 1, 1, 1, 1]


def test_a_read_cannot_write(store):
    with pytest.raises(StoreError, match="read access mode"):
        store.database.read("CREATE (:Class {workspace: $workspace})")


def test_writes_are_batched_and_lookups_use_an_index(store, sent, neo4j_uri, neo4j_server, monkeypatch):
    """neo4j-contrib/py2neo#802 and biolink/kgx#563."""
    monkeypatch.setattr(neo4j_bulk, "BATCH", 1000)
    objects = [(f"o{number}", str(number % 300), "car") for number in range(1500)]
    scenes = scenes_of(objects, [(f"o{number}", "near", f"o{number + 300}") for number in range(1200)])
    store.load(scenes, known=None)
    assert rows_of(store.scenes()) == rows_of(scenes)
    assert len([query for query, _ in sent if "CREATE (o:Object" in query]) == 3
    store.publish(Publication("bus", "1", labels=labels(*(row[0] for row in objects))))
    store.publish(Publication("by", "1", labels=labels(("o0", "o300"))))
    store.coverage(WHEELED.rule)
    assert len(sent) < 100
    on_objects = {query: parameters for query, parameters in sent if ":Object" in query and "INDEX" not in query}
    with neo4j.GraphDatabase.driver(neo4j_uri, auth=("neo4j", neo4j_server.password())) as driver:
        plans = [driver.execute_query(f"EXPLAIN {query}", values).summary.plan for query, values in on_objects.items()]
    steps = [step for plan in plans for step in operators(plan)]
    assert not [step for step in steps if step.startswith("AllNodesScan") or ("Scan" in step and ":Object" in step)]
    assert any(step.startswith("NodeIndexSeek") and "Object(workspace, id)" in step for step in steps)


def test_several_connections_lose_and_repeat_no_answer(connect, store, neo4j_uri):
    others = [connect(neo4j_uri, store.database.workspace) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        numbers = list(pool.map(lambda other: other.add_answer(answer(), WHEELED).number, others * 5))
    assert sorted(numbers) == [each.number for each in store.answers()] == list(range(1, 31))


def test_two_loads_take_turns(connect, store, neo4j_uri):
    other, more = connect(neo4j_uri, store.database.workspace), scenes_of([("t", "3", "tree")])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda each, scenes: each.load(scenes, known=None), (store, other), (STREET, more)))
    assert store.counts() == Counts(3, 6, 3)


def test_an_answer_whose_acknowledgement_is_lost_is_written_once(store, monkeypatch):
    execute = neo4j.Session.execute_write

    def lose_the_reply(session, work):
        execute(session, work)
        monkeypatch.undo()
        raise neo4j.exceptions.IncompleteCommit("connection lost")

    monkeypatch.setattr(neo4j.Session, "execute_write", lose_the_reply)
    assert [store.add_answer(answer(), WHEELED)] == store.answers() == [answer(number=1)]


def test_a_wrong_password_is_named_but_not_shown(connect, neo4j_uri, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", "not-the-password")
    with pytest.raises(StoreError, match="refused the password; check NEO4J_PASSWORD") as caught:
        connect(neo4j_uri)
    assert "not-the-password" not in str(caught.value)


def test_a_port_that_is_silent_or_not_bolt(connect, neo4j_server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (silent.getsockname()[1], neo4j_server.require().http_port):
            with pytest.raises(StoreError, match=f"cannot reach Neo4j at bolt://127.0.0.1:{port}"):
                connect(f"bolt://127.0.0.1:{port}")


@pytest.mark.parametrize("location", ["bolt://neo4j:secret@127.0.0.1", "secret", "bolt://127.0.0.1:secret", "bolt://"])
def test_a_bad_location_is_refused_without_being_repeated(connect, location):
    with pytest.raises(InputError) as caught:
        connect(location)
    assert "secret" not in str(caught.value)
