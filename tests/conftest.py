import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.neo4j_fixtures", "tests.workspace_fixtures", "tests.picture_fixtures"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI only a test that needs a GPU may skip."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of real datasets, which is not part of the project."""
    folder = Path(os.environ.get("LACQ_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; LACQ_TEST_DATA can point to it")
    return folder


@pytest.fixture(autouse=True)
def no_settings_from_the_environment(monkeypatch):
    for name in ("LACQ_WORKSPACE", "LACQ_BROKER", "LACQ_TOKEN", "NEO4J_URI"):
        monkeypatch.delenv(name, raising=False)
