"""Workspaces with data in them, and a way to run the command line."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

import lacq
from lacq.workspace.demo_data import write_demo_data
from lacq_cli.main import main

LACQ = str(Path(sys.executable).with_name("lacq"))


@dataclass
class CommandLine:
    """Runs `lacq` on one workspace."""

    path: Path

    def __call__(self, *arguments, keys="", status=0):
        result = CliRunner().invoke(main, self._arguments(arguments), input=keys, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, keys=""):
        return json.loads(self(*arguments, "--json", keys=keys).stdout)

    def error(self, *arguments, keys=""):
        """The one line with which the command fails."""
        *_, last = self(*arguments, keys=keys, status=1).stderr.splitlines()
        assert last.startswith("Error: ")
        return last

    def spawn(self, *arguments, **options):
        """Start it as a process of its own."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([LACQ, *self._arguments(arguments)], text=True, **pipes | options)

    def _arguments(self, arguments):
        return ["--workspace", str(self.path), *map(str, arguments)]


@pytest.fixture
def command_line(tmp_path):
    """On a workspace that does not exist yet."""
    return CommandLine(tmp_path / "workspace")


@pytest.fixture(scope="session")
def demo_files(tmp_path_factory):
    return write_demo_data(tmp_path_factory.mktemp("demo"), images=150)


@pytest.fixture(scope="session")
def demo_template(demo_files, tmp_path_factory):
    with lacq.Workspace(tmp_path_factory.mktemp("template")) as workspace:
        lacq.ingest(workspace, demo_files.scenes, features=demo_files.features, known=str(demo_files.known))
    return workspace.path


@pytest.fixture
def demo_command_line(demo_template, command_line):
    """On a simulation with the generated dataset."""
    shutil.copytree(demo_template, command_line.path)
    return command_line


@pytest.fixture
def demo_workspace(demo_command_line):
    with lacq.Workspace(demo_command_line.path) as workspace:
        yield workspace
