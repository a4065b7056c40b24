"""Commands as processes that can be stopped at a chosen step, and the jobs that they are stopped in."""

import multiprocessing
import os
import shutil
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import lacq
from lacq.workspace.features import features_version
from lacq.workspace.synonyms import load_synonyms
from tests.closeness import Close
from tests.kgstore.strategies import rows_of
from tests.workspace_fixtures import CommandLine

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.faults.child"])
KEYS = "2413"
AWKWARD = 'Zoë\'s "猫" work space; $HOME'  # every workspace here lies in a folder of this name


def _run(*arguments, **limits):
    from tests.faults import child

    child.run(*arguments, **limits)


class Process:
    """A command that has started. `steps` holds the time of each change that it has begun."""

    def __init__(self, workspace, *arguments, keys="", **limits):
        self._stderr, theirs = _FORKS.Pipe(duplex=False)
        words = ["--workspace", str(workspace), *map(str, arguments)]
        self._process = _FORKS.Process(target=_run, args=(words, keys, theirs, dict(os.environ)), kwargs=limits)
        self._process.start()
        theirs.close()
        self.steps, self._heard = [], b""

    def until(self, step):
        while len(self.steps) <= step and (chunk := os.read(self._stderr.fileno(), 1 << 16)):
            self.steps += [time.monotonic()] * chunk.count(0)
            self._heard += chunk.replace(b"\0", b"")
        return self

    def send(self, signal):
        if self._process.is_alive():
            os.kill(self._process.pid, signal)
        return self

    def wait(self):
        self.until(float("inf"))._process.join()
        self._stderr.close()
        self.status, self.stderr = self._process.exitcode, self._heard.decode()
        return self

    def error(self):
        """The one line with which it failed."""
        assert self.status == 1, self.stderr
        assert "Traceback" not in self.stderr, self.stderr
        last = self.stderr.splitlines()[-1]
        assert last.startswith(("Error: ", "Aborted!")), self.stderr
        return last


def holdings(path):
    """What ingests have put into a workspace."""
    with lacq.Workspace(path) as workspace:
        store = workspace.store
        files = features_version(workspace), load_synonyms(workspace), workspace.manifest.images
        return rows_of(store.scenes()), store.counts(), store.known(), files


def teaching(path):
    """The answers, without their times, and what is published for the class."""
    with lacq.Workspace(path) as workspace:
        answers = [replace(answer, at="", seconds=None) for answer in workspace.store.answers()]
        outcome = workspace.store.publication("car")
    parts = outcome and [*outcome.rules, *outcome.labels.to_pylist(), *outcome.resembles]
    return answers, outcome and Close("\n".join(map(repr, parts)))


def contents(path):
    """A file's bytes, or those of each file in a folder."""
    if path.is_file():
        return path.read_bytes()
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}


@dataclass
class Job:
    """A command, the workspace that it starts from, and what may be seen of it after an interruption."""

    template: Path | None
    arguments: tuple
    look: object
    keys: str = ""
    before: object = None
    after: object = None
    gaps: list = field(default_factory=list)  # seconds from each step to the next

    def prepare(self, folder, store):
        path = folder / AWKWARD / "workspace"
        if self.template:
            shutil.copytree(self.template, path)
        if store != "embedded":
            with lacq.Workspace(path) as workspace:
                lacq.init(workspace, store)
        return path

    def start(self, path, **limits):
        return Process(path, *self.words(path), keys=self.keys, **limits)

    def words(self, path):
        return self.arguments

    def rehearse(self, folder, store):
        self.before = self.look(self.prepare(folder / "before", store))
        path = self.prepare(folder / "after", store)
        process = self.start(path).wait()
        assert process.status == 0, process.stderr
        ends = [*process.steps[1:], time.monotonic()]
        self.gaps = [end - start for start, end in zip(process.steps, ends, strict=True)]
        self.after = self.look(path)
        assert self.after != self.before
        return self

    def check(self, path, process):
        """Nothing is half done, and running it again finishes it."""
        assert self.look(path) in (self.before, self.after)
        CommandLine(path)(*self.words(path))
        assert self.look(path) == self.after


class Answering(Job):
    def check(self, path, process):
        answers, outcome = self.look(path)
        acknowledged = process.stderr.count("[q] quit") - 1  # showing a question acknowledges the one before it
        assert len(answers) >= acknowledged
        assert answers == self.after[0][: len(answers)]
        assert outcome in (self.before[1], self.after[1])
        left = self.keys[len(answers) :]
        CommandLine(path)("learn-class", "car", "--budget", len(left), keys=left)
        assert self.look(path) == self.after


class Exporting(Job):
    """It replaces an earlier export, which lies beside the workspace."""

    def prepare(self, folder, store):
        path = super().prepare(folder, store)
        CommandLine(path)(*self.words(path), "--min-probability", 0.9)
        return path

    def words(self, path):
        return (*self.arguments, "-o", path.parent / "out")

    def check(self, path, process):
        if "yolo" in self.arguments and not (path.parent / "out").exists():  # between the two renames of a folder
            CommandLine(path)(*self.words(path))
        super().check(path, process)


def exported(path):
    return contents(path.parent / "out")
