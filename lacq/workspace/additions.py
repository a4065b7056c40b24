"""The record that a workspace's data is an earlier version of it plus additions, so that classifiers can be kept."""

import msgspec

from kgstore.files import atomic_write
from lacq.workspace.features import features_version
from lacq.workspace.workspace import ADDITIONS, Workspace

Versions = tuple[str, str]
"""Of the graph and of the features."""


class _Record(msgspec.Struct):
    versions: Versions
    origin: Versions


def versions_of(workspace: Workspace) -> Versions:
    return workspace.store.version(), features_version(workspace)


def origin_of(workspace: Workspace, versions: Versions) -> Versions:
    """Data that is not on record as an addition is its own origin."""
    try:
        record = msgspec.json.decode((workspace.path / ADDITIONS).read_bytes(), type=_Record)
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return versions
    return record.origin if record.versions == versions else versions


def record_addition(workspace: Workspace, versions: Versions, origin: Versions) -> None:
    with atomic_write(workspace.path / ADDITIONS) as stream:
        stream.write(msgspec.json.encode(_Record(versions, origin)))
