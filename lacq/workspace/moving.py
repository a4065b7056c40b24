"""Choosing a workspace's store, moving its data there, and backing it up."""

import fnmatch
import shutil
import tempfile
from contextlib import closing, suppress
from os import PathLike
from pathlib import Path

import msgspec

from kgstore.errors import InputError, StoreError
from kgstore.progress import Progress, silent
from kgstore.server.local import LocalServer
from kgstore.stores import EMBEDDED, EMBEDDED_FOLDER, LOCAL, SERVER_FOLDER, open_store
from kgstore.stores.copying import catch_up, copy_store
from kgstore.stores.queries import ANY_ANSWER
from kgstore.stores.store import Store
from lacq.workspace.workspace import MANIFEST, Workspace, digest, is_own

_NOT_BACKED_UP = {"cache", EMBEDDED_FOLDER, SERVER_FOLDER, MANIFEST}


def local_server(workspace: Workspace) -> LocalServer:
    """The Neo4j that `lacq neo4j` manages for this workspace."""
    return LocalServer(workspace.path / SERVER_FOLDER)


def preview_id(workspace: Workspace) -> str:
    """Marks the sample of an embedded store that `browse` puts in the local Neo4j."""
    return digest(["preview", workspace.manifest.id])


def init(workspace: Workspace, store: str = EMBEDDED, *, progress: Progress = silent) -> None:
    """Make `store` the workspace's store, and move everything there.

    It is "embedded", "local" (a Neo4j in the workspace, which is started), or the URI of a Neo4j server.
    The workspace switches only once the copy is complete, and the old store keeps its data.
    """
    if store == LOCAL:
        local_server(workspace).start(progress)
    workspace.close()
    old = workspace.manifest
    with _connect(workspace, store, old.id) as same:
        if store == old.store or (EMBEDDED not in (store, old.store) and _holds_anything(same)):
            workspace.configure(store=store)  # at most the server's address has changed
            return
    if store == LOCAL:
        with _connect(workspace, LOCAL, preview_id(workspace)) as preview:
            preview.database.clear()
    # Under a new id the data cannot mix with an earlier stay's. A second try gets the same id, and clears the first.
    new_id = digest([old.id, str(workspace.path)])
    with _connect(workspace, old.store, old.id) as source, _connect(workspace, store, new_id) as destination:
        if store == EMBEDDED and not _holds_anything(source) and destination.database.read(ANY_ANSWER):
            raise StoreError(
                f"{old.store} holds nothing of this workspace, and the move would erase the earlier answers in "
                f"{workspace.path / EMBEDDED_FOLDER}; check the server, or move that folder away"
            )
        try:
            copied = copy_store(source, destination, progress)
            if source.version() != destination.version():
                raise StoreError("scenes were ingested during the move; try again")
        except Exception:
            with suppress(StoreError):
                destination.database.clear()
            raise
        workspace.configure(store=store, id=new_id)
        source.seal()
        catch_up(source, destination, copied)


def backup(workspace: Workspace, folder: str | PathLike[str], *, progress: Progress = silent) -> Path:
    """Write a complete workspace with an embedded store into a new folder, which appears only when it is whole."""
    target = Path(folder).resolve()
    if is_own(workspace.path, target):
        raise InputError(f"{target} is one of lacq's own places inside the workspace; choose another")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already; a backup goes into a new or empty folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    workspace.close()
    with (
        _connect(workspace, workspace.manifest.store, workspace.manifest.id) as source,
        tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.partial") as scratch,
    ):
        copy = Workspace(Path(scratch, "workspace"))
        copy.configure(**msgspec.structs.asdict(workspace.manifest) | {"id": copy.manifest.id, "store": EMBEDDED})
        with _connect(copy, EMBEDDED, copy.manifest.id) as destination:
            copy_store(source, destination, progress)
        progress("Copying files", 0, None)
        _copy_own_files(workspace.path, copy.path)
        copy.path.replace(target)
    return target


def _copy_own_files(source: Path, copy: Path) -> None:
    """The user's files may share the workspace's folder, and stay behind."""

    def left_out(parent: str, names: list[str]) -> list[str]:
        there = copy / Path(parent).relative_to(source)  # judged in the copy, where no link can lead elsewhere
        return [
            *(_NOT_BACKED_UP if there == copy else ()),
            *fnmatch.filter(names, ".lacq-*.partial"),
            *(name for name in names if not is_own(copy, there / name)),
        ]

    shutil.copytree(source, copy, ignore=left_out, dirs_exist_ok=True)


def _connect(workspace: Workspace, location: str, workspace_id: str) -> closing[Store]:
    return closing(open_store(location, workspace_id=workspace_id, folder=workspace.path))


def _holds_anything(store: Store) -> bool:
    return bool(store.counts().images or store.class_specs() or store.answers())
