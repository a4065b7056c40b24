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
PACKAGES = [ROOT / name for name in ("cli/lacq_cli", "workers/lacq_workers", "lacq", "rulelearn", "kgstore")]


def files_in(packages):
    found = (path.relative_to(each.parent) for each in packages for path in each.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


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
    found = files_in(each for each in installed.iterdir() if each.suffix != ".dist-info")
    assert Path("lacq_cli/web/static/index.html") in found
    assert found == files_in(PACKAGES)


def test_a_users_own_cli_and_workers_modules_do_not_stop_the_command(start, tmp_path):
    for name in ("cli.py", "workers.py"):
        (tmp_path / name).write_text("raise SystemExit(3)")  # the working folder is first on the path
    assert "learn-class" in output_of(start("--help"))


def test_the_demo_the_report_and_the_page_work_from_the_wheel(start, installed):
    assert "kite: " in output_of(start("demo", "--keep", "demo"))
    assert "<html" in output_of(start("--workspace", "demo/workspace", "report", "-o", "-"))
    with start("--workspace", "demo/workspace", "serve", "--port", "0") as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().strip(), timeout=120, trust_env=False) as client:
                assert client.get("/").content == (installed / "lacq_cli/web/static/index.html").read_bytes()
                assert client.get("/static/main.js").is_success
                assert client.get("/api/workspace").json()["classes"][0]["name"] == "kite"
        finally:
            server.terminate()


def test_the_shell_completes_commands(start):
    assert "learn-class" in output_of(start(_LACQ_COMPLETE="bash_complete", COMP_WORDS="lacq learn-c", COMP_CWORD="1"))
