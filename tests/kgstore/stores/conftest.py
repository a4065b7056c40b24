import uuid
from contextlib import ExitStack, closing

import pytest

from kgstore.stores import open_store


@pytest.fixture
def connect(tmp_path):
    """Opens a store, by default for a new workspace, and closes it after the test."""
    with ExitStack() as opened:

        def connect(location, workspace_id=None):
            workspace_id = workspace_id or uuid.uuid4().hex
            store = open_store(location, workspace_id=workspace_id, folder=tmp_path / workspace_id)
            return opened.enter_context(closing(store))

        yield connect


@pytest.fixture
def store(connect, store_location):
    return connect(store_location)
