from contextlib import closing

import pytest

from lacq.service.annotation import Classroom
from lacq.service.starting import start


@pytest.fixture
def room(demo_workspace):
    """On the generated simulation, with `car` started from five examples."""
    with closing(Classroom(demo_workspace)) as room:
        start(room, "car", [], draw=5)
        yield room
