"""In Chromium: on Neo4j with workers, behind a TLS proxy, and beside Neo4j Browser."""

import asyncio
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import httpx
import pytest
from filelock import FileLock
from playwright.sync_api import expect

import lacq
from lacq_cli.web.guards import Access
from tests.cli.web.pages import answer_grid, ask_about, button, csv_rows, download, go, press, settle, shown, stat
from tests.workers.rig import Redis, Worker, kill

TOKEN = "a-token-for-this-test"


@pytest.fixture
def tls_proxy(tmp_path):
    """Puts a proxy for `lab.test`, which the browser finds on loopback, before a service, and gives its address."""
    files, loop = (tmp_path / "certificate.pem", tmp_path / "key.pem"), asyncio.new_event_loop()
    options = [
        *("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        "-nodes",
        "-subj",
        "/CN=lab.test",
    ]
    subprocess.run(["openssl", *options, "-out", files[0], "-keyout", files[1]], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*files)

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data.replace(b" HTTP/1.1\r\n", b" HTTP/1.1\r\nX-Forwarded-Proto: https\r\n", 1))
        writer.close()

    def before(address):
        async def relay(reader, writer):
            back, onward = await asyncio.open_connection("127.0.0.1", urlsplit(address).port)
            await asyncio.gather(pipe(reader, onward), pipe(back, writer))

        starting = asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
        server = asyncio.run_coroutine_threadsafe(starting, loop).result()
        stack.callback(loop.call_soon_threadsafe, server.close)
        return f"https://lab.test:{server.sockets[0].getsockname()[1]}/"

    with ThreadPoolExecutor(1) as thread, ExitStack() as stack:
        thread.submit(loop.run_forever)
        stack.callback(loop.call_soon_threadsafe, loop.stop)
        yield before


def teach_review_and_export(page, cars):
    ask_about(page, "rules")
    press(page, "2")
    ask_about(page, "objects")
    asked = answer_grid(page, cars)
    answer_grid(page, cars)
    press(page, "u")
    expect(stat(page, "answers")).to_have_text("5")
    go(page, "Review")
    corrected, restored = shown(page)[:2]
    for place in (0, 1, 1):
        page.locator(".cell").nth(place).click()
    expect(page.locator(".tray")).to_contain_text("3 answers saved")
    press(page, "u")
    go(page, "Export")
    exported = {row["object_id"] for row in csv_rows(download(page))}
    assert exported & {*asked, corrected, restored} == cars & set(asked)


def test_the_loop_review_and_export_on_neo4j_with_a_broker(
    visit, command_line, neo4j_uri, demo_files, demo_photos, cars
):
    with lacq.Workspace(command_line.path) as workspace:
        workspace.configure(store=neo4j_uri)
        options = {"features": demo_files.features, "known": str(demo_files.known), "images": demo_photos}
        lacq.ingest(workspace, demo_files.scenes, **options)
    with ExitStack() as stack:
        redis = Redis(command_line.path.parent)
        stack.callback(redis.stop)
        worker = Worker(command_line.path.parent, redis.url(), "--workspace", command_line.path, "worker")
        stack.callback(kill, worker.process)
        service = command_line.spawn("--broker", redis.url(), "serve", "--port", 0)
        stack.callback(kill, service)
        assert worker.name
        page = visit(service.stdout.readline().strip())
        page.get_by_label("Name of the class").fill("car")
        button(page, "Draw 5 for me").click()
        teach_review_and_export(page, cars)
        assert command_line.json("--broker", redis.url(), "jobs")["jobs"]


def test_through_a_tls_proxy_all_works_but_browser_which_says_why(tls_proxy, visit, serve, pictured_command_line, cars):
    address = serve(pictured_command_line.path, Access(TOKEN, frozenset({"lab.test"})))
    page = visit(tls_proxy(address), "class/car/questions")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    teach_review_and_export(page, cars)
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    go(page, "Rules")
    button(page, "Neo4j Browser").first.click()
    expect(page.locator("#toast")).to_contain_text("Neo4j listens only on the machine that runs lacq serve")


def test_browsers_link_shows_progress_locks_nobody_out_and_outlives_a_stop(visit, site, command_line, neo4j_server):
    def opened():
        page.evaluate("() => { window.opened = null; window.open = url => (window.opened = url); }")
        button(page, "Open Browser").click()
        return page.wait_for_function("() => window.opened").json_value()

    def restart():
        """The run's one server stands in for the workspace's own, which would take far longer to start."""
        home.symlink_to(neo4j_server.home)

    home = command_line.path / "neo4j"
    restart()
    page = visit(site, "class/car/rules")
    page.evaluate("() => { window.open = () => null; }")
    with FileLock(neo4j_server.home / "lock"):  # as while it starts
        button(page, "Neo4j Browser").first.click()
        expect(page.locator(".browsing")).to_contain_text("Preparing Neo4j Browser")
        assert shown(visit(site, "class/car/review", by="ben"))
        assert command_line.json("answers")["answers"] == []
    assert httpx.get(opened(), trust_env=False).is_success

    home.unlink()  # so that this workspace's Neo4j is not running, as after `lacq neo4j stop`
    page.route("**/api/browser", lambda route: (route.request.post_data and restart(), route.continue_()))
    button(page, "Open Browser").click()
    settle(page)
    assert home.exists(), "the page kept a dead link"
    assert httpx.get(opened(), trust_env=False).is_success
