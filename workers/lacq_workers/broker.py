"""Connections to Redis: a plain one for records, and Celery's for messages."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from kgstore.errors import InputError
from lacq_workers.records import BrokerError

TASK = "lacq.run"
_TIMEOUT = 2.5  # seconds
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
        try:
            yield self._client
        except redis.AuthenticationError:
            raise BrokerError(f"the broker at {self.label} refused the password, or needs one") from None
        except redis.ResponseError as error:
            raise BrokerError(f"the broker at {self.label} failed: {error}") from None
        except redis.RedisError as error:
            if isinstance(error.__context__, ssl.SSLCertVerificationError):
                raise BrokerError(
                    f"the certificate of the broker at {self.label} is not trusted: {error.__context__.verify_message};"
                    f" for a private CA, end the URL with ?{_CA}=FILE"
                ) from None
            raise self._unreachable() from None

    def check(self) -> None:
        with self.redis() as client:
            client.ping()

    def send(self, job_id: str, queue: str) -> None:
        """A message only names a job, so one that arrives twice or late does no harm."""
        from kombu.exceptions import OperationalError

        try:
            with self.redis(), self.app.connection_for_write(self._address) as connection:
                self.app.send_task(TASK, args=[job_id], queue=queue, ignore_result=True, connection=connection)
        except OperationalError:
            raise self._unreachable() from None

    @cached_property
    def app(self) -> Any:
        """Celery delivers. Attempts, results and recovery are the board's, so there is no result backend."""
        from celery import Celery

        app = Celery("lacq", loader="app", include=["lacq_workers.tasks"], set_as_current=False)
        app.backend_cls = "disabled"  # as a setting, it would yield to another project's CELERY_RESULT_BACKEND
        app.conf.update(
            broker_read_url=self._address,
            broker_write_url=self._address,
            broker_use_ssl=self._tls or False,
            broker_transport_options={"socket_timeout": 4 * _TIMEOUT, "socket_connect_timeout": _TIMEOUT, **_OWN_KEYS},
            broker_connection_timeout=_TIMEOUT,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
            accept_content=["json"],
            task_ignore_result=True,
            task_acks_late=True,  # with a prefetch of one, a busy worker leaves messages to the idle ones
            worker_prefetch_multiplier=1,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_enable_remote_control=False,
            worker_lost_wait=1,
            worker_proc_alive_timeout=60,
            worker_log_format="%(asctime)s %(message)s",
            worker_task_log_format="%(asctime)s %(message)s",
        )
        return app

    def _unreachable(self) -> BrokerError:
        return BrokerError(f"cannot reach the broker at {self.label}; check that Redis is running there")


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
