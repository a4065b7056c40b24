"""The local server and Neo4j Browser, as a user meets them."""

import json
import shutil
import stat
from urllib.parse import urlsplit

import psutil
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

from kgstore.errors import InputError, StoreError
from kgstore.rules.rule import Rule
from kgstore.stores import EMBEDDED, LOCAL
from lacq.api.add_rules import add_rule
from lacq.api.answers import undo
from lacq.api.browse import browse_link
from lacq.api.export import label_table
from lacq.api.learn import learn_class, learn_relation
from lacq.workspace.moving import init, local_server
from lacq.workspace.workspace import Workspace
from lacq_cli.main import main
from tests.kgstore.samples import STREET, WHEELED, answer, contents

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
AWKWARD = "R&D #1 + 'é' %41 \\u0027"


@pytest.fixture
def workspace(tmp_path):
    """Its last answer is newer than its labels."""
    with Workspace(tmp_path / "workspace") as workspace:
        workspace.store.load(STREET, known=["wheel"])
        learn_class(workspace, "car", examples=["c1"], budget=0)
        learn_relation(workspace, "near", examples=[("w2", "w3")], budget=0)
        add_rule(workspace, str(WHEELED.rule), "usually")
        add_rule(workspace, "car(X) <- of(Y,X)", "never")
        undo(workspace)
        workspace.store.add_answer(answer(kind="object", subject=("c2",), value="yes", low=1.0, high=1.0))
        yield workspace
    local_server(workspace).stop()


def lacq(workspace, *arguments):
    workspace.close()
    result = CliRunner().invoke(main, ["--workspace", str(workspace.path), *arguments, "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def drawn(url, password, screenshot):
    """The label and caption of each node that Browser draws."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(120_000)
        page.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.abort())
        page.goto(url)
        page.get_by_test_id("password").fill(password)
        page.get_by_test_id("connect").click()
        expect(page.get_by_test_id("password")).to_have_count(0, timeout=120_000)
        page.get_by_test_id("editor-Run").first.click()
        page.locator("g.node").first.wait_for()
        nodes = page.locator("g.node").evaluate_all(
            "nodes => nodes.map(node => [node.__data__.labels[0], node.__data__.propertyMap, node.textContent])"
        )
        page.screenshot(path=screenshot)
    return sorted((label, values.get("name") or values["title"]) for label, values, caption in nodes if caption)


def car_nodes(workspace):
    """The fit may keep more rules than the one that was answered."""
    bodies = [str(record.rule).partition(" <- ")[2] for record in workspace.store.rules() if record.rule.head == "car"]
    assert "of(Y,X), wheel(Y)" in bodies
    return [
        *(("Answer", "usually"), ("Answer", "yes"), ("Class", "car"), ("Class", "wheel")),
        *(("Object", "car"), ("Object", "car"), *(("Rule", body) for body in sorted(bodies))),
    ]


def test_browser_draws_the_rule_from_a_server(workspace, neo4j_uri, neo4j_server, tmp_path):
    init(workspace, neo4j_uri)
    nodes = drawn(lacq(workspace, "browse", "car")["url"], neo4j_server.password(), tmp_path / "car.png")
    assert nodes == car_nodes(workspace)
    add_rule(workspace, str(Rule(AWKWARD, WHEELED.rule.body)), "never")
    nodes = drawn(browse_link(workspace, AWKWARD).url, neo4j_server.password(), tmp_path / "awkward.png")
    assert nodes == [("Answer", "never"), ("Class", AWKWARD), ("Class", "wheel"), ("Rule", "of(Y,X), wheel(Y)")]
    everything = workspace.store.database.read(browse_link(workspace).query)
    assert {row[0]["name"] for row in everything} == {"car", "near", AWKWARD}
    ((*_, pairs),) = workspace.store.database.read(browse_link(workspace, "near").query)
    labelled = {(row["subject_id"], row["object_id"]) for row in label_table(workspace, "near").to_pylist()}
    assert {tuple(node["id"] for node in path.nodes) for path in pairs} == labelled >= {("w2", "w3")}


def test_an_unknown_class_gets_a_hint(workspace):
    with pytest.raises(InputError, match="did you mean 'car'"):
        browse_link(workspace, "cars")


def test_starting_without_java_says_what_to_install(workspace, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(StoreError, match=r"needs Java .* apt install"):
        init(workspace, LOCAL)
    assert workspace.manifest.store == EMBEDDED


def test_the_life_of_a_local_server(workspace, tmp_path):
    """One test, because each start of Java takes a while."""
    link = lacq(workspace, "browse", "car")
    before, server = contents(workspace.store), local_server(workspace)
    password = lacq(workspace, "neo4j", "status", "--show-password")["password"]
    assert drawn(link["url"], password, tmp_path / "car.png") == car_nodes(workspace)
    assert Workspace(workspace.path).manifest.store == EMBEDDED

    started = lacq(workspace, "neo4j", "start")
    process = psutil.Process(started["pid"])
    assert password not in json.dumps([started, link, process.cmdline()])
    assert stat.S_IMODE(server.password_file.stat().st_mode) == 0o600
    listening = [each.laddr.ip for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
    assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}

    with Workspace(workspace.path) as moved:
        assert (moved.manifest.store, contents(moved.store)) == (LOCAL, before)
        assert moved.store.database.read("MATCH (w:Workspace) RETURN count(*)") == [[1]]  # the sample has gone
        acknowledged = moved.store.add_answer(answer())
        process.kill()
        process.wait()
        with pytest.raises(StoreError, match="cannot reach Neo4j"):
            moved.store.add_answer(answer())
        assert lacq(workspace, "neo4j", "start")["bolt"] == started["bolt"]
        assert moved.store.answers()[-1] == acknowledged

    assert lacq(workspace, "neo4j", "stop")["running"] is False
    with pytest.raises(StoreError, match="`lacq neo4j start` starts it"):
        Workspace(workspace.path).store.version()
