"""Processes, workers and Redis go away, and nothing is lost."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

import lacq
from lacq.training.scope import Scope
from lacq_workers import dispatch
from lacq_workers.broker import PRESENCE_SECONDS, STORE_QUEUE
from lacq_workers.dispatch import Dispatcher
from lacq_workers.executor import CeleryExecutor
from lacq_workers.jobs import list_jobs
from lacq_workers.specs import BenchmarkSpec, RulesSpec
from tests.workers.rig import PASSWORD, free_port, until


@pytest.fixture
def held(farm):
    """A class being learned from Python, whose job is held on a worker, and a function that lets it finish."""
    (farm.traps / "hold").touch()
    with lacq.Workspace(farm.here.path) as workspace, ThreadPoolExecutor(1) as thread:
        before, answers = len(list_jobs(workspace)), len(workspace.store.answers())
        options = {"oracle": "synthetic", "budget": 1, "executor": CeleryExecutor(farm.redis.url())}
        learning = thread.submit(lacq.learn_class, workspace, "bird", **options)

        def finish():
            (farm.traps / "hold").unlink(missing_ok=True)
            assert learning.result()[0].rules
            assert len(workspace.store.answers()) == answers + 1
            rules, training = list_jobs(workspace)[before:]
            assert (rules.state, training.state) == ("done", "done")
            return rules

        try:
            yield *farm.running(), finish
        finally:
            (farm.traps / "hold").unlink(missing_ok=True)


def test_a_killed_process_loses_nothing(farm, held):
    job, finish = held
    os.kill(job.pid, signal.SIGKILL)
    assert finish().attempts == 2


@pytest.mark.parametrize("persist", [True, False])
def test_redis_may_restart_in_mid_job(farm, held, persist):
    job, finish = held
    farm.redis.stop(persist=persist)
    farm.redis.start()
    until(lambda: len(farm.redis.broker().workers()) == 2)
    time.sleep(dispatch.LOST_SECONDS + 1)
    assert farm.redis.broker().task_meta(job.id)["result"]["pid"] == job.pid
    assert finish().attempts == farm.attempts_started(job.id) == 1


def test_a_job_that_ends_while_redis_is_away_is_not_run_again(farm, held):
    job, finish = held
    farm.redis.stop()
    (farm.traps / "hold").unlink()
    until(lambda: any(f"Job {job.id}: done" in worker.log for worker in farm.workers))
    farm.redis.start()
    assert finish().attempts == farm.attempts_started(job.id) == 1


def test_a_stopping_worker_keeps_its_job(farm, held):
    job, finish = held
    (holder,) = [worker for worker in farm.alive if worker.name == job.worker]
    holder.process.terminate()
    time.sleep(PRESENCE_SECONDS + dispatch.LOST_SECONDS + 1)
    assert finish().attempts == farm.attempts_started(job.id) == 1
    assert holder.process.wait() == 0


def test_a_task_that_always_kills_itself_runs_three_times(farm):
    (farm.traps / "die").touch()
    arguments = farm.learning("clock")
    assert "its process died (attempt 3 of 3)" in farm.error(*arguments)
    job = farm.json("jobs")["jobs"][-1]
    assert (job["state"], job["attempts"]) == ("failed", 3)
    assert farm.attempts_started(job["id"]) == 3
    assert "failed" in farm.error("jobs", "wait", job["id"])
    (farm.traps / "die").unlink()
    assert farm.json(*arguments)["classes"][0]["rules"]


def test_a_killed_workers_job_goes_to_another(farm, held):
    job, finish = held
    (holder,) = [worker for worker in farm.workers if job.worker in worker.log]
    holder.process.kill()
    holder.process.wait()
    until(lambda: farm.running()[0].worker != job.worker, seconds=60)
    assert finish().attempts == 2


def test_jobs_are_cancelled_and_queued_ones_outlive_redis(farm):
    (farm.traps / "hold").touch()
    running = farm.json(*farm.learning("chair", "bench"), "--detach")["jobs"]
    farm.running(2)
    (queued,) = farm.json(*farm.learning("chair"), "--detach")["jobs"]
    with farm.redis.broker().redis() as client:
        client.flushdb()
    assert [job["state"] for job in farm.json("jobs", "cancel", *running)["jobs"]] == ["cancelled"] * 2
    until(lambda: [job.id for job in farm.running()] == [queued])
    (farm.traps / "hold").unlink()
    assert [job["state"] for job in farm.json("jobs", "wait", queued)["jobs"]] == ["done"]
    assert farm.json("jobs", "cancel", queued)["jobs"][0]["state"] == "done"
    assert "cancelled" in farm.error("jobs", "wait", *running)
    assert queued in farm("jobs").stdout
    assert "there is no job" in farm.error("jobs", "cancel", "../workspace")


def test_a_job_that_redis_sets_back_is_run_again(farm, monkeypatch):
    monkeypatch.setattr("lacq_workers.executor.collect_in_background", lambda *_: None)
    (farm.traps / "hold").touch()
    (job_id,) = farm.json(*farm.learning("horse"), "--detach")["jobs"]
    farm.running()
    broker = farm.redis.broker()
    with broker.redis() as client:
        key = broker.app.backend.get_key_for_task(job_id)
        earlier = client.get(key)
        (farm.traps / "hold").unlink()
        until(lambda: broker.task_meta(job_id)["status"] == "SUCCESS")
        client.set(key, earlier)  # as a restart from an older dump would
    assert [(job["state"], job["attempts"]) for job in farm.json("jobs", "wait")["jobs"]] == [("done", 2)]


def test_no_worker_is_said_and_nothing_is_queued(redis, demo_command_line):
    for more in ([], ["--detach"]):
        error = demo_command_line.error("--broker", redis.url(6), "learn-class", "car", *more)
        assert f"no worker is running on redis://127.0.0.1:{redis.port}/6" in error
    with redis.broker(6).redis() as client:
        assert client.keys() == []
    with lacq.Workspace(demo_command_line.path) as workspace:
        assert workspace.store.class_specs() == []


def test_a_wait_ends_when_no_worker_comes_back(redis, demo_command_line, monkeypatch):
    monkeypatch.setattr(dispatch, "WORKER_TIMEOUT", 0.2)
    dispatcher = Dispatcher(redis.broker(7), demo_command_line.path)
    dispatcher.submit([("awa", BenchmarkSpec("awa", {}, "out", {}))], [dispatcher.folder.queue()])
    assert "no worker that can run" in demo_command_line.error("--broker", redis.url(7), "jobs", "wait")
    assert [job["state"] for job in demo_command_line.json("jobs")["jobs"]] == ["queued"]


@pytest.mark.parametrize("is_silent", [False, True])
def test_a_broker_that_is_down_is_named_and_nothing_is_kept(demo_command_line, is_silent):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if is_silent else free_port()
        error = demo_command_line.error("--broker", f"redis://:{PASSWORD}@127.0.0.1:{port}", "learn-class", "car")
    assert f"cannot reach the broker at redis://127.0.0.1:{port};" in error
    assert demo_command_line.json("jobs")["jobs"] == []
    with lacq.Workspace(demo_command_line.path) as workspace:
        assert workspace.store.class_specs() == []


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hush@{at}",
        "redis://:hu/sh@{at}",
        "redis://:hu#sh@{at}",
        "redis://{at}?password=hush",
        "amqp://:hush@{at}",
    ],
)
def test_a_password_is_never_printed(redis, demo_command_line, url):
    for command in (["jobs"], ["worker"], ["learn-class", "car"]):
        run = demo_command_line("--broker", url.format(at=f"127.0.0.1:{redis.port}"), *command, status=1)
        assert "broker" in run.stderr
        assert not any(part in run.output for part in ("hush", "hu/", "hu#", "sh@"))


def test_a_worker_takes_no_path_and_no_address_from_the_broker(redis, start_worker, tmp_path):
    broker, cache, bait = redis.broker(8), tmp_path / "cache", tmp_path / "bait"
    store = f"bolt://127.0.0.1:{free_port()}"
    worker = start_worker(redis.url(8), "worker", "--store", store, "--cache", cache)
    with socket.create_server(("127.0.0.1", 0)) as other:
        rules = msgspec.to_builtins(RulesSpec("w", "v", Scope((), False), (), {"car": [0]}, 0, {"car": str(bait)}))
        specs = {
            "benchmark": BenchmarkSpec("awa", {"path": str(tmp_path)}, str(bait), {}),
            "folder": rules | {"workspace_id": "../bait"},
            "version": rules | {"graph_version": "../../bait"},
            "address": rules | {"store": f"bolt://127.0.0.1:{other.getsockname()[1]}"},
        }
        broker.send("../bait", STORE_QUEUE)
        for name, spec in specs.items():
            broker.send(name, STORE_QUEUE, msgspec.json.encode(spec).decode())
        until(lambda: all(broker.task_meta(name)["status"] == "FAILURE" for name in specs))
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    *malformed, address = (str(broker.task_meta(name)["result"]) for name in specs)
    assert all("malformed" in error for error in malformed)
    assert f"cannot reach Neo4j at {store}" in address
    assert not bait.exists()
    worker.process.terminate()
    assert worker.process.wait() == 0
    assert broker.workers() == []
