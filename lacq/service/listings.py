"""Sorted lists of labels that people are reading. Corrections retrain the model, which must not reorder them."""

import secrets
from dataclasses import dataclass
from threading import Lock

from kgstore.graph import Rows
from lacq.core.labels import Labels

_KEPT = 16  # each may hold a probability for the whole pool


@dataclass(frozen=True, eq=False)
class Listing:
    about: object  # what must be the same for it to serve again
    labels: Labels
    rows: Rows  # of `labels`, in order


class Listings:
    """Keeps those that were read last."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._kept: dict[str, Listing] = {}

    def add(self, listing: Listing) -> str:
        key = secrets.token_hex(8)
        with self._lock:
            self._kept = dict([*self._kept.items(), (key, listing)][-_KEPT:])
        return key

    def get(self, key: str | None) -> Listing | None:
        with self._lock:
            if key in self._kept:
                self._kept[key] = self._kept.pop(key)
            return self._kept.get(key or "")
