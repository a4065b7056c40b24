"""The shared state in Redis: which workers are alive, and who holds which job."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar

import msgspec

from lacq_workers.broker import Broker
from lacq_workers.records import Job, Worker

T = TypeVar("T")
Part = Literal["spec", "result"]

PRESENCE_SECONDS = 6  # a worker that is silent for longer is taken for dead
_KEEP_SECONDS = 7 * 24 * 3600
_OPEN, _WORKERS = "lacq:open", "lacq:workers"


class Board:
    """Redis may lose all of it: workers announce themselves again, and jobs are restored from their workspace."""

    def __init__(self, broker: Broker) -> None:
        self.broker = broker

    def announce(self, worker: Worker) -> None:
        with self.broker.redis() as client, client.pipeline() as both:
            both.set(f"lacq:worker:{worker.name}", msgspec.json.encode(worker), ex=PRESENCE_SECONDS)
            both.sadd(_WORKERS, worker.name).execute()

    def withdraw(self, worker: Worker) -> None:
        with self.broker.redis() as client:
            client.delete(f"lacq:worker:{worker.name}")

    def workers(self) -> list[Worker]:
        return self._listed(_WORKERS, "worker", Worker)

    def open_jobs(self) -> list[Job]:
        return self._listed(_OPEN, "job", Job)

    def jobs(self, ids: Sequence[str]) -> list[Job | None]:
        with self.broker.redis() as client:
            return [_decoded(found, Job) for found in client.mget([f"lacq:job:{job_id}" for job_id in ids])]

    def change(self, job_id: str, update: Callable[[Job | None], Job | None], **parts: bytes) -> Job | None:
        """Atomically store what `update` makes of a job, along with any `Part`. If it returns None, nothing changes."""
        key = f"lacq:job:{job_id}"

        def attempt(pipe: Any) -> Job | None:
            job = update(_decoded(pipe.get(key), Job))
            if job is not None:
                pipe.multi()
                for name, content in {"job": msgspec.json.encode(job), **parts}.items():
                    pipe.set(f"lacq:{name}:{job_id}", content, ex=_KEEP_SECONDS)
                (pipe.sadd if job.is_open else pipe.srem)(_OPEN, job_id)
            return job

        with self.broker.redis() as client:
            changed: Job | None = client.transaction(attempt, key, value_from_callable=True)
        return changed

    def read(self, job_id: str, part: Part) -> bytes | None:
        with self.broker.redis() as client:
            content: bytes | None = client.get(f"lacq:{part}:{job_id}")
        return content

    def drop_parts(self, job_id: str) -> None:
        with self.broker.redis() as client:
            client.delete(f"lacq:spec:{job_id}", f"lacq:result:{job_id}")

    def is_empty(self, queue: str) -> bool:
        with self.broker.redis() as client:
            return not client.exists(queue)

    def _listed(self, index: str, prefix: str, kind: type[T]) -> list[T]:
        with self.broker.redis() as client:
            names = sorted(client.smembers(index))
            found = client.mget([f"lacq:{prefix}:".encode() + name for name in names])
            if expired := [name for name, content in zip(names, found, strict=True) if content is None]:
                client.srem(index, *expired)
        return [value for content in found if (value := _decoded(content, kind)) is not None]


def _decoded(content: bytes | None, kind: type[T]) -> T | None:
    """What cannot be read counts as lost."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(content or b"", type=kind)
    return None
