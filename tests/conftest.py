import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.neo4j_fixtures"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real datasets, which is not part of the project."""
    folder = Path(os.environ.get("LACQ_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no real data at {folder}; LACQ_TEST_DATA can point to it")
    return folder


@pytest.fixture(autouse=True)
def no_settings_from_the_environment(monkeypatch):
    for name in ("LACQ_WORKSPACE", "LACQ_BROKER"):
        monkeypatch.delenv(name, raising=False)
