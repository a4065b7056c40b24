"""How much quicker two workers learn rules than one."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from kgstore.errors import InputError
from kgstore.progress import Progress, silent, stage
from lacq.api.class_specs import plan_class_specs
from lacq.bench.speed.commands import command
from lacq.bench.speed.inputs import Input
from lacq.bench.speed.stages import Figures
from lacq.training.executor import InProcess
from lacq.training.group import GroupInputs, TrainingGroup
from lacq.training.rule_jobs import RuleJob
from lacq.training.trainer import Trainer
from lacq.workspace.workspace import Workspace
from lacq_workers.executor import CeleryExecutor
from lacq_workers.jobs import list_workers
from lacq_workers.records import JobError


@dataclass(frozen=True)
class Scaling:
    """Seconds from sending the classes to holding their rules."""

    classes: int
    one_worker: float
    two_workers: float

    @property
    def speedup(self) -> float:
        return self.one_worker / self.two_workers


def time_workers(workspace: Workspace, names: Sequence[str], broker: str, *, progress: Progress = silent) -> Scaling:
    """Time rule learning on one, then two, warm one-thread workers, which it starts and stops. It enrols no class."""
    if len(set(names)) < 2:
        raise InputError("two workers need at least two classes")
    executor = CeleryExecutor(broker)
    if list_workers(broker):
        raise InputError("workers are already running on this broker, and would share the work that is to be timed")
    job, seconds = _rule_job(workspace, names, progress), []
    with ExitStack() as running:
        for count in (1, 2):
            with stage(progress, f"Learning rules on {count} of 2 workers"):
                running.enter_context(_another_worker(workspace, broker))
                _timed(executor, replace(job, targets=job.targets[:count]))  # a class each, to load torch and the graph
                seconds.append(_timed(executor, job))
    return Scaling(len(job.targets), *seconds)


def scaling_stage(data: Input, workspace: Path, *, broker: str) -> Figures:
    """The same, as a stage of `lacq bench speed`."""
    with Workspace(workspace) as opened:
        scaling = time_workers(opened, data.names[1:], broker)
    return {
        f"rules of {scaling.classes} classes, one worker (baseline)": scaling.one_worker,
        f"rules of {scaling.classes} classes, two workers": scaling.two_workers,
        "speed-up with two workers": scaling.speedup,
    }


def _rule_job(workspace: Workspace, names: Sequence[str], progress: Progress) -> RuleJob:
    seen = Trainer(workspace).scope()
    scope = replace(seen, known=tuple(name for name in seen.known if name not in names))
    inputs = GroupInputs(tuple(plan_class_specs(workspace, names)), scope, workspace.store.version(), "")
    group = TrainingGroup(inputs, workspace, InProcess(), progress)
    return replace(group.rule_job(), targets=group.targets)


def _timed(executor: CeleryExecutor, job: RuleJob) -> float:
    with tempfile.TemporaryDirectory(dir=job.workspace.path / "cache") as scratch:
        files = {target.name: Path(scratch, str(number)) for number, target in enumerate(job.targets)}
        start = time.perf_counter()
        executor.learn_rules(replace(job, files=files), silent)
        return time.perf_counter() - start


@contextmanager
def _another_worker(workspace: Workspace, broker: str) -> Iterator[None]:
    before = len(list_workers(broker))
    worker = command(workspace.path, "worker", "--concurrency", 1, "--threads", 1)
    environment = os.environ | {"LACQ_BROKER": broker, "CUDA_VISIBLE_DEVICES": ""}
    null = subprocess.DEVNULL  # Celery prints to stdout as it stops, which would spoil --json
    with subprocess.Popen(worker, env=environment, stdin=null, stdout=null, stderr=null) as process:
        try:
            while len(list_workers(broker)) == before:
                if process.poll() is not None:
                    raise JobError("a worker did not start; `lacq worker` shows why")
                time.sleep(0.1)
            yield
        finally:
            process.terminate()
