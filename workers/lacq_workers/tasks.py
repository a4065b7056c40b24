"""The one Celery task: claim a job, do it, and post the result."""

import logging
import multiprocessing
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
from celery import shared_task
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from kgstore.errors import InputError, LacqError, StoreError
from kgstore.progress import Progress
from lacq_workers import work
from lacq_workers.board import Board
from lacq_workers.broker import TASK, Broker
from lacq_workers.ledger import Ledger
from lacq_workers.records import BrokerError, DeclinedError, Job, State, Token
from lacq_workers.specs import RulesSpec, Spec
from lacq_workers.watch import retry

_REPORT_SECONDS = 0.25

log = logging.getLogger(__name__)


class Site(msgspec.Struct, frozen=True):
    """All that a worker may use. It comes from the worker's own options, and never from a message."""

    name: str
    workspace: str | None
    store: str | None
    cache: str
    gpus: tuple[str, ...]
    threads: int | None
    scratch: str

    def mark(self, pid: int | None, job_id: str) -> Path:
        """It exists while that process has that job. Redis cannot be asked, for a restart may set it back."""
        return Path(self.scratch, f"{pid}-{job_id}")


class _SupersededError(Exception):
    """The job was cancelled, or is now another worker's."""


@shared_task(name=TASK, bind=True)  # type: ignore[untyped-decorator]
def run(task: Any, job_id: object) -> None:
    site, board = task.app.conf.lacq_site, _board(task.app.conf.broker_read_url)
    gpu = _settle_in(site)

    def claim(job: Job | None) -> Job | None:
        if job is None or job.state != "queued" or job.id != job_id:
            return None
        return replace(job, state="running", attempts=job.attempts + 1, worker=site.name, pid=os.getpid(), gpu=gpu)

    checked = msgspec.convert(job_id, Token)
    mark = site.mark(os.getpid(), checked)
    mark.mkdir(parents=True, exist_ok=True)
    try:
        if job := _insist(lambda: board.change(checked, claim)):
            log.info("Job %s (%s), attempt %d: started", job.id, job.kind, job.attempts)
            log.info("Job %s: %s", job.id, _Attempt(board, job).run(site))
    finally:
        mark.rmdir()


class _Attempt:
    def __init__(self, board: Board, job: Job) -> None:
        self._board, self._job, self._reported = board, job, 0.0

    def run(self, site: Site) -> str:
        """How it ended."""
        try:
            result = msgspec.json.encode(_perform(self._board, self._job.id, site, self._report), enc_hook=str)
        except _SupersededError:
            return "stopped"
        except DeclinedError as error:
            return self._end("declined", str(error))
        except Exception as error:
            if isinstance(error, LacqError) and not isinstance(error, StoreError | BrokerError):
                return self._end("failed", str(error))  # it would be the same next time
            log.exception("Job %s was interrupted", self._job.id)
            cause = " ".join((str(error) if isinstance(error, LacqError) else repr(error)).split())
            _insist(lambda: retry(self._board, self._job, cause))
            return "interrupted"
        return self._end("done", None, result=result)

    def _report(self, stage: str, done: int, total: int | None) -> None:
        self._job = replace(self._job, stage=stage, done=done, total=total)
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            with suppress(BrokerError):  # the work goes on while Redis is away
                if not self._board.change(self._job.id, self._if_mine):
                    raise _SupersededError
            self._reported = time.monotonic()

    def _if_mine(self, posted: Job | None) -> Job | None:
        """Redis may have lost the job, and it may have been put back as it was before this attempt."""
        return self._job if posted is None or posted.state == "queued" or posted.is_attempt(self._job) else None

    def _end(self, state: State, error: str | None, **parts: bytes) -> str:
        self._job = replace(self._job, state=state, error=error)
        is_posted = _insist(lambda: self._board.change(self._job.id, self._if_mine, **parts))
        return ": ".join(filter(None, [state, error])) if is_posted else "stopped"


def _perform(board: Board, job_id: str, site: Site, progress: Progress) -> object:
    """Paths are taken only from a spec in the worker's own workspace."""
    if site.workspace and (own := Ledger(Path(site.workspace)).spec(job_id)):
        return work.in_workspace(_decoded(own, Spec), Path(site.workspace), progress)
    if site.store and (sent := _insist(lambda: board.read(job_id, "spec"))):
        return work.from_store(_decoded(sent, RulesSpec), site.store, Path(site.cache), progress)
    raise DeclinedError("it has no record of the job, and may be on a copy of this workspace")


def _decoded(content: bytes, kind: Any) -> Any:
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"the job is malformed: {error}") from error


def _insist(action: Callable[[], Any]) -> Any:
    """A worker has nothing else to do until the broker is back."""
    while True:
        with suppress(BrokerError):
            return action()
        time.sleep(0.5)


@cache
def _board(url: str) -> Board:
    return Board(Broker(url))


@cache
def _settle_in(site: Site) -> str | None:
    """Give this pool process its threads and its GPU, before anything imports torch."""
    process: Any = multiprocessing.current_process()
    process.daemon = False  # a benchmark starts processes of its own
    if site.threads:
        os.environ.update(
            dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(site.threads))
        )
        threadpool_limits(site.threads)
        pa.set_cpu_count(site.threads)
    if not site.gpus:
        return None
    gpu: str = site.gpus[process.index % len(site.gpus)]  # a process that replaces another gets its index
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    return gpu
