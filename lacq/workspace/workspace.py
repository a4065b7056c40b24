"""A folder that records its store and holds features, models and caches."""

import hashlib
import logging
import shutil
import uuid
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import msgspec
from filelock import FileLock

from kgstore.errors import InputError
from kgstore.files import atomic_write, sweep
from kgstore.graph import Snapshot
from kgstore.records import LookMembers
from kgstore.snapshots import MATRICES, cached_snapshot
from kgstore.stores import EMBEDDED, EMBEDDED_FOLDER, SERVER_FOLDER, open_store
from kgstore.stores.store import Store
from lacq.workspace.versioned import read_versioned

Location = str | PathLike[str]

FORMAT = 2
DEFAULT_FOLDER = ".lacq"
MANIFEST = "workspace.json"
STAGED = "staged"  # an ingest's files wait here, in a folder named after the store's version that they belong to
ADDITIONS = "additions.json"
REVISIONS = "revisions.json"
SOURCE_RECORDS = ("source-images.arrow", "source-objects.arrow")
NO_SOURCE_RECORDS = (
    "This workspace was made by lacq 0.1, which kept no masks, keypoints, crowd flags, class numbers or splits. "
    "Exports have them once the source is ingested again."
)
DERIVED = "lacq-"  # starts the name of each folder that lacq may prune; a user's own may lie beside them
_DIGEST_LENGTH = 24
_RESERVED = (
    *(EMBEDDED_FOLDER, SERVER_FOLDER, STAGED, MATRICES, "jobs", "token"),
    *("features.arrow", "embedding.safetensors", "synonyms.json", "descriptions.json"),
    *(ADDITIONS, REVISIONS, *SOURCE_RECORDS),
)
_SHARED = ("results", "cache", "checks")  # folders in which a user's own files may lie beside lacq's
_OWN = (MANIFEST, *_RESERVED, "*.lock", f"results/{DERIVED}*", f"cache/*/{DERIVED}*", "checks/*.json")


class Manifest(msgspec.Struct, frozen=True):
    """The content of `workspace.json`. It never holds a password."""

    format: int
    id: str  # marks this workspace's nodes on a shared server
    store: str = EMBEDDED  # or LOCAL, or a Neo4j URI
    images: tuple[str, ...] = ()  # folders of photographs
    migrated: bool = False  # from format 1, so that its first data has no source records


class Workspace:
    """Opens the workspace at `path`, and makes it if need be. The store is opened on first use."""

    def __init__(self, path: Location = DEFAULT_FOLDER, *, create: bool = True) -> None:
        self.path = Path(path).absolute()
        if not (self.path / MANIFEST).exists():
            if not create:
                raise InputError(f"there is no workspace at {self.path}; `lacq ingest PATH` makes one")
            self._create()
        self.manifest = _read_manifest(self.path / MANIFEST)
        self._snapshot: Snapshot | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the store. Using the workspace again reopens it."""
        if "store" in self.__dict__:
            self.__dict__.pop("store").close()

    def configure(self, **changes: object) -> None:
        """Change fields of the manifest, and keep what other commands have changed."""
        with self._lock:
            manifest = msgspec.structs.replace(_read_manifest(self.path / MANIFEST), **changes)
            _write_manifest(self.path / MANIFEST, manifest)
        self.manifest = manifest

    @cached_property
    def store(self) -> Store:
        store = open_store(self.manifest.store, workspace_id=self.manifest.id, folder=self.path)
        store.look_members = self._look_members
        try:
            self._unstage(store)
            self._migrate()
        except BaseException:
            store.close()
            raise
        for folder in (self.path, self.path / MATRICES):
            sweep(folder)
        return store

    def finish_ingest(self) -> None:
        """Put in place the files of an ingest that the store has committed, whether or not its process lives."""
        self._unstage(self.store)

    def snapshot(self) -> Snapshot:
        """The store's data as matrices, cached until the graph changes."""
        if self._snapshot is None or self._snapshot.version != self.store.version():
            self._snapshot = cached_snapshot(self.store, self.path / MATRICES)
            self.finish_ingest()
        return self._snapshot

    def known(self) -> tuple[str, ...]:
        """The names that a learner may see."""
        known = self.store.known()
        return self.snapshot().names if known is None else known

    def cache_folder(self, purpose: str, key: object, *, keep: int = 4) -> Path:
        """A folder for whatever can be recomputed from `key`. Only the last few for a purpose are kept."""
        folder = self.path / "cache" / purpose / f"{DERIVED}{digest(key)}"
        folder.mkdir(parents=True, exist_ok=True)
        folder.touch()
        with suppress(FileNotFoundError):  # another process is pruning too
            for stale in sorted(derived_folders(folder.parent), key=lambda entry: entry.stat().st_mtime)[:-keep]:
                shutil.rmtree(stale, ignore_errors=True)
        return folder

    def _look_members(self, phrase: str) -> LookMembers:
        from lacq.workspace.looks import look_members  # which reads this workspace's features

        return look_members(self, phrase)

    @cached_property
    def _lock(self) -> FileLock:
        return FileLock(self.path / "workspace.lock")

    def _create(self) -> None:
        check_room(self.path)
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock:
            if not (self.path / MANIFEST).exists():
                _write_manifest(self.path / MANIFEST, Manifest(FORMAT, uuid.uuid4().hex))
        if self.path.name == DEFAULT_FOLDER:  # it often lies in a repository, and these two hold secrets
            (self.path / ".gitignore").write_text(f"/token\n/{SERVER_FOLDER}/\n")

    def _migrate(self) -> None:
        """Format 2 only adds files. An older release would let them go stale, so it must refuse the workspace."""
        if self.manifest.format < FORMAT:
            with suppress(PermissionError):  # what cannot be written cannot go stale
                self.configure(format=FORMAT, migrated=True)
                logging.getLogger("lacq").info(NO_SOURCE_RECORDS)

    def _unstage(self, store: Store) -> None:
        """Each step can be repeated. An empty file stands for a deletion."""
        if not (self.path / STAGED).exists() or not (staged := self.path / STAGED / store.version()).exists():
            return
        with self._lock:
            for file in sorted(staged.glob("*")):
                if file.name == MANIFEST:
                    self.configure(images=_read_manifest(file).images)
                elif file.stat().st_size:
                    file.replace(self.path / file.name)
                elif file.suffix != ".lock":
                    (self.path / file.name).unlink(missing_ok=True)
            shutil.rmtree(staged, ignore_errors=True)


def check_room(folder: Path) -> None:
    """Refuse to make a workspace where it would take over something of the user's."""
    taken = [name for name in _RESERVED if (folder / name).exists()]
    if taken and not (folder / MANIFEST).exists():  # in this order, since another command may be making one
        raise InputError(f"{folder} holds {taken[0]!r}, a name that a workspace needs; choose another folder")


def is_own(folder: Path, path: Location) -> bool:
    """Whether the workspace in `folder` needs this place. The user's files may lie anywhere else in it."""
    root, place = folder.resolve(), Path(path).resolve()
    if not place.is_relative_to(root):
        return False
    inner = place.relative_to(root).as_posix().casefold()
    return inner in (".", *_SHARED) or any(fnmatchcase(f"{inner}/", f"{pattern}/*") for pattern in _OWN)


def derived_folders(parent: Path) -> list[Path]:
    return list(parent.glob(DERIVED + "[0-9a-f]" * _DIGEST_LENGTH))


def digest(value: object) -> str:
    """A short, stable name for any JSON-like value."""
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:_DIGEST_LENGTH]


def _write_manifest(path: Path, manifest: Manifest) -> None:
    with atomic_write(path) as stream:
        stream.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def _read_manifest(path: Path) -> Manifest:
    return read_versioned(path, Manifest, FORMAT)
