"""What the broker knows about jobs and workers. All of it is JSON, and none of it is secret."""

from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from kgstore.errors import LacqError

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

    @property
    def is_open(self) -> bool:
        return self.state in ("queued", "running")

    def is_attempt(self, other: "Job") -> bool:
        """Whether the attempt that `other` describes is still running."""
        is_same = (self.worker, self.pid, self.attempts) == (other.worker, other.pid, other.attempts)
        return is_same and self.state == "running"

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
