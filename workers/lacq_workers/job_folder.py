"""A workspace's own record of its jobs.

Celery's results expire, and its PENDING also means "unknown". This record lets a job be listed without the broker
(test_a_wait_ends_when_no_worker_comes_back) and sent again (test_jobs_are_cancelled_and_queued_ones_outlive_redis).
"""

import uuid
from pathlib import Path

import msgspec
from filelock import FileLock

from kgstore.errors import InputError
from kgstore.files import atomic_write
from lacq_workers.broker import queue_name
from lacq_workers.records import Job

_KEEP = 500  # finished jobs


class JobFolder:
    """In `jobs/`: a record for each job, its spec while it is open, and its result once it is done."""

    def __init__(self, workspace: Path) -> None:
        self._folder = workspace / "jobs"
        self._folder.mkdir(exist_ok=True)
        self.lock = FileLock(self._folder / "lock")  # re-entrant

    def queue(self) -> str:
        """The queue of the workers that see this folder. The workspace's id would change with its store."""
        path = self._folder / "queue"
        with self.lock:
            if not path.exists():
                _write(path, uuid.uuid4().hex.encode())
        return queue_name(path.read_text())

    def jobs(self) -> list[Job]:
        """Oldest first."""
        with self.lock:
            return sorted((self.job(path.stem) for path in self._folder.glob("*.job")), key=lambda job: job.created)

    def job(self, job_id: str) -> Job:
        path = self._folder / f"{job_id}.job"
        try:
            return msgspec.json.decode(path.read_bytes(), type=Job)
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged, and can be deleted: {error}") from error

    def spec(self, job_id: str) -> bytes | None:
        try:
            return (self._folder / f"{job_id}.spec").read_bytes()
        except FileNotFoundError:
            return None

    def result(self, job_id: str) -> bytes:
        return (self._folder / f"{job_id}.result").read_bytes()

    def save(self, job: Job, **parts: bytes) -> None:
        for name, content in {**parts, "job": msgspec.json.encode(job)}.items():
            _write(self._folder / f"{job.id}.{name}", content)
        if not job.is_open:
            (self._folder / f"{job.id}.spec").unlink(missing_ok=True)

    def remove(self, job_id: str) -> None:
        with self.lock:
            for part in ("job", "spec", "result"):
                (self._folder / f"{job_id}.{part}").unlink(missing_ok=True)

    def prune(self) -> None:
        for job in [job for job in self.jobs() if not job.is_open][:-_KEEP]:
            self.remove(job.id)


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(content)
