import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
import schemathesis
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error

import lacq
from kgstore.stores import open_store
from lacq.bench.speed.service import time_answers
from lacq.workspace.demo_data import KNOWN

ANA = {"name": "car", "by": "ana"}


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def answer_one(client, assignment=ANA):
    card = ok(client.get("/api/question", params=assignment))["question"]
    ok(client.post("/api/answers", json=assignment | {"ticket": card["ticket"], "key": card["choices"][0]["key"]}))
    return card


def connect(address):
    return httpx.Client(base_url=address, timeout=300, trust_env=False)


@pytest.fixture
def car(client):
    ok(client.post("/api/classes", json={"name": "car", "draw": 5}))
    return client


def test_no_response_holds_a_withheld_name(car, demo_files, demo_command_line):
    scenes = json.loads(demo_files.scenes.read_text()).values()
    withheld = {thing["name"] for scene in scenes for thing in scene["objects"].values()} - {*KNOWN, "car"}
    for questions in ("rules", "objects"):
        answer_one(car, ANA | {"questions": questions})
    with lacq.Workspace(demo_command_line.path) as workspace:
        lacq.add_rule(workspace, "car(X) <- on(X,Y), road(Y)")  # so that there are labels to show
    replies = [car.post("/api/check", json=ANA), car.post("/api/classes", json={"name": "kites", "draw": 1})]
    replies += [
        car.get(f"/api/{path}", params=ANA)
        for path in ["workspace", "objects", "scenes", "question", "answers", "labels", "rules"]
    ]
    replies += [
        car.get("/api/export", params=ANA | {"format": f}) for f in ["csv", "jsonl", "coco-training", "coco", "gqa"]
    ]
    assert [reply.status_code for reply in replies] == [200, 400, *[200] * 10, 400, 400]
    words = set(re.findall(r"[a-z]+", " ".join(reply.text for reply in replies)))
    assert "kite" in withheld and "wheel" in words and not words & withheld


def test_a_known_name_is_hidden_once_it_is_the_target_of_a_simulation(client):
    assert ok(client.get("/api/objects", params={"text": "person"}))["total"]
    ok(client.post("/api/classes", json={"name": "person", "draw": 1}))
    assert not ok(client.get("/api/objects", params={"text": "person"}))["total"]


def test_on_a_users_own_data_named_objects_are_the_examples_and_every_format_is_offered(
    client_of, demo_files, tmp_path
):
    with lacq.Workspace(tmp_path / "own") as workspace:
        lacq.ingest(workspace, demo_files.scenes, known="all")
    client = client_of(workspace)
    ok(client.post("/api/classes", json={"name": "kite"}))
    assert client.post("/api/classes", json={"name": "drone"}).status_code == 400
    kites = ok(client.get("/api/labels", params={"name": "kite", "part": "given"}))["cells"]
    assert {cell["picture"]["facts"][0] for cell in kites} == {"kite"}
    assert len(ok(client.get("/api/export", params={"name": "kite", "format": "gqa"}))) == 150


def test_similarity_questions_work_on_data_without_scenes(client_of, data, tmp_path):
    with lacq.Workspace(tmp_path / "awa") as workspace:
        lacq.ingest(workspace, data / "awa")
    client, assignment = client_of(workspace), {"name": "leopard", "by": "ana"}
    ok(client.post("/api/classes", json={"name": "leopard", "draw": 2}))
    assert {answer_one(client, assignment)["kind"] for _ in range(3)} == {"similarity"}
    assert ok(client.get("/api/labels", params=assignment))["cells"]
    assert ok(client.get("/api/rules", params=assignment)) == []


def test_the_command_line_works_beside_the_service_and_each_sees_the_others_answers(car, demo_command_line):
    asked = answer_one(car)
    command = demo_command_line.spawn("undo")
    assert command.communicate() and command.returncode == 0
    turn = ok(car.get("/api/question", params=ANA))
    assert (turn["question"]["text"], turn["standing"]["answers"]) == (asked["text"], 0)


def test_the_service_says_so_while_a_command_holds_the_store(car, demo_command_line):
    with lacq.Workspace(demo_command_line.path) as other:
        other.store.counts()
        refusal = car.get("/api/workspace")
        assert refusal.status_code == 503 and "in use by process" in refusal.json()["detail"]
        assert car.get("/health").is_success
    assert ok(car.get("/api/workspace"))["classes"]


def test_twenty_clients_at_once_lose_and_duplicate_nothing(serve, store_location, demo_files, tmp_path):
    with lacq.Workspace(tmp_path / "shared") as workspace:
        workspace.configure(store=store_location)
        lacq.ingest(workspace, demo_files.scenes, features=demo_files.features, known=str(demo_files.known))

    def work(person):
        assignment, given = {"name": "car", "by": f"person {person}"}, []
        card = ok(client.get("/api/question", params=assignment))["question"]
        for _ in range(2):
            choice = card["choices"][person % len(card["choices"])]
            reply = assignment | {"ticket": card["ticket"], "key": choice["key"]}
            given.append((assignment["by"], card["text"], choice["value"]))
            first, _ = retries.map(lambda body: ok(client.post("/api/answers", json=body)), [reply, reply])
            card = first["question"]
        return given

    with connect(serve(workspace.path)) as client, ThreadPoolExecutor(20) as people, ThreadPoolExecutor(40) as retries:
        ok(client.post("/api/classes", json={"name": "car", "draw": 5}))
        working = people.map(work, range(20))
        ok(client.get("/api/labels", params=ANA))  # a retraining in the midst of it
        sent = [answer for given in working for answer in given]
    with workspace:
        stored = workspace.store.answers()
    assert sorted((answer.by, answer.text, answer.value) for answer in stored) == sorted(sent)
    assert [(answer.number, answer.withdrawn) for answer in stored] == [(number, False) for number in range(1, 41)]


def test_a_rules_link_holds_a_query_that_draws_it(client_of, neo4j_uri, demo_files, tmp_path):
    with lacq.Workspace(tmp_path / "on-neo4j") as workspace:
        workspace.configure(store=neo4j_uri)
        lacq.ingest(workspace, demo_files.scenes, known=str(demo_files.known))
    client = client_of(workspace)
    ok(client.post("/api/classes", json={"name": "car", "draw": 5}))
    rule = answer_one(client, ANA | {"questions": "rules"})["rule"]
    (query,) = parse_qs(urlsplit(ok(client.post("/api/browser", json={"name": "car", "rule": rule}))["url"]).query)[
        "arg"
    ]
    with closing(open_store(neo4j_uri, workspace_id=workspace.manifest.id, folder=tmp_path)) as store:
        drawn = store.database.read(query.replace("RETURN p", "RETURN r.text, coalesce(n.name, n.value)"))
    assert {(rule, "car"), (rule, "always")} <= set(map(tuple, drawn))
    assert {text for text, _ in drawn} == {rule}


def test_an_answer_survives_a_kill_and_the_token_is_never_printed(demo_command_line):
    token, asked = "a-token-for-this-test", []
    for stop in (signal.SIGKILL, signal.SIGINT):
        with ExitStack() as stack:
            process = demo_command_line.spawn("serve", "--port", 0, env=os.environ | {"LACQ_TOKEN": token})
            stack.callback(process.kill)
            address = process.stdout.readline().strip()
            client = stack.enter_context(connect(address))
            assert address.startswith("http://127.0.0.1:") and client.get("/api/workspace").status_code == 401
            assert "--port 0" in demo_command_line.error("serve", "--port", urlsplit(address).port)
            ok(client.post("/api/sign-in", json={"token": token}))
            ok(client.post("/api/classes", json={"name": "car", "draw": 5}))
            asked.append(answer_one(client)["ticket"])
            process.send_signal(stop)
            assert not re.search(f"{token}|Traceback", "".join(process.communicate()))
    assert process.returncode == 0
    assert len(demo_command_line.json("answers")["answers"]) == len(set(asked)) == 2


def test_schemathesis_finds_no_server_error(serve, demo_command_line):
    address = serve(demo_command_line.path)
    with connect(address) as client:
        ok(client.post("/api/classes", json={"name": "car", "draw": 5}))
        real = {"name": "car", "ticket": answer_one(client)["ticket"], "key": "s", "ids": ["img0-1"]}
        schema = schemathesis.openapi.from_dict(ok(client.get("/openapi.json")))
    statuses = set()
    for operation in (result.ok() for result in schema.get_all_operations()):

        @settings(max_examples=12)
        @given(
            st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)),
            st.booleans(),
        )
        def check(case, is_about_something_real):
            assume(len(str(case.query).encode()) < 16_000)  # the server hangs up on a longer request line
            for part in (case.query, case.body) if is_about_something_real else ():
                if isinstance(part, dict):
                    part.update({key: value for key, value in real.items() if key in part})
            statuses.add(case.call_and_validate(base_url=address, checks=[not_a_server_error], timeout=300).status_code)

        check()
    assert statuses >= {200, 400, 422}


def test_the_benchmark_times_each_answer_and_leaves_none_in_force(demo_workspace):
    times = time_answers(demo_workspace, "car", answers=3, pause=0)
    assert times.answers == 3 and 0 < times.median <= times.p95
    assert [answer.withdrawn for answer in demo_workspace.store.answers()] == [True] * 3
