"""A folder that records its store and holds features, models and caches."""

import hashlib
import shutil
import uuid
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import msgspec

from kgstore.errors import InputError
from kgstore.files import atomic_write
from kgstore.graph import Snapshot
from kgstore.snapshots import cached_snapshot
from kgstore.stores import EMBEDDED, open_store
from kgstore.stores.store import Store

FORMAT = 1
MANIFEST = "workspace.json"


class Manifest(msgspec.Struct, frozen=True):
    """The content of `workspace.json`. It never holds a password."""

    format: int
    id: str  # marks this workspace's nodes on a shared server
    store: str = EMBEDDED  # or LOCAL, or a Neo4j URI
    images: tuple[str, ...] = ()  # folders of photographs


class _Versioned(msgspec.Struct):
    format: int


class Workspace:
    """Opens the workspace at `path`, and makes it if need be. The store is opened on first use."""

    def __init__(self, path: str | PathLike[str] = ".lacq", *, create: bool = True) -> None:
        self.path = Path(path).absolute()
        if (self.path / MANIFEST).exists():
            self.manifest = _read_manifest(self.path / MANIFEST)
        elif create:
            self.path.mkdir(parents=True, exist_ok=True)
            self.manifest = Manifest(FORMAT, uuid.uuid4().hex)
            self.configure()
        else:
            raise InputError(f"there is no workspace at {self.path}; `lacq ingest PATH` makes one")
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
        """Change fields of the manifest."""
        manifest = msgspec.structs.replace(self.manifest, **changes)
        with atomic_write(self.path / MANIFEST) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        self.manifest = manifest

    @cached_property
    def store(self) -> Store:
        return open_store(self.manifest.store, workspace_id=self.manifest.id, folder=self.path)

    def snapshot(self) -> Snapshot:
        """The store's data as matrices, cached until the graph changes."""
        if self._snapshot is None or self._snapshot.version != self.store.version():
            self._snapshot = cached_snapshot(self.store, self.path / "cache" / "matrices")
        return self._snapshot

    def known(self) -> tuple[str, ...]:
        """The names that a learner may see."""
        known = self.store.known()
        return self.snapshot().names if known is None else known

    def image_file(self, image_id: str) -> str | None:
        images = self.store.scenes().images
        return dict(zip(images["id"].to_pylist(), images["file"].to_pylist(), strict=True))[image_id]

    def cache_folder(self, purpose: str, key: object, *, keep: int = 4) -> Path:
        """A folder for whatever can be recomputed from `key`. Only the last few for a purpose are kept."""
        folder = self.path / "cache" / purpose / digest(key)
        folder.mkdir(parents=True, exist_ok=True)
        folder.touch()
        for stale in sorted(folder.parent.iterdir(), key=lambda entry: entry.stat().st_mtime)[:-keep]:
            shutil.rmtree(stale, ignore_errors=True)
        return folder


def digest(value: object) -> str:
    """A short, stable name for any JSON-like value."""
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:24]


def _read_manifest(path: Path) -> Manifest:
    content = path.read_bytes()
    try:
        found = msgspec.json.decode(content, type=_Versioned).format
        if found > FORMAT:
            raise InputError(f"{path} has format {found}, and this lacq reads up to format {FORMAT}; upgrade lacq")
        return msgspec.json.decode(content, type=Manifest)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}") from error
