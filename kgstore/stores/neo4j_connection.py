"""A connection to Neo4j: transactions, retries and error messages."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

import neo4j
from neo4j import exceptions
from neo4j._exceptions import BoltError  # raised when the port is not Bolt's

from kgstore.errors import StoreError
from kgstore.stores.database import Run

T = TypeVar("T")

logging.getLogger("neo4j").addHandler(logging.NullHandler())  # failures are reported once, as errors

OLDEST_SERVER = (5, 26)
_CONNECT_SECONDS = 1.5
_LOGIN_SECONDS = 4
_IDLE_SECONDS = 1  # a connection that has rested may have been cut, by a restart or a firewall
_RETRY_SECONDS = 3.7  # outlasts a short outage, and a server that has stopped is still reported within five seconds
_RETRY_PAUSE = 0.25

# A constraint binds only nodes that have its property, and `lacq_key` is lacq's alone.
_KEYED = ("Workspace", "Class", "Rule", "Answer", "Look", "Load", "Pack")
_CONSTRAINTS = {f"lacq_{label.lower()}": f"FOR (n:{label}) REQUIRE n.lacq_key IS UNIQUE" for label in _KEYED}


class Neo4jConnection:
    """Runs queries with `$workspace` bound. Connecting checks the server's version and creates lacq's constraints."""

    def __init__(self, uri: str, auth: tuple[str, str], workspace: str) -> None:
        self.workspace, self._uri, self._has_password = workspace, uri, bool(auth[1])
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()  # in a cluster, no read is older than an earlier one
        with self._errors():
            self._driver = neo4j.GraphDatabase.driver(
                uri,
                auth=auth,
                connection_timeout=_CONNECT_SECONDS,
                connection_acquisition_timeout=_LOGIN_SECONDS,
                liveness_check_timeout=_IDLE_SECONDS,
                max_transaction_retry_time=_RETRY_SECONDS,
                initial_retry_delay=_RETRY_PAUSE,
                retry_delay_multiplier=1,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def read(self, query: str, /, **parameters: object) -> list[list[Any]]:
        with self._session() as session:
            return session.execute_read(lambda transaction: self._runner(transaction)(query, **parameters))

    def execute(self, query: str, /, **parameters: object) -> list[list[Any]]:
        """Run one query in a write transaction of its own."""
        return self.write(lambda run: run(query, **parameters))

    def write(self, work: Callable[[Run], T]) -> T:
        with self._session() as session:
            try:
                return session.execute_write(lambda transaction: work(self._runner(transaction)))
            except exceptions.IncompleteCommit:  # the driver does not retry this one
                return session.execute_write(lambda transaction: work(self._runner(transaction)))

    @contextmanager
    def holding(self, query: str) -> Iterator[None]:
        """Hold a query's locks, with no time limit, and then roll it back. A cut connection releases them early."""

        def begin(session: neo4j.Session) -> neo4j.Transaction:
            transaction = session.begin_transaction(timeout=0)
            self._runner(transaction)(query)
            return transaction

        with self._session() as session, self._session() as second:
            try:
                transaction = begin(session)
            except (exceptions.ServiceUnavailable, exceptions.SessionExpired):  # the driver does not retry this one
                self.execute("RETURN 1")  # waits for the server to be back
                transaction = begin(second)
            try:
                yield
            finally:
                with suppress(exceptions.DriverError, exceptions.Neo4jError):
                    transaction.close()

    def browser(self) -> str:
        """Where this server offers Neo4j Browser. An account that may not read settings gets the usual port."""
        uri = urlsplit(self._uri)
        scheme, port = ("https", "7473") if "+s" in uri.scheme else ("http", "7474")
        names = [f"server.{scheme}.{use}_address" for use in ("listen", "advertised")]
        with suppress(StoreError):
            query = "SHOW SETTINGS $names YIELD name, value, isExplicitlySet WHERE isExplicitlySet RETURN name, value"
            for _, value in sorted(self.read(query, names=names))[:1]:
                port = value.rpartition(":")[2]
        return f"{scheme}://{re.sub(r':[0-9]+$', '', uri.netloc)}:{port}/browser/"

    def close(self) -> None:
        self._driver.close()

    def _prepare(self) -> None:
        with self._errors():
            try:
                agent = self._driver.get_server_info().agent
            except exceptions.ConfigurationError:  # raised at login by a server that cannot turn notifications off
                agent = "older than 5.7"
        version = tuple(int(part) for part in re.findall(r"\d+\b", agent)[:2])
        if version < OLDEST_SERVER:
            raise StoreError(f"lacq needs Neo4j 5.26 or later, and {self._uri} is {agent}")
        # A write transaction goes to a cluster's leader, so the first bookmark is up to date.
        present = {name for (name,) in self.execute("SHOW CONSTRAINTS YIELD name")}
        for name in _CONSTRAINTS.keys() - present:
            self.execute(f"CREATE CONSTRAINT {name} IF NOT EXISTS {_CONSTRAINTS[name]}")

    def _runner(self, transaction: neo4j.ManagedTransaction | neo4j.Transaction) -> Run:
        def run(query: str, /, **parameters: object) -> list[list[Any]]:
            return transaction.run(query, {"workspace": self.workspace, **parameters}).values()

        return run

    @contextmanager
    def _session(self) -> Iterator[neo4j.Session]:
        with self._errors(), self._driver.session(bookmark_manager=self._bookmarks) as session:
            yield session

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except exceptions.AuthError as error:
            cause = "refused the password; check" if self._has_password else "needs a password; set"
            raise StoreError(f"Neo4j at {self._uri} {cause} NEO4J_PASSWORD (and NEO4J_USERNAME)") from error
        except exceptions.Neo4jError as error:
            raise StoreError(f"Neo4j at {self._uri} failed: {' '.join(str(error.message).split())}") from error
        except (exceptions.DriverError, BoltError) as error:
            raise StoreError(f"cannot reach Neo4j at {self._uri}; check that it is running, and try again") from error
