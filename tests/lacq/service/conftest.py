from contextlib import closing

import pytest

from lacq.service.annotation import AnnotationService
from lacq.service.classes import start


@pytest.fixture
def service(demo_workspace):
    """On the generated simulation, with `car` started from five examples."""
    with closing(AnnotationService(demo_workspace)) as service:
        start(service, "car", [], draw=5)
        yield service
