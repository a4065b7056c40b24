"""The workspace's features, matched to its objects."""

from contextlib import suppress

import numpy as np

from kgstore.files import atomic_write
from lacq.items import Appearance
from lacq.stored_features import features_version, load_features
from lacq.workspace import Workspace


def load_appearance(workspace: Workspace) -> Appearance | None:
    """Matching a million ids takes a while, so the match is cached."""
    snapshot, version, features = workspace.snapshot(), features_version(workspace), load_features(workspace)
    if features is None:
        return None
    if features_version(workspace) != version:  # replaced between the two reads
        return load_appearance(workspace)
    path = workspace.cache_folder("appearance", [snapshot.version, version], keep=2) / "rows.npy"
    with suppress(OSError, ValueError, EOFError):  # a missing or damaged match is made again
        return Appearance(features.vectors, np.load(path))
    appearance = Appearance.of(snapshot.nameless, features)
    with atomic_write(path) as stream:
        np.save(stream, appearance.row_of)
    return appearance
