import itertools
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from lacq import Workspace
from lacq_workers.jobs import list_jobs
from tests.workers.rig import Redis, Worker, kill, until
from tests.workspace_fixtures import CommandLine

_SEEDS = itertools.count(1)


@dataclass
class Farm:
    """A workspace, and the workers that were started on it."""

    redis: Redis
    here: CommandLine
    traps: Path
    workers: list

    def __call__(self, *arguments, **options):
        return self.here("--broker", self.redis.url(), *arguments, **options)

    def json(self, *arguments):
        return self.here.json("--broker", self.redis.url(), *arguments)

    def error(self, *arguments):
        return self.here.error("--broker", self.redis.url(), *arguments)

    def learning(self, *names):
        """The arguments for a run that nothing has been kept for."""
        return ["learn-class", *names, "--oracle", "synthetic", "--budget", 0, "--seed", next(_SEEDS), "--examples", 5]

    def jobs(self):
        return list_jobs(Workspace(self.here.path), self.redis.url())

    def attempts_started(self, job_id):
        return sum(worker.log.count(f"Job {job_id}, attempt") for worker in self.workers)

    def running(self, count=1):
        """The jobs that are held in the trap, once there are this many."""

        def held():
            jobs = [job for job in self.jobs() if job.state == "running" and job.stage == "Held"]
            return jobs if len(jobs) >= count else None

        return until(held)

    @property
    def alive(self):
        return [worker for worker in self.workers if worker.process.poll() is None]

    def add_worker(self):
        folder = self.traps.parent / f"worker-{len(self.workers)}"
        folder.mkdir()
        arguments = "--workspace", self.here.path, "worker"
        self.workers.append(Worker(folder, self.redis.url(), *arguments, TRAPS=str(self.traps)))


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    """The shared workers use database 0, and tests that need other workers, or none, each take another."""
    server = Redis(tmp_path_factory.mktemp("redis"))
    yield server
    server.stop()


@pytest.fixture(scope="session")
def shared_farm(redis, demo_template, tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    shutil.copytree(demo_template, folder / "workspace")
    (folder / "traps").mkdir()
    farm = Farm(redis, CommandLine(folder / "workspace"), folder / "traps", [])
    yield farm
    for worker in farm.workers:
        kill(worker.process)


@pytest.fixture
def farm(shared_farm, demo_template):
    """With two live workers, and no classes: each would build on those of earlier tests."""
    for entry in set(shared_farm.here.path.iterdir()) - {shared_farm.here.path / "jobs"}:
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    shutil.copytree(demo_template, shared_farm.here.path, dirs_exist_ok=True)
    while len(shared_farm.alive) < 2:
        shared_farm.add_worker()
    names = {worker.name for worker in shared_farm.alive}
    until(lambda: {worker.name for worker in shared_farm.redis.broker().workers()} == names)
    yield shared_farm
    for trap in shared_farm.traps.iterdir():
        trap.unlink()


@pytest.fixture
def start_worker(tmp_path):
    started = []

    def start(broker, *arguments, **environment):
        folder = tmp_path / f"worker-{len(started)}"
        folder.mkdir()
        started.append(Worker(folder, broker, *arguments, **environment))
        assert started[-1].name
        return started[-1]

    yield start
    for worker in started:
        kill(worker.process)
