"""One workspace's side of the broker: sending jobs, following them and bringing their results home."""

import logging
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lacq.training.rule_jobs import save_rules
from lacq_workers.board import Board
from lacq_workers.broker import STORE_QUEUE
from lacq_workers.ledger import Ledger
from lacq_workers.records import BrokerError, Job, JobError
from lacq_workers.specs import RulesSpec, Spec
from lacq_workers.watch import Watch, offer, served
from rulelearn.task import Candidate

WORKER_PATIENCE = 30.0  # seconds that a wait lasts without any worker
BROKER_PATIENCE = 60.0  # and without the broker
_POLL_SECONDS = 0.05

log = logging.getLogger("lacq")


class Dispatcher:
    def __init__(self, board: Board, workspace: Path) -> None:
        self.board, self.ledger, self._workspace = board, Ledger(workspace), workspace

    def processes(self, queues: Collection[str]) -> int:
        """How many jobs the workers on these queues can run at once."""
        return sum(worker.processes for worker in self.board.workers() if set(queues) & set(worker.queues))

    def submit(self, specs: Iterable[tuple[str, Spec]], queues: Sequence[str]) -> list[str]:
        """Each spec comes with a few words about it. If any cannot be sent, none stays on record."""
        self.ledger.prune()
        jobs = []
        try:
            for about, spec in specs:
                now = datetime.now(UTC).isoformat()
                jobs.append(Job(uuid.uuid4().hex[:12], str(spec.__struct_config__.tag), about, tuple(queues), now))
                self.ledger.save(jobs[-1], spec=msgspec.json.encode(spec))
                self._post(jobs[-1])
            offer(self.board, jobs)
        except BrokerError:
            for job in jobs:
                self.ledger.remove(job.id)
            raise
        return [job.id for job in jobs]

    def refresh(self, jobs: Sequence[Job]) -> list[Job]:
        """The jobs as they are now. Results are collected, and what Redis has lost is put back."""
        ids = [job.id for job in jobs if job.is_open]
        posted = dict(zip(ids, self.board.jobs(ids), strict=True))
        return [self._reconcile(job, posted[job.id]) if job.is_open else job for job in jobs]

    def wait(self, ids: Sequence[str], report: Callable[[list[Job]], None]) -> list[Job]:
        """Until none is open. It gives up, and keeps them, if the broker or all their workers stay away."""
        jobs, watch = [self.ledger.job(job_id) for job_id in ids], Watch(self.board)
        label = self.board.broker.label
        broker = _Absence(f"the broker at {label} does not answer", BROKER_PATIENCE)
        staff = _Absence(f"no worker that can run these jobs is left on {label}", WORKER_PATIENCE)
        while True:
            try:
                jobs = self.refresh(jobs)
                report(jobs)
                if not (unfinished := [job for job in jobs if job.is_open]):
                    return jobs
                workers = self.board.workers()
                watch.look(unfinished, workers)
            except BrokerError:
                watch.forget()
                broker.note(is_absent=True)
            else:
                broker.note(is_absent=False)
                staff.note(is_absent=not any(served(workers).intersection(job.queues) for job in unfinished))
            time.sleep(_POLL_SECONDS)

    def cancel(self, ids: Sequence[str]) -> list[Job]:
        """A job that has ended stays as it is."""
        jobs = self.refresh([self.ledger.job(job_id) for job_id in ids])
        for job_id in ids:
            self.board.change(job_id, lambda job: replace(job, state="cancelled") if job and job.is_open else None)
        return self.refresh(jobs)

    def _post(self, job: Job) -> None:
        """Workers that see the workspace read the spec there, so only the others get it through Redis."""
        spec = self.ledger.spec(job.id) if STORE_QUEUE in job.queues else None
        self.board.change(job.id, lambda posted: None if posted else job, **{"spec": spec} if spec else {})

    def _reconcile(self, known: Job, posted: Job | None) -> Job:
        if posted and (posted.state, posted.attempts) == (known.state, known.attempts):
            return posted
        with self.ledger.lock():  # another command may be following the same job
            job, (posted,) = self.ledger.job(known.id), self.board.jobs([known.id])
            if not job.is_open:
                return job
            if posted is None:
                self._post(job)
                return job
            parts = self._collect(job) if posted.state == "done" else {}
            self.ledger.save(posted, **parts)
        if not posted.is_open:
            self.board.drop_parts(posted.id)
        return posted

    def _collect(self, job: Job) -> dict[str, bytes]:
        """Rules go straight to where a class looks for them, with or without a broker."""
        result = self.board.read(job.id, "result")
        if result is None:
            self.board.change(job.id, lambda _: replace(job, state="queued"))
            raise BrokerError(f"the broker at {self.board.broker.label} lost the result of job {job.id}; try again")
        if job.kind != "rules":
            return {"result": result}
        spec = msgspec.json.decode(self.ledger.spec(job.id) or b"", type=RulesSpec)
        files = {name: self._workspace / file for name, file in spec.files.items()}
        save_rules(files, msgspec.json.decode(result, type=dict[str, list[Candidate]]))
        return {}


class _Absence:
    """Says at once that something is missing, and gives up if it stays so."""

    def __init__(self, message: str, patience: float) -> None:
        self._message, self._patience = message, patience
        self._since: float | None = None

    def note(self, *, is_absent: bool) -> None:
        if not is_absent:
            self._since = None
        elif self._since is None:
            self._since = time.monotonic()
            log.info("Waiting up to %.0f s: %s.", self._patience, self._message)
        elif time.monotonic() - self._since > self._patience:
            raise JobError(f"{self._message}; run the command again once that is mended") from None
