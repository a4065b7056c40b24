"""Names that the user has merged. The workspace keeps them for later ingests."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from kgstore.errors import InputError
from kgstore.files import atomic_write
from kgstore.readers.name_lists import read_groups
from kgstore.readers.source import existing_file
from lacq.workspace.workspace import Location, Workspace

SYNONYMS = "synonyms.json"


def load_synonyms(workspace: Workspace) -> dict[str, str]:
    """Each merged name, and the name that stands for it."""
    path = workspace.path / SYNONYMS
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, str]) if path.exists() else {}
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def save_synonyms(workspace: Workspace, synonyms: Mapping[str, str]) -> None:
    with atomic_write(workspace.path / SYNONYMS) as stream:
        stream.write(msgspec.json.format(msgspec.json.encode(synonyms, order="deterministic")))


def extended(synonyms: Mapping[str, str], more: Location | Mapping[str, str]) -> dict[str, str]:
    """`synonyms` with the groups of a file, each merged into its first name, or with new names for old ones."""
    if isinstance(more, Mapping):  # a class may get a former name back
        merged, listed = {name: first for name, first in synonyms.items() if more.get(first) != name}, more
    else:
        merged, listed = dict(synonyms), _listed(Path(more))
    for name, first in listed.items():
        old, new = _final(merged, name), _final(merged, first)
        if old != new:
            merged[old] = new
    return {name: _final(merged, name) for name in merged}


def _listed(path: Path) -> dict[str, str]:
    file = existing_file(path)
    groups = read_groups(file)
    if not groups:
        raise file.error("no line has two names; write a group a line, such as: tire, tyre")
    listed: dict[str, str] = {}
    for first, *others in groups:
        for name in others:
            if name != first and listed.setdefault(name, first) != first:
                raise file.error(f"{name!r} is listed under both {listed[name]!r} and {first!r}; keep one")
    return listed


def _final(synonyms: Mapping[str, str], name: str) -> str:
    while name in synonyms:
        name = synonyms[name]
    return name
