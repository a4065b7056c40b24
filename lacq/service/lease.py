"""Holding a workspace's store only while it is in use."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from threading import Lock, RLock, Timer

from kgstore.errors import StoreError
from kgstore.records import Answer, RuleRecord
from kgstore.rules.rule import Rule
from kgstore.stores import EMBEDDED
from lacq.workspace.workspace import Workspace

IDLE_SECONDS = 0.5  # a command waits 3 s for the embedded store


class Lease:
    """Any number of threads enter it to use the store. Once all have left, the embedded store is let go."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._lock = Lock()
        self._users = 0
        self._timer = Timer(IDLE_SECONDS, self._let_go)
        self._failure: StoreError | None = None

    def __enter__(self) -> None:
        failure = self._failure
        with self._lock:
            if self._failure and self._failure is not failure:
                raise self._failure  # we queued behind a try that failed, and each further one would wait as long
            self._timer.cancel()
            if not self._users:
                self._open()
            self._users += 1

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        """A server's connection is kept unless it has failed: a restarted local Neo4j may be on another port."""
        with self._lock:
            self._users -= 1
            if not self._users and (self.workspace.manifest.store == EMBEDDED or isinstance(error, StoreError)):
                self._timer = Timer(IDLE_SECONDS, self._let_go)
                self._timer.start()

    def close(self) -> None:
        self._timer.cancel()
        self._let_go()

    def _open(self) -> None:
        """A command may have added photographs meanwhile, or moved the workspace to another store."""
        manifest = Workspace(self.workspace.path, create=False).manifest
        if manifest.store != self.workspace.manifest.store:
            self.workspace.close()
        self.workspace.manifest = manifest
        try:
            _ = self.workspace.store
        except StoreError as error:
            self._failure = error
            raise

    def _let_go(self) -> None:
        with self._lock:
            if not self._users:
                self.workspace.close()


class LeasedAnswerLog:
    """The store as an `AnswerLog` that outlives its being closed. It rereads the answers only when told to."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._lock = RLock()  # or a slow read could put back an older list
        self._answers: list[Answer] = []
        self._coverage = lru_cache(maxsize=4096)(self._count)

    def refresh(self) -> None:
        with self._lease, self._lock:
            self._answers = self._lease.workspace.store.answers()

    def answers(self) -> list[Answer]:
        return self._answers

    def add_answer(self, answer: Answer, rule: RuleRecord | None = None) -> Answer:
        with self._lease:
            added = self._lease.workspace.store.add_answer(answer, rule)
            self.refresh()
        return added

    def revise(
        self,
        *,
        withdraw: Collection[int] = (),
        add: Sequence[Answer] = (),
        rules: Mapping[int, RuleRecord] | None = None,
    ) -> None:
        with self._lease:
            self._lease.workspace.store.revise(withdraw=withdraw, add=add, rules=rules)
            self.refresh()

    def asked_rules(self) -> dict[int, RuleRecord]:
        with self._lease:
            return self._lease.workspace.store.asked_rules()

    def coverage(self, rule: Rule) -> int:
        """It is counted again once the data or any class's published labels have changed."""
        with self._lease:
            store = self._lease.workspace.store
            return self._coverage(rule, (store.version(), frozenset(store.fingerprints().items())))

    def _count(self, rule: Rule, counted_in: object) -> int:
        return self._lease.workspace.store.coverage(rule)
