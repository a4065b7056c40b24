"""Sending a workspace's jobs, following their Celery states, and saving their results in the workspace."""

import logging
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lacq.training.rule_jobs import save_rules
from lacq_workers.broker import STORE_QUEUE, Broker
from lacq_workers.job_folder import JobFolder
from lacq_workers.records import BrokerError, Job, JobError, Worker
from lacq_workers.specs import RulesSpec, Spec
from rulelearn.task import Candidate

WORKER_TIMEOUT = 30.0  # seconds that a wait lasts without any worker
BROKER_TIMEOUT = 60.0  # and without the broker
LOST_SECONDS = 3.0  # enough for a worker to report a job that it has taken, or to reappear after Redis restarts
_POLL_SECONDS = 0.05

log = logging.getLogger("lacq")


class Dispatcher:
    def __init__(self, broker: Broker, workspace: Path) -> None:
        self.broker, self.folder, self._workspace = broker, JobFolder(workspace), workspace
        self._missing_since: dict[Job, float] = {}

    def slots(self, queues: Sequence[str]) -> list[str]:
        """For each worker process that serves any of these queues, the first such queue."""
        served = ((worker, [queue for queue in queues if queue in worker.queues]) for worker in self.broker.workers())
        return [own[0] for worker, own in served if own for _ in range(worker.processes)]

    def submit(self, specs: Iterable[tuple[str, Spec]], queues: Sequence[str]) -> list[str]:
        """Record and send jobs, each with a short description. If any cannot be sent, none stays on record."""
        self.folder.prune()
        jobs = []
        for about, spec in specs:
            now = datetime.now(UTC).isoformat()
            jobs.append(Job(uuid.uuid4().hex[:12], str(spec.__struct_config__.tag), about, tuple(queues), now))
            self.folder.save(jobs[-1], spec=msgspec.json.encode(spec))
        try:
            for job, queue in zip(jobs, cycle(self.slots(queues)), strict=False):
                self._send(job, queue)
        except BrokerError:
            for job in jobs:
                self.folder.remove(job.id)
            raise
        return [job.id for job in jobs]

    def refresh(self, jobs: Sequence[Job]) -> list[Job]:
        """The jobs as they are now. The results of those that have ended are saved."""
        with self.folder.lock:  # another command may be following the same jobs
            return [self._refresh(self.folder.job(job.id)) if job.is_open else job for job in jobs]

    def wait(self, ids: Sequence[str], report: Callable[[list[Job]], None]) -> list[Job]:
        """Wait until none is open. If the broker or all their workers stay away, it fails and the jobs stay open."""
        jobs, label = [self.folder.job(job_id) for job_id in ids], self.broker.label
        no_broker = _Timeout(f"the broker at {label} does not answer", BROKER_TIMEOUT)
        no_worker = _Timeout(f"no worker that can run these jobs is left on {label}", WORKER_TIMEOUT)
        while True:
            try:
                jobs = self.refresh(jobs)
                report(jobs)
                if not (unfinished := [job for job in jobs if job.is_open]):
                    return jobs
                workers = self.broker.workers()
                self._resend_lost(unfinished, workers)
            except BrokerError:
                self._missing_since.clear()
                no_broker.update(holds=True)
            else:
                no_broker.update(holds=False)
                no_worker.update(holds=not any(_served(job, workers) for job in unfinished))
            time.sleep(_POLL_SECONDS)

    def cancel(self, ids: Sequence[str]) -> list[Job]:
        """A job that has ended stays as it is."""
        with self.folder.lock:
            for job in self.refresh([self.folder.job(job_id) for job_id in ids]):
                if job.is_open:
                    self.broker.revoke(job.id)
                    self.folder.save(replace(job, state="cancelled"))
            return [self.folder.job(job_id) for job_id in ids]

    def _send(self, job: Job, queue: str) -> None:
        """Workers that see the workspace read the spec there, so only the others get it in the message."""
        spec = self.folder.spec(job.id) if queue == STORE_QUEUE else None
        self.broker.send(job.id, queue, spec.decode() if spec else None, retries=job.attempts)

    def _refresh(self, saved: Job) -> Job:
        if not saved.is_open:
            return saved
        job, result = saved.updated(self.broker.task_meta(saved.id))
        if job.state == "done" and job.kind == "rules":  # they go where training looks for them without a broker too
            spec = msgspec.json.decode(self.folder.spec(job.id) or b"", type=RulesSpec)
            files = {name: self._workspace / file for name, file in spec.files.items()}
            save_rules(files, msgspec.json.decode(result, type=dict[str, list[Candidate]]))
            result = ""
        if (job.state, job.attempts) != (saved.state, saved.attempts):
            self.folder.save(job, **{"result": result.encode()} if result else {})
        if not job.is_open:
            self.broker.forget(job.id)
        return job

    def _resend_lost(self, jobs: Sequence[Job], workers: Sequence[Worker]) -> None:
        """Send again each job that no worker holds and no queue can hold.

        Celery notices a dead worker only after the visibility timeout, which must outlast the longest job
        (test_a_killed_workers_job_goes_to_another), and never notices that Redis has lost a message or a result
        (test_jobs_are_cancelled_and_queued_ones_outlive_redis, test_a_job_that_redis_sets_back_is_run_again).
        """
        held, now = {job_id for worker in workers for job_id in worker.jobs}, time.monotonic()
        missing = [job for job in jobs if job.id not in held and _served(job, workers)]
        missing = [job for job in missing if job.state == "running" or self.broker.are_empty(_served(job, workers))]
        self._missing_since = {job: self._missing_since.get(job, now) for job in missing}
        for job in (job for job in missing if now - self._missing_since[job] > LOST_SECONDS):
            with self.folder.lock:
                if self.refresh([job]) == [job]:  # or it has just ended, or another command has sent it
                    again = job.interrupted(f"worker {job.worker} was lost") if job.state == "running" else job
                    self.broker.forget(job.id)
                    self.folder.save(replace(again, resent=job.resent + 1))
                    if again.is_open:
                        self._send(again, _served(job, workers)[0])


def _served(job: Job, workers: Sequence[Worker]) -> list[str]:
    """Those of the job's queues that have a worker."""
    return [queue for queue in job.queues if any(queue in worker.queues for worker in workers)]


class _Timeout:
    """Logs a condition as soon as it holds, and fails if it goes on holding for `seconds`."""

    def __init__(self, message: str, seconds: float) -> None:
        self._message, self._seconds = message, seconds
        self._since: float | None = None

    def update(self, *, holds: bool) -> None:
        if not holds:
            self._since = None
        elif self._since is None:
            self._since = time.monotonic()
            log.info("Waiting up to %.0f s: %s.", self._seconds, self._message)
        elif time.monotonic() - self._since > self._seconds:
            raise JobError(f"{self._message}; run the command again once that is fixed") from None
