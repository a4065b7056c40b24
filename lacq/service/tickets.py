"""A ticket says what was put on a screen, so that a reply can be stored whatever has happened since.

It is signed, since the coverage of a rule that a client made up could reveal a withheld name.
"""

import hmac
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from functools import cached_property
from threading import Lock

import msgspec

from kgstore.errors import InputError
from kgstore.files import atomic_write
from lacq.core.query import Query
from lacq.questions import BY_KIND
from lacq.questions.objects import ObjectQuery
from lacq.workspace.revisions import followed, load_revisions
from lacq.workspace.workspace import Workspace


class StaleError(InputError):
    """What a page asks to act on is no longer as the page has it."""


class _Content(msgspec.Struct, array_like=True):
    target: str
    kind: str
    subjects: list[tuple[str, ...]]
    revisions: int  # how many the workspace had, which tells what the ids meant
    after: int


class Tickets:
    """The caller holds the store."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lock = Lock()

    def issue(self, queries: Sequence[Query], after: int = 0) -> str:
        """The queries are of one kind and class. Answers numbered up to `after` are being asked for again."""
        subjects, revisions = [query.subject for query in queries], len(load_revisions(self._workspace))
        content = _Content(queries[0].target, queries[0].kind, subjects, revisions, after)
        text = urlsafe_b64encode(msgspec.json.encode(content)).decode()
        return f"{text}.{self._signature(text)}"

    def redeem(self, ticket: str, target: str) -> tuple[list[Query | None], int]:
        """The queries under their objects' present ids, with None where a box has gone; and `after`."""
        text, _, signature = ticket.rpartition(".")
        if not (ticket.isascii() and hmac.compare_digest(signature, self._signature(text))):
            raise StaleError("this question is no longer being asked")
        content = msgspec.json.decode(urlsafe_b64decode(text), type=_Content)
        if content.target != target:
            raise StaleError(f"this question is not about {target!r}")
        if content.kind != ObjectQuery.kind:
            return [BY_KIND[content.kind].about(target, subject) for subject in content.subjects], content.after
        later, graph = load_revisions(self._workspace)[content.revisions :], self._workspace.snapshot().nameless
        now = (followed(ids, later) for ids in content.subjects)
        queries = [ObjectQuery(target, ids) if ids and graph.rows_of(ids).min() >= 0 else None for ids in now]
        return list(queries), content.after

    def _signature(self, text: str) -> str:
        with self._lock:  # or two first requests could each make a key
            return hmac.new(self._key, text.encode(), "sha256").hexdigest()[:32]

    @cached_property
    def _key(self) -> bytes:
        """It is kept, so that a ticket outlives the service."""
        file = self._workspace.cache_folder("tickets", "key") / "key"
        if not file.exists():
            with atomic_write(file, mode=0o600) as stream:
                stream.write(secrets.token_bytes(32))
        return file.read_bytes()
