from contextlib import ExitStack, contextmanager
from threading import Thread

import pytest
from fastapi.testclient import TestClient

import lacq
from lacq.service.annotation import AnnotationService
from lacq_cli.web.app import create_app
from lacq_cli.web.guards import Access
from lacq_cli.web.server import listen, server_for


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
