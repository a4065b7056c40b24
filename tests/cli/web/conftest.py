import json
import re
import shutil
from contextlib import ExitStack, contextmanager
from threading import Thread

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

import lacq
from lacq.service.annotation import AnnotationService
from lacq_cli.web.app import create_app
from lacq_cli.web.guards import Access
from lacq_cli.web.server import listen, server_for

FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-sync"),
    *("--disable-component-update", "--no-proxy-server", "--host-resolver-rules=MAP lab.test 127.0.0.1"),
)
ELSEWHERE = re.compile(r"^(?!https?://(127\.0\.0\.1|lab\.test):)")
WINDOW = {"viewport": {"width": 1280, "height": 1100}, "ignore_https_errors": True}
PATIENCE = 60_000  # ms


@pytest.fixture
def client_of():
    """Makes a client of a service that has no socket."""
    with ExitStack() as stack:

        def connect(workspace, access=None):
            app = create_app(AnnotationService(workspace), access or Access())
            return stack.enter_context(TestClient(app, base_url="http://localhost:8000"))

        yield connect


@pytest.fixture
def client(client_of, demo_workspace):
    return client_of(demo_workspace)


@pytest.fixture
def serve():
    """Serves a workspace on a free loopback port, from a thread, and gives the address."""

    @contextmanager
    def running(path, access):
        server = server_for(AnnotationService(lacq.Workspace(path)), access)
        listener, address = listen("127.0.0.1", 0)
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()

    with ExitStack() as stack:
        yield lambda path, access=None: stack.enter_context(running(path, access or Access()))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=FLAGS) as launched:
        yield launched


@pytest.fixture
def visit(browser, serve):
    """Opens an address in a browser of its own, or in a new tab `beside` a page, with a name entered already.

    A script's error, a dialog, or a request to anywhere else fails the test. It comes after `serve`, and so its
    pages close before their service does.
    """
    problems = []

    def open_page(address, place="", by="ana", beside=None):
        context = beside.context if beside else stack.enter_context(browser.new_context(**WINDOW))
        if not beside:
            context.route(ELSEWHERE, lambda route: (problems.append(route), route.abort()))
            context.add_init_script(f"localStorage['lacq.person'] ??= {json.dumps(by)}" if by else "")
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
        page.on("console", lambda message: "Content Security" in message.text and problems.append(message))
        page.goto(f"{address}#/{place}")
        page.wait_for_function("() => !document.querySelector('[aria-busy=true]') || document.querySelector('dialog')")
        return page

    with ExitStack() as stack:
        yield open_page
    assert not problems


@pytest.fixture
def site(pictured_command_line, serve):
    """The address of a simulation with pictures, in which `car` has five examples."""
    return serve(pictured_command_line.path)


@pytest.fixture
def answers(command_line):
    """Reads the answers in force from the store, as (by, subject, value)."""

    def read():
        with lacq.Workspace(command_line.path) as workspace:
            return [(each.by, ":".join(each.subject), each.value) for each in lacq.list_answers(workspace)]

    return read
