"""The one Celery task. Celery stores its progress and its result, retries it, and ends it when it is revoked."""

import logging
import multiprocessing
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
from celery import shared_task
from threadpoolctl import threadpool_limits

from kgstore.errors import InputError
from kgstore.progress import Progress
from lacq_workers import work
from lacq_workers.broker import TASK
from lacq_workers.job_folder import JobFolder
from lacq_workers.records import FINAL_ERRORS, MAX_ATTEMPTS, BrokerError, DeclinedError, TaskInfo, Token
from lacq_workers.specs import RulesSpec, Spec

_REPORT_SECONDS = 0.25

log = logging.getLogger(__name__)


class WorkerConfig(msgspec.Struct, frozen=True):
    """All that a task may use. It comes from the worker's own options, and never from a message."""

    workspace: Path | None
    store: str | None
    cache: Path
    gpus: tuple[str, ...]
    threads: int | None


@shared_task(  # type: ignore[untyped-decorator]
    name=TASK,
    bind=True,
    autoretry_for=(Exception,),
    dont_autoretry_for=FINAL_ERRORS,
    throws=FINAL_ERRORS,
    retry_on_worker_lost=True,
    max_retries=MAX_ATTEMPTS - 1,
    default_retry_delay=0,
)
def run(task: Any, sent_spec: str | None) -> object:
    """Do the job that has the task's id. Returns a `TaskInfo` with the result."""
    config, reported = task.app.worker_config, 0.0
    info = TaskInfo(os.getpid(), _set_up_process(config))

    def report(stage: str, done: int, total: int | None) -> None:
        nonlocal reported
        info.stage, info.done, info.total = stage, done, total
        if time.monotonic() - reported > _REPORT_SECONDS:
            with suppress(BrokerError):
                task.app.lacq_broker.check()  # or the work would wait for Redis to come back
                task.update_state(state="STARTED", meta=msgspec.to_builtins(info))
            reported = time.monotonic()

    log.info("Job %s, attempt %d: started", task.request.id, task.request.retries + 1)
    report("", 0, None)
    info.result = msgspec.json.encode(_perform(task.request.id, sent_spec, config, report), enc_hook=str).decode()
    log.info("Job %s: done", task.request.id)
    return msgspec.to_builtins(info)


def _perform(job_id: str, sent_spec: str | None, config: WorkerConfig, progress: Progress) -> object:
    """Paths are taken only from a spec in the worker's own workspace."""
    if config.workspace and (own := JobFolder(config.workspace).spec(msgspec.convert(job_id, Token))):
        return work.in_workspace(_decoded(own, Spec), config.workspace, progress)
    if config.store and sent_spec:
        return work.from_store(_decoded(sent_spec, RulesSpec), config.store, config.cache, progress)
    raise DeclinedError("it has no record of the job, and may be on a copy of this workspace")


def _decoded(content: bytes | str, kind: Any) -> Any:
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"the job is malformed: {error}") from error


@cache
def _set_up_process(config: WorkerConfig) -> str | None:
    """Set this pool process's number of threads and its GPU, before anything imports torch. Returns the GPU."""
    process: Any = multiprocessing.current_process()
    process.daemon = False  # a benchmark starts processes of its own
    if config.threads:
        for library in ("OMP", "MKL", "OPENBLAS"):
            os.environ[f"{library}_NUM_THREADS"] = str(config.threads)
        threadpool_limits(config.threads)
        pa.set_cpu_count(config.threads)
    if not config.gpus:
        return None
    gpu: str = config.gpus[process.index % len(config.gpus)]  # a process that replaces another gets its index
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    return gpu
