"""The matrices on disk, cached by the store's version."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from kgstore.files import atomic_write
from kgstore.graph import Graph, Snapshot
from kgstore.matrices import snapshot_of
from kgstore.stores.store import Store

MATRICES = "cache/matrices"  # in a workspace
_SUFFIX = ".v2.arrow"  # the number changes with the layout
_KEEP = 2  # a worker may still need the version before the newest


def cached_snapshot(store: Store, folder: Path) -> Snapshot:
    """The store's data as matrices, exported only if `folder` does not hold this version."""
    while True:
        version = store.version()
        if (cached := read_snapshot(folder, version)) is not None:
            return cached
        scenes = store.scenes()
        if store.version() == version:
            break
    snapshot = snapshot_of(scenes, version)
    write_snapshot(snapshot, folder)
    return snapshot


def read_snapshot(folder: Path, version: str) -> Snapshot | None:
    """A cached version, or None if it is absent or damaged."""
    try:
        with pa.OSFile(str(folder / f"{version}{_SUFFIX}")) as file:
            table = pa.ipc.open_file(file).read_all()
    except (OSError, pa.ArrowException):
        return None
    parts = {name: table[name][0].values for name in table.column_names}

    def numbers(name: str) -> Any:
        return parts[name].to_numpy(zero_copy_only=False, writable=True)

    def words(name: str) -> tuple[str, ...]:
        return tuple(parts[name].to_pylist())

    objects, bearers = len(parts["object_ids"]), numbers("bearers")
    nameless = Graph(
        object_ids=parts["object_ids"],
        image_ids=parts["image_ids"],
        image_files=parts["image_files"],
        image_of=numbers("image_of"),
        image_sizes=numbers("image_sizes").reshape(-1, 2),
        boxes=numbers("boxes").reshape(-1, 4),
        classes=(),
        members=sparse.csc_array((objects, 0), dtype=bool),
        attributes=words("attributes"),
        bearers=sparse.csc_array(
            (np.ones(len(bearers), dtype=bool), bearers, numbers("bearer_starts")),
            shape=(objects, len(parts["attributes"])),
        ),
        relations=words("relations"),
        edges=numbers("edges").reshape(-1, 3),
    )
    return Snapshot(version, nameless, words("names"), numbers("name_of"))


def write_snapshot(snapshot: Snapshot, folder: Path) -> None:
    """One row, in which each column holds a whole array as a list."""
    graph = snapshot.nameless
    words = {"names": snapshot.names, "attributes": graph.attributes, "relations": graph.relations}
    numbers = {
        "name_of": snapshot.name_of,
        "image_of": graph.image_of,
        "image_sizes": graph.image_sizes,
        "boxes": graph.boxes,
        "bearers": graph.bearers.indices,
        "bearer_starts": graph.bearers.indptr,
        "edges": graph.edges,
    }
    parts = {"object_ids": graph.object_ids, "image_ids": graph.image_ids, "image_files": graph.image_files}
    parts |= {name: pa.array(values, pa.string()) for name, values in words.items()}
    parts |= {name: pa.array(values.ravel()) for name, values in numbers.items()}
    table = pa.table({name: pa.LargeListArray.from_arrays([0, len(part)], part) for name, part in parts.items()})
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{snapshot.version}{_SUFFIX}"
    with atomic_write(path) as stream, pa.ipc.new_file(stream, table.schema) as writer:
        writer.write_table(table)
    with suppress(FileNotFoundError):  # another process is tidying up too
        for stale in sorted(folder.glob("*.arrow"), key=lambda file: file.stat().st_mtime)[:-_KEEP]:
            stale.unlink()
