"""Checking class names. Two that differ only in letter case or white space are probably one class."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from unicodedata import normalize

from kgstore.errors import InputError

MAX_NAME_LENGTH = 200

log = logging.getLogger("lacq")


def check_name(name: str, synonyms: Mapping[str, str]) -> None:
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise InputError(f"a class needs a name of 1 to {MAX_NAME_LENGTH} characters")
    if name in synonyms:
        raise InputError(f"{name!r} was renamed or merged, and is now {synonyms[name]!r}; use that name")


def check_spelling(name: str, existing: Collection[str], overlaps: Collection[str] = ()) -> None:
    """Refuse a new name that would compete with another spelling of itself, and point out those that exist."""
    twins = sorted(other for other in {*existing} - {name, *overlaps} if _folded(other) == _folded(name))
    if name in existing:
        if twins:
            log.info(_notice([name, *twins]))
    elif twins:
        raise InputError(
            f"{name!r} differs from {twins[0]!r} only in letter case or spaces, and the two would compete;"
            f" use {twins[0]!r}, or choose another name"
        )
    elif name != name.strip():
        raise InputError(f"{name!r} starts or ends with a space; use {name.strip()!r}")


def spelling_notices(names: Iterable[str], most: int = 5) -> list[str]:
    """A sentence for each of the first few groups of such names."""
    groups = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[_folded(name)].append(name)
    notices = [_notice(group) for group in groups.values() if len(group) > 1]
    return notices[:most] + [f"So do {len(notices) - most:,} more groups of names."] * (len(notices) > most)


def _folded(name: str) -> str:
    return " ".join(normalize("NFC", name).casefold().split())


def _notice(names: list[str]) -> str:
    return (
        f"{' and '.join(map(repr, names))} differ only in letter case or spaces, and compete as separate classes;"
        " `lacq rename --merge` joins them."
    )
