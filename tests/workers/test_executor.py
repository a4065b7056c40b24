"""Work that goes to the workers gives what the process would."""

import json
import shutil

import numpy as np
import psutil
import pytest
from PIL import Image

import lacq
from lacq.training import rule_jobs
from lacq.training.trainer import Trainer
from lacq.workspace.features import load_features
from lacq_workers.bench import time_workers
from lacq_workers.jobs import list_jobs, list_workers
from tests.closeness import Close
from tests.lacq.bench.planted import write_planted
from tests.lacq.similarity.menagerie import write_menagerie
from tests.workers.rig import PASSWORD, until
from tests.workspace_fixtures import CommandLine


def candidates(path, *names):
    with lacq.Workspace(path) as workspace:
        return {name: group.candidates[name] for name, group in Trainer(workspace).prepare(names).items()}


def copy_of(command_line, folder):
    return CommandLine(shutil.copytree(command_line.path, folder / "copy"))


@pytest.fixture
def forbid_learning_here(monkeypatch):
    return lambda: monkeypatch.setattr(rule_jobs, "learn_rules", lambda *_, **__: pytest.fail("learned in process"))


def test_the_result_equals_the_in_process_one(farm, tmp_path, forbid_learning_here):
    names, alone = ("car", "kite", "dog"), copy_of(farm.here, tmp_path)
    arguments = "learn-class", *names, "--oracle", "synthetic", "--budget", 2, "--json"
    expected, before = alone(*arguments).stdout, len(farm.json("jobs")["jobs"])
    forbid_learning_here()
    run = farm(*arguments)
    assert Close(run.stdout) == Close(expected)
    assert candidates(farm.here.path, *names) == candidates(alone.path, *names)
    export = "export", *names, "--min-probability", 0
    assert Close(farm.here(*export).stdout) == Close(alone(*export).stdout)
    assert "Learning rules on the workers" in run.stderr
    jobs = farm.json("jobs", "list")["jobs"][before:]
    assert [(job["kind"], job["state"]) for job in jobs] == [("rules", "done"), ("rules", "done"), ("training", "done")]
    assert jobs[0]["worker"] != jobs[1]["worker"]


def test_detached_rules_are_picked_up_without_the_broker(farm, forbid_learning_here):
    forbid_learning_here()
    (farm.traps / "hold").touch()
    arguments = farm.learning("boat")
    prepared = farm.json(*arguments, "--detach")
    assert prepared["classes"] == [{"name": "boat", "examples": 5}]
    assert [job.id for job in farm.running()] == prepared["jobs"]
    assert farm.json(*arguments, "--detach") == prepared
    (farm.traps / "hold").unlink()
    until(lambda: farm.here.json("jobs")["jobs"][-1]["state"] == "done")
    (learned,) = farm.here.json("learn-class", "boat", "--oracle", "synthetic", "--budget", 1)["classes"]
    assert (learned["examples"], len(learned["questions"])) == (5, 1)


def test_detach_without_a_broker_prepares_here(demo_command_line, forbid_learning_here):
    assert "questions are ready" in demo_command_line("learn-class", "car", "--detach").stdout
    assert demo_command_line.json("answers")["answers"] == []
    forbid_learning_here()
    assert demo_command_line.json("learn-class", "car", "--budget", 1, keys="2")["classes"][0]["questions"]


def test_a_copy_of_the_workspace_is_not_taken_for_it(farm, tmp_path):
    copy = copy_of(farm.here, tmp_path)
    before = farm.json("jobs")["jobs"]
    run = copy("--broker", farm.redis.url(), *farm.learning("lamp"))
    assert "so rule learning runs in this process" in run.stderr
    assert "so training runs in this process" in run.stderr
    assert farm.json("jobs")["jobs"] == before


def test_a_remote_worker_exports_the_matrices_once_for_each_version(
    redis, start_worker, demo_command_line, demo_files, neo4j_uri, neo4j_server, tmp_path
):
    here, broker, cache = demo_command_line, ("--broker", redis.url(1)), tmp_path / "cache"
    worker = start_worker(redis.url(1), "worker", "--store", neo4j_uri, "--cache", cache)
    learn = "learn-class", "--oracle", "synthetic", "--budget", 1
    assert "so rule learning runs in this process" in here(*broker, *learn, "lamp").stderr  # the store is embedded
    alone = copy_of(here, tmp_path)
    here("init", "--store", neo4j_uri)
    with redis.broker(1).redis() as client, client.monitor() as monitor:
        run = here(*broker, *learn, "car", "kite")
        client.echo("the end")
        commands = iter(lambda: monitor.next_command()["command"], "ECHO the end")
        traffic = "".join(command for command in commands if not command.startswith(("AUTH", "HELLO")))
    assert "lacq.run" in traffic
    for secret in (PASSWORD, neo4j_server.password(), neo4j_uri, str(here.path)):
        assert secret not in traffic
    assert "rule learning runs in this process" not in run.stderr
    assert "so training runs in this process" in run.stderr
    assert run.stdout == alone(*learn, "car", "kite").stdout
    assert candidates(here.path, "car", "kite") == candidates(alone.path, "car", "kite")

    (exported,) = cache.rglob("*.arrow")
    written = exported.stat().st_mtime_ns
    here(*broker, *learn, "dog")
    assert [file.stat().st_mtime_ns for file in cache.rglob("*.arrow")] == [written]
    scene = {"width": 9, "height": 9, "objects": {"new": {"name": "sky", "x": 0, "y": 0, "w": 9, "h": 9}}}
    (tmp_path / "more.json").write_text(json.dumps({"more": scene}))
    here("ingest", tmp_path / "more.json")
    here(*broker, *learn, "dog")
    assert len(list(cache.rglob("*.arrow"))) == 2
    assert {(job["kind"], job["state"]) for job in here.json("jobs")["jobs"]} == {("rules", "done")}
    assert not (worker.folder / ".lacq").exists()
    assert PASSWORD not in worker.log


def test_embedding_on_workers_gives_the_same_vectors(redis, start_worker, command_line, tmp_path):
    import transformers

    from tests.lacq.workspace.embedding.test_embedding import TINY_VIT, saved_model, scene

    model = saved_model(tmp_path / "model", transformers.ViTModel, transformers.ViTConfig(**TINY_VIT))
    (tmp_path / "photos").mkdir()
    for seed, name in enumerate("abc"):
        pixels = np.random.default_rng(seed).integers(0, 256, (40, 60, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / "photos" / f"{name}.png")
    (tmp_path / "scenes.json").write_text(json.dumps({name: scene(name) for name in "abcd"}))
    start_worker(redis.url(2), "--workspace", command_line.path, "worker")
    command_line("ingest", tmp_path / "scenes.json")
    alone, arguments = copy_of(command_line, tmp_path), ("embed", "--images", tmp_path / "photos", "--model", model)
    report = command_line.json("--broker", redis.url(2), *arguments)
    assert report == alone.json(*arguments)
    assert (report["embedded"], len(report["troubles"])) == (9, 1)
    sent, local = (load_features(lacq.Workspace(each.path)) for each in (command_line, alone))
    assert sent.ids.equals(local.ids)
    assert np.array_equal(sent.vectors, local.vectors)
    assert [(job["kind"], job["state"]) for job in command_line.json("jobs")["jobs"]] == [("embedding", "done")]


def test_benchmarks_run_on_a_worker(farm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_menagerie(tmp_path / "zoo", anchors=7, targets=2, images=40)
    arguments = "bench", "awa", "zoo", "--examples", 2, "--seeds", 1, "--no-baselines", "-o"
    assert farm.json(*arguments, "sent") == farm.here.json(*arguments, "local")
    assert list((tmp_path / "sent").glob("*.png"))
    scenes, _ = write_planted(tmp_path)
    assert farm.json("bench", "gqa", scenes, "--examples", 1, "--seeds", 1)["rows"]
    assert "failed on worker" in farm.error("bench", "awa", scenes)
    jobs = [(job["about"], job["state"], job["attempts"]) for job in farm.json("jobs")["jobs"][-3:]]
    assert jobs == [("awa", "done", 1), ("gqa", "done", 1), ("awa", "failed", 1)]


def test_a_workers_own_process_never_loads_torch(farm):
    farm(*farm.learning("bus", "bike"))
    for worker in farm.alive:
        parent = psutil.Process(worker.process.pid)
        has_torch = [any("libtorch" in m.path for m in each.memory_maps()) for each in (parent, *parent.children())]
        assert has_torch[:2] == [False, True]


def test_each_process_gets_a_gpu_of_its_own(redis, start_worker, demo_command_line, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nseq 0 3\n")  # stands in for four cards
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "hold").touch()
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    arguments = "--workspace", demo_command_line.path, "worker"
    start_worker(redis.url(3), *arguments, CUDA_VISIBLE_DEVICES="1,3", TRAPS=str(tmp_path))
    demo_command_line("--broker", redis.url(3), "learn-class", "car", "kite", "--detach")
    workspace = lacq.Workspace(demo_command_line.path)
    until(lambda: {job.gpu for job in list_jobs(workspace, redis.url(3))} == {"1", "3"})
    demo_command_line("--broker", redis.url(3), "jobs", "cancel")


@pytest.mark.gpu
def test_two_gpu_jobs_in_a_row_succeed(redis, start_worker, demo_command_line):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    start_worker(redis.url(4), "--workspace", demo_command_line.path, "worker", CUDA_VISIBLE_DEVICES="0")
    for name in ("car", "kite"):
        demo_command_line("--broker", redis.url(4), "learn-class", name, "--oracle", "synthetic")
    jobs = demo_command_line.json("jobs")["jobs"]
    assert [(job["state"], job["attempts"], job["gpu"]) for job in jobs] == [("done", 1, "0")] * 4


def test_the_scaling_benchmark_uses_one_worker_then_two(redis, demo_workspace):
    scaling = time_workers(demo_workspace, ["car", "kite"], redis.url(5))
    jobs = CommandLine(demo_workspace.path).json("jobs")["jobs"]
    assert [job["about"] for job in jobs] == ["car", "car, kite", "car", "kite", "car", "kite"]
    assert jobs[-1]["worker"] != jobs[-2]["worker"]
    assert scaling.speedup == scaling.one_worker / scaling.two_workers
    assert (list_workers(redis.url(5)), demo_workspace.store.class_specs()) == ([], [])


def test_neither_a_semicolon_nor_celery_variables_change_the_broker(
    redis, demo_command_line, start_worker, monkeypatch
):
    with redis.broker().redis() as client:
        client.execute_command("ACL", "SETUSER", "odd", "on", ">semi;colon", "~*", "&*", "+@all")
    url = f"redis://odd:semi;colon@127.0.0.1:{redis.port}/9"
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL"):
        monkeypatch.setenv(f"CELERY_{name}", redis.url(10))
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "missing://")
    start_worker(url, "--workspace", demo_command_line.path, "worker")
    demo_command_line("--broker", url, "learn-class", "car", "--oracle", "synthetic", "--budget", 0)
    assert [job["state"] for job in demo_command_line.json("jobs")["jobs"]] == ["done", "done"]
    with redis.broker(10).redis() as client:
        assert not client.dbsize()
