"""Recovery. Every worker and every waiting command keeps watch, so it takes only one survivor."""

import time
from collections.abc import Collection, Sequence

from lacq_workers.board import Board
from lacq_workers.records import Job, Worker

_GRACE_SECONDS = 3  # enough for a message to be claimed, and for workers to reappear after Redis restarts


class Watch:
    """Sends a job again once its worker or its message has been missing for a while."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._missing_since: dict[tuple[Job, str], float] = {}

    def look(self, jobs: Sequence[Job], workers: Sequence[Worker]) -> None:
        now, names = time.monotonic(), {worker.name for worker in workers}
        queued = [job for job in jobs if job.state == "queued"]
        empty = {queue for queue in served(workers) if queued and self._board.is_empty(queue)}
        missing = [(job, queue) for job in queued for queue in job.queues if queue in empty]
        missing += [(job, "") for job in jobs if job.state == "running" and job.worker not in names]
        self._missing_since = {key: self._missing_since.get(key, now) for key in missing}
        for job, queue in missing:
            if now - self._missing_since[job, queue] > _GRACE_SECONDS:
                del self._missing_since[job, queue]
                if queue:
                    self._board.broker.send(job.id, queue)
                else:
                    retry(self._board, job, f"worker {job.worker} was lost")

    def forget(self) -> None:
        """What was missing before the broker went away proves nothing."""
        self._missing_since.clear()


def served(workers: Collection[Worker]) -> set[str]:
    return {queue for worker in workers for queue in worker.queues}


def offer(board: Board, jobs: Sequence[Job]) -> None:
    """Send each job to all of its queues that have a worker. The first to claim it runs it."""
    queues = served(board.workers())
    for job in jobs:
        for queue in queues.intersection(job.queues):
            board.broker.send(job.id, queue)


def retry(board: Board, held: Job, cause: str) -> None:
    """End an attempt, unless someone else has, and start the next if any is left."""
    job = board.change(held.id, lambda job: job.interrupted(cause) if job and job.is_attempt(held) else None)
    if job and job.is_open:
        offer(board, [job])
