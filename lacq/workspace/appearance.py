"""The workspace's features, matched to its objects."""

from lacq.core.array_cache import kept_array
from lacq.core.items import Appearance
from lacq.workspace.features import features_version, load_features
from lacq.workspace.workspace import Workspace


def load_appearance(workspace: Workspace) -> Appearance | None:
    """Matching a million ids takes a while, so the match is cached."""
    snapshot, version, features = workspace.snapshot(), features_version(workspace), load_features(workspace)
    if features is None:
        return None
    if features_version(workspace) != version:  # replaced between the two reads
        return load_appearance(workspace)
    folder = workspace.cache_folder("appearance", [snapshot.version, version], keep=2)
    row_of = kept_array(folder, "rows", lambda: Appearance.of(snapshot.nameless, features).row_of)
    return Appearance(features.vectors, row_of)
