"""What a user installs is whole, and works without the checkout."""

import os
import subprocess
import sys
import zipfile
from importlib.metadata import Distribution
from pathlib import Path
from subprocess import PIPE

import httpx
import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
PACKAGES = [marker.parent for marker in ROOT.glob("*/__init__.py")]


def files_in(root):
    found = (path for package in PACKAGES for path in (root / package.name).rglob("*"))
    return {path.relative_to(root) for path in found if path.is_file() and "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture
def start(installed, tmp_path):
    """Starts the wheel's command. Without `site`, Python finds the libraries but not the editable install."""
    (script,) = Distribution.at(next(installed.glob("*.dist-info"))).entry_points.select(name="lacq")
    code = f"from {script.module} import {script.attr} as main; main(prog_name='lacq')"
    path = os.pathsep.join([str(installed), *(entry for entry in sys.path if entry.endswith("site-packages"))])

    def start(*arguments, **variables):
        environment = os.environ | variables | {"PYTHONPATH": path}
        command = [sys.executable, "-S", "-c", code, *arguments]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=PIPE, text=True)

    return start


def output_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return output


def test_the_wheel_holds_every_file_of_the_packages(installed):
    assert Path("cli/web/static/index.html") in files_in(installed)
    assert files_in(installed) == files_in(ROOT)


def test_the_demo_the_report_and_the_page_work_from_the_wheel(start, installed):
    assert "kite: " in output_of(start("demo", "--keep", "demo"))
    assert "<html" in output_of(start("--workspace", "demo/workspace", "report", "-o", "-"))
    with start("--workspace", "demo/workspace", "serve", "--port", "0") as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().strip(), timeout=120, trust_env=False) as client:
                assert client.get("/").content == (installed / "cli/web/static/index.html").read_bytes()
                assert client.get("/static/main.js").is_success
                assert client.get("/api/workspace").json()["classes"][0]["name"] == "kite"
        finally:
            server.terminate()


def test_the_shell_completes_commands(start):
    assert "learn-class" in output_of(start(_LACQ_COMPLETE="bash_complete", COMP_WORDS="lacq learn-c", COMP_CWORD="1"))
