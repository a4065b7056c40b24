"""The state of jobs and workers. All of it is JSON, and none of it is secret."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from kgstore.errors import InputError, LacqError

MAX_ATTEMPTS = 3

Token = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-z]{1,64}\Z")]
"""A name that is safe in a path."""

State = Literal["queued", "running", "done", "failed", "cancelled", "declined"]


class BrokerError(LacqError):
    """The broker cannot be reached, or refused a command."""


class JobError(LacqError):
    """A job did not finish, or no worker is there to run it."""


class DeclinedError(LacqError):
    """A worker lacks what a job needs, so whoever sent the job should do it."""


FINAL_ERRORS = (InputError, DeclinedError)
"""Another attempt would end in the same way."""


class TaskInfo(msgspec.Struct):
    """What a task stores in Celery's result backend, while it runs and at its end."""

    pid: int
    gpu: str | None
    stage: str = ""
    done: int = 0
    total: int | None = None
    result: str = ""  # JSON


class Job(msgspec.Struct, frozen=True):
    """How far a job has come. What it is to do is in its `Spec`."""

    id: Token
    kind: str
    about: str
    queues: tuple[str, ...]  # a worker on any of these may take it
    created: str  # ISO 8601, UTC
    state: State = "queued"
    attempts: int = 0
    worker: str | None = None
    pid: int | None = None
    gpu: str | None = None
    stage: str = ""
    done: int = 0
    total: int | None = None
    error: str | None = None
    resent: int = 0  # how often it was lost and sent again

    @property
    def is_open(self) -> bool:
        return self.state in ("queued", "running")

    def updated(self, meta: dict[str, Any]) -> tuple["Job", str]:
        """The job according to the metadata of its Celery task, and its result as JSON if it is done."""
        status, outcome = meta["status"], meta["result"]
        if status in ("PENDING", "REVOKED"):
            return self if status == "PENDING" else replace(self, state="cancelled"), ""
        job = replace(self, attempts=meta["retries"] + 1, worker=meta["worker"].partition("@")[2])
        if isinstance(outcome, FINAL_ERRORS):
            state = "declined" if isinstance(outcome, DeclinedError) else "failed"
            return replace(job, state=state, error=str(outcome)), ""
        if isinstance(outcome, BaseException):
            return job.interrupted(_cause(outcome)), ""
        info = msgspec.structs.asdict(msgspec.convert(outcome, TaskInfo))
        result = info.pop("result")
        return replace(job, state="done" if status == "SUCCESS" else "running", error=None, **info), result

    def interrupted(self, cause: str) -> "Job":
        """Queued again, or failed if that was the last attempt."""
        if self.attempts >= MAX_ATTEMPTS:
            return replace(self, state="failed", error=f"{cause} (attempt {self.attempts} of {MAX_ATTEMPTS})")
        return replace(self, state="queued", done=0, error=cause)


class Worker(msgspec.Struct, frozen=True):
    name: str
    host: str
    queues: tuple[str, ...]
    processes: int
    gpus: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()  # the ids of those that it has taken


def _cause(error: BaseException) -> str:
    if type(error).__name__ == "WorkerLostError":
        return "its process died"
    return " ".join((str(error) if isinstance(error, LacqError) else repr(error)).split())
