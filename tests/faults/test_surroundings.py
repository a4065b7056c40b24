"""A full disk, a read-only folder, a server that restarts, and commands that run at once."""

import os
import re
import shutil
import signal
import subprocess

import pytest

import lacq
from kgstore.errors import StoreError
from kgstore.server.local import LocalServer
from kgstore.stores.embedded_files import SPARE_BYTES
from tests.faults.rig import AWKWARD, Process, contents, holdings, teaching
from tests.workspace_fixtures import CommandLine


@pytest.fixture
def disk(tmp_path):
    """A folder, and a way to leave a command little room in it: a real small disk where one may be mounted."""
    folder, mount = tmp_path / "disk", shutil.which("mount")
    folder.mkdir()
    words = [mount, "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
    if not mount or subprocess.run(words, capture_output=True).returncode:
        yield folder, lambda job, path, room: job.start(path, file_limit=room + 1).wait()
        return

    def run_in_little_room(job, path, room):
        with (folder / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(folder).free - room)
        process = job.start(path).wait()
        (folder / "ballast").unlink()
        return process

    yield folder, run_in_little_room
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_one_line_and_loses_nothing(rehearsed, job_name, disk):
    (folder, run), job, failures = disk, rehearsed(job_name, "embedded"), 0
    for room in (0, SPARE_BYTES + (64 << 10)):
        path = job.prepare(folder / "job", "embedded")
        process = run(job, path, room)
        if process.status:
            failures += 1
            assert re.search("No space left|File too large", process.error())
            assert not list(folder.rglob("*.partial"))
        else:
            assert job.look(path) == job.after
        job.check(path, process)
        shutil.rmtree(folder / "job")
    assert failures


def test_the_disk_may_fill_while_the_store_is_open(taught, monkeypatch):
    with lacq.Workspace(taught.path) as workspace:
        workspace.store.withdraw(1)
        monkeypatch.setattr("kgstore.stores.embedded_files.SPARE_BYTES", shutil.disk_usage(taught.path).total)
        with pytest.raises(StoreError, match="MB free to write"):
            workspace.store.withdraw(2)
    assert (taught.path / "graph" / "graph.lbug.wal").stat().st_size
    assert [answer.withdrawn for answer in teaching(taught.path)[0]] == [True, False, False, False]


@pytest.mark.parametrize("name", ["later ingest", "answering"])
def test_a_read_only_workspace_is_one_line_and_stays_as_it_was(rehearsed, name, store_location, tmp_path):
    job = rehearsed(name, store_location)
    path = job.prepare(tmp_path, store_location)
    before = contents(path)
    subprocess.run(["chmod", "-R", "a-w", path], check=True)
    process = job.start(path, unprivileged=True).wait()
    subprocess.run(["chmod", "-R", "u+w", path], check=True)
    assert str(path) in process.error()
    assert "Permission denied" in process.error()
    assert contents(path) == before
    job.check(path, process)


def test_neo4j_dying_in_the_middle_of_two_jobs_loses_nothing(rehearsed, tmp_path, monkeypatch):
    server = LocalServer(tmp_path / AWKWARD / "server")
    try:
        running = server.start()
        monkeypatch.setenv("NEO4J_PASSWORD", server.password())
        jobs = [rehearsed(name, running.bolt) for name in ("later ingest", "answering")]
        paths = [job.prepare(tmp_path / str(number), running.bolt) for number, job in enumerate(jobs)]
        processes = [
            job.start(path).until(len(job.gaps) // 2).send(signal.SIGSTOP)
            for job, path in zip(jobs, paths, strict=True)
        ]
        with lacq.Workspace(jobs[1].prepare(tmp_path / "open", running.bolt)) as stays_open:
            specs = stays_open.store.class_specs()
            os.kill(running.pid, signal.SIGKILL)
            server.stop()
            for process in processes:
                assert f"Neo4j at {running.bolt}" in process.send(signal.SIGCONT).wait().error()
            assert server.start().bolt == running.bolt
            assert stays_open.store.class_specs() == specs
        for job, path, process in zip(jobs, paths, processes, strict=True):
            job.check(path, process)
    finally:
        server.stop()


@pytest.mark.parametrize("name", ["first ingest", "later ingest", "training", "file export"])
def test_one_command_twice_at_once_does_its_job_once(rehearsed, name, store_location, tmp_path):
    job = rehearsed(name, store_location)
    path = job.prepare(tmp_path, store_location)
    processes = [process.wait() for process in [job.start(path), job.start(path)]]
    refusals = [process.error() for process in processes if process.status]
    assert len(refusals) < 2
    assert all("is in use by" in line or "another ingest" in line for line in refusals)
    assert job.look(path) == job.after


def test_two_people_answer_at_once_on_neo4j(rehearsed, neo4j_uri, tmp_path):
    path = rehearsed("answering", neo4j_uri).prepare(tmp_path, neo4j_uri)
    for process in [Process(path, "learn-class", "car", "--budget", 2, "--by", who, keys="24") for who in "ab"]:
        assert process.wait().status == 0, process.stderr
    answers, outcome = teaching(path)
    assert sorted(answer.by for answer in answers) == list("aabb")
    shutil.rmtree(path / "results")
    CommandLine(path)("export")
    assert teaching(path) == (answers, outcome)


def test_a_workspace_of_a_newer_format_is_not_touched(templates, taught):
    manifest = taught.path / "workspace.json"
    manifest.write_text('{"format": 99, "id": ["a shape that this release does not know"]}')
    before = contents(taught.path)
    for words in (templates.ingests[1], ["learn-class", "car"], ["export"], ["undo"], ["init"], ["neo4j", "start"]):
        assert "has format 99" in taught.error(*words)
    assert contents(taught.path) == before


def test_an_ingest_that_died_after_its_commit_is_finished_by_the_next_command(rehearsed, tmp_path, monkeypatch):
    job = rehearsed("later ingest", "embedded")
    path = job.prepare(tmp_path, "embedded")
    with monkeypatch.context() as patch:
        patch.setattr("lacq.workspace.ingest._clear_stage", lambda workspace: None)
        CommandLine(path)(*job.arguments)
    assert not (path / "synonyms.json").exists()
    assert holdings(path) == job.after[0]
