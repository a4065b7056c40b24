"""What each ingest did to the objects that were already stored.

Exports, surveys and spot checks hold ids, and outlive an ingest that gives those ids to other boxes. Each notes how
many revisions came before it, so that the later ones can be applied to it.
"""

from collections.abc import Sequence

import msgspec

from kgstore.errors import InputError
from kgstore.files import atomic_write
from lacq.workspace.workspace import REVISIONS, Workspace


class Revision(msgspec.Struct, frozen=True):
    moves: dict[str, str | None]  # the new id, or None where the box has gone
    images: list[str]  # those whose objects changed, other than by gaining unnamed ones


def load_revisions(workspace: Workspace) -> list[Revision]:
    """The oldest first."""
    workspace.finish_ingest()
    path = workspace.path / REVISIONS
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Revision])
    except FileNotFoundError:
        return []
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is damaged ({error}); delete it, and use no export, survey or spot check that was made until now"
        ) from error


def stage_revision(workspace: Workspace, draft: Workspace, revision: Revision) -> None:
    if revision.moves or revision.images:
        revisions = [*load_revisions(workspace), revision]
        with atomic_write(draft.path / REVISIONS) as stream:
            stream.write(msgspec.json.encode(revisions))


def followed(ids: Sequence[str], revisions: Sequence[Revision]) -> tuple[str, ...] | None:
    """The ids that these objects have after the revisions, or None if one has gone."""
    for revision in revisions:
        moved = [new for each in ids if (new := revision.moves.get(each, each)) is not None]
        if len(moved) < len(ids):
            return None
        ids = moved
    return tuple(ids)


def moved_ids(revisions: Sequence[Revision]) -> set[str]:
    """The ids that a box has left."""
    return {each for revision in revisions for each in revision.moves}
