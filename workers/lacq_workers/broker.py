"""Redis as Celery's broker and result backend, and as the list of live workers."""

import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import redis
from kombu.exceptions import OperationalError
from redis.backoff import NoBackoff
from redis.retry import Retry

from kgstore.errors import InputError
from lacq_workers.records import BrokerError, Worker

TASK = "lacq.run"
PRESENCE_SECONDS = 6  # a worker that is silent for longer is taken for dead
_TIMEOUT = 2.5  # seconds
_WORKERS = "lacq:workers"
_CA = "ssl_ca_certs"
# kombu's default keys are shared by every app on a database, whose long tasks lacq's workers would deliver again.
_OWN_KEYS = {f"{name}_key": f"lacq.{name}" for name in ("unacked", "unacked_index", "unacked_mutex")}


def queue_name(place: str) -> str:
    """Only workers of the same release give the same results, so each release has its own queues."""
    return f"lacq.{version('lacq')}.{place}"


STORE_QUEUE = queue_name("neo4j")


class Broker:
    """Its `label` is the URL without the user and the password, and is all that any message shows."""

    def __init__(self, url: str) -> None:
        self.label = _label(url)
        self.url = url.replace(";", "%3B")  # in a password; kombu would split the URL there
        self._address, self._tls = self.url.partition("?")[0], _tls_options(url)
        retry = Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,))  # a restart leaves stale connections
        self._client = redis.Redis.from_url(
            self._address,
            socket_timeout=_TIMEOUT,
            socket_connect_timeout=_TIMEOUT,
            retry=retry,
            protocol=2,
            **self._tls,
        )

    @contextmanager
    def redis(self) -> Iterator[Any]:
        """A Redis client. Within the block, its failures and Celery's become `BrokerError`."""
        try:
            yield self._client
        except redis.AuthenticationError:
            raise BrokerError(f"the broker at {self.label} refused the password, or needs one") from None
        except redis.ResponseError as error:
            raise BrokerError(f"the broker at {self.label} failed: {error}") from None
        except (redis.RedisError, OperationalError, RuntimeError) as error:  # the last two are from Celery
            if isinstance(error.__context__, ssl.SSLCertVerificationError):
                raise BrokerError(
                    f"the certificate of the broker at {self.label} is not trusted: {error.__context__.verify_message};"
                    f" for a private CA, end the URL with ?{_CA}=FILE"
                ) from None
            raise BrokerError(f"cannot reach the broker at {self.label}; check that Redis is running there") from None

    def check(self) -> None:
        with self.redis() as client:
            client.ping()

    def send(self, job_id: str, queue: str, spec: str | None = None, *, retries: int = 0) -> None:
        with self.redis():
            self.app.send_task(TASK, [spec], task_id=job_id, queue=queue, retries=retries, argsrepr="()")

    def task_meta(self, job_id: str) -> dict[str, Any]:
        with self.redis():
            return dict(self.app.backend.get_task_meta(job_id))

    def forget(self, job_id: str) -> None:
        with self.redis():
            self.app.backend.forget(job_id)

    def revoke(self, job_id: str) -> None:
        """Tell every worker to drop the job, and to end the process that is running it."""
        with self.redis():
            self.app.control.revoke(job_id, terminate=True)

    def are_empty(self, queues: Sequence[str]) -> bool:
        with self.redis() as client:
            return not client.exists(*queues)

    def announce(self, worker: Worker, seconds: float = PRESENCE_SECONDS) -> None:
        """List a worker for a while.

        Celery's own heartbeats and `inspect` fall silent while a worker reconnects or finishes its last jobs, which
        would then be sent again (test_redis_may_restart_in_mid_job, test_a_stopping_worker_keeps_its_job).
        """
        with self.redis() as client, client.pipeline() as both:
            both.set(f"lacq:worker:{worker.name}", msgspec.json.encode(worker), px=max(1, int(seconds * 1000)))
            both.sadd(_WORKERS, worker.name).execute()

    def workers(self) -> list[Worker]:
        with self.redis() as client:
            names = sorted(client.smembers(_WORKERS))
            found = client.mget([b"lacq:worker:" + name for name in names])
            if expired := [name for name, content in zip(names, found, strict=True) if content is None]:
                client.srem(_WORKERS, *expired)
        return [msgspec.json.decode(content, type=Worker) for content in found if content]

    @cached_property
    def app(self) -> Any:
        from celery import Celery

        app = Celery("lacq", loader="app", include=["lacq_workers.tasks"], set_as_current=False)
        # As settings, these URLs would yield to another project's CELERY_* environment variables.
        app.backend_cls, connect = self._address, app.connection_for_write
        app.connection_for_read = app.connection_for_write = lambda _=None, **options: connect(self._address, **options)
        once_more = {"max_retries": 1, "interval_start": 0}
        app.conf.update(
            broker_use_ssl=self._tls or False,
            broker_transport_options={"socket_timeout": 4 * _TIMEOUT, "socket_connect_timeout": _TIMEOUT, **_OWN_KEYS},
            broker_connection_timeout=_TIMEOUT,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            task_publish_retry_policy=once_more,
            accept_content=["json"],
            control_exchange="lacq",  # another app's commands are not for these workers
            redis_backend_use_ssl=self._tls or None,
            redis_socket_timeout=_TIMEOUT,
            redis_socket_connect_timeout=_TIMEOUT,
            result_backend_transport_options={"retry_policy": once_more},
            result_extended=True,  # with the worker's name and the number of retries
            result_expires=timedelta(weeks=1),
        )
        return app


def _label(url: str) -> str:
    """A URL that does not parse is not repeated, since any part of it may be the password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = re.fullmatch(r"(/[0-9]*)?", parts.path) and not parts.fragment
        is_plain = is_plain and bool(not parts.query or re.fullmatch(rf"rediss://[^?]*\?{_CA}=[^&@]+", url))
        if url.startswith(("redis://", "rediss://")) and parts.hostname and parts.port != 0 and is_plain:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    raise InputError("a broker's URL has the form redis://[:PASSWORD@]HOST[:PORT][/DB], the password percent-encoded")


def _tls_options(url: str) -> dict[str, Any]:
    if not url.startswith("rediss://"):
        return {}
    options: dict[str, Any] = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    if file := unquote(urlsplit(url).query.partition("=")[2]):
        try:
            ssl.create_default_context(cafile=file)
        except OSError as error:
            raise InputError(f"the broker's {_CA}, {file}, is no readable file of PEM certificates") from error
        options[_CA] = str(Path(file).absolute())
    return options
