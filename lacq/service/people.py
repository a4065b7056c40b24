"""Who is answering just now, and what each has on their screen."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from threading import Event, Lock

from lacq.core.query import Query

RESERVED_SECONDS = 180


@dataclass(frozen=True, eq=False)
class _Reservation:
    queries: frozenset[Query]
    until: float
    released: Event


class People:
    """It is kept in memory only: losing it costs at most a question that two people both answer."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._browsers: dict[str, set[str]] = defaultdict(set)
        self._reservations: dict[tuple[str, str], _Reservation] = {}

    def enter(self, person: str, browser: str) -> bool:
        """Note that a name was entered, and say whether another browser has entered it too."""
        with self._lock:
            self._browsers[person].add(browser)
            return len(self._browsers[person]) > 1

    def reserve(self, target: str, person: str, queries: Collection[Query]) -> Event:
        """In place of what this person had before. The event is set when they have moved on."""
        reservation = _Reservation(frozenset(queries), time.monotonic() + RESERVED_SECONDS, Event())
        self.release(target, person)
        with self._lock:
            self._reservations[target, person] = reservation
        return reservation.released

    def release(self, target: str, person: str) -> None:
        with self._lock:
            if reservation := self._reservations.pop((target, person), None):
                reservation.released.set()

    def release_all(self) -> None:
        for key in list(self._reservations):
            self.release(*key)

    def reserved_by_others(self, target: str, person: str) -> frozenset[Query]:
        with self._lock:
            now = time.monotonic()
            self._reservations = {key: held for key, held in self._reservations.items() if held.until > now}
            theirs = (held for (name, by), held in self._reservations.items() if name == target and by != person)
            return frozenset(query for held in theirs for query in held.queries)
