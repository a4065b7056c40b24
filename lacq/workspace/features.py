"""The workspace's appearance vectors, and the class descriptions that a synthetic oracle reads.

Ids and vectors share one Arrow file, so that they are replaced together and read without a copy.
"""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
from filelock import FileLock

from kgstore.comparing import Column, among
from kgstore.errors import InputError
from kgstore.features import Features
from kgstore.files import atomic_write
from kgstore.graph import Floats, Mask, Rows, positions
from kgstore.vectors import BLOCK_BYTES, assembled, blocks_of, kept_rows, release
from lacq.workspace.workspace import Workspace

FEATURES = "features.arrow"
DESCRIPTIONS = "descriptions.json"


def load_features(workspace: Workspace) -> Features | None:
    """The vectors are a read-only map of the file."""
    with _opened(workspace) as reader:
        if reader is None:
            return None
        batch = reader.get_batch(0)
        return Features(batch["id"], batch["vector"].flatten().to_numpy().reshape(len(batch), -1))


def features_version(workspace: Workspace) -> str:
    """A digest of the stored features, or "" where there are none."""
    with _opened(workspace) as reader:
        return "" if reader is None else str(reader.schema.metadata[b"version"].decode())


def save_features(workspace: Workspace, features: Features) -> None:
    with atomic_write(workspace.path / FEATURES) as stream:
        _write(stream, features)


def features_lock(workspace: Workspace) -> FileLock:
    """Held from reading the stored features to writing their successor."""
    return FileLock(workspace.path / "features.lock")


def merged_features(stored: Features | None, new: Features, *, replace: bool) -> Features | None:
    """`stored` itself where `new` adds nothing."""
    if not len(new.ids):
        return stored
    if stored is None:
        return new
    if stored.vectors.shape[1] != new.vectors.shape[1]:
        if replace:
            return new
        raise InputError(
            f"these features have {new.vectors.shape[1]} dimensions and the workspace's have "
            f"{stored.vectors.shape[1]}; --replace drops the workspace's"
        )
    rows = positions(new.ids, stored.ids)
    changes = _changes(stored.vectors, new.vectors, rows)
    if changes.any() and not replace:
        name = new.ids[int(changes.argmax())].as_py()
        raise InputError(f"object {name!r} already has different features; --replace takes the new ones")
    is_added = rows < 0
    if not changes.any() and not is_added.any():
        return stored
    kind, source = np.result_type(stored.vectors, new.vectors), np.full(len(stored.ids), -1)
    source[rows[changes]] = np.flatnonzero(changes)

    def blocks() -> Iterator[Floats]:
        for place, block in blocks_of(stored.vectors):
            updated, is_changed = block.astype(kind, order="C"), source[place] >= 0
            updated[is_changed] = new.vectors[source[place][is_changed]]
            yield updated
        for place, block in blocks_of(new.vectors):
            yield block[is_added[place]].astype(kind, order="C")

    vectors = assembled(blocks(), kind).reshape(-1, new.vectors.shape[1])
    return Features(pa.concat_arrays([stored.ids, new.ids.filter(is_added)]), vectors)


def without(features: Features | None, ids: Column) -> Features | None:
    if features is None or not len(ids):
        return features
    keep = ~among(features.ids, ids)
    if keep.all():
        return features
    return Features(features.ids.filter(keep), kept_rows(features.vectors, keep)) if keep.any() else None


def _write(stream: BinaryIO, features: Features) -> None:
    vectors = np.ascontiguousarray(features.vectors)
    digest = hashlib.sha256()
    for _, block in blocks_of(vectors):
        digest.update(block.data)
    digest.update(msgspec.json.encode([vectors.shape, features.ids.to_pylist()]))
    rows = pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), vectors.shape[1])
    batch = pa.record_batch({"id": features.ids, "vector": rows}, metadata={"version": digest.hexdigest()[:24]})
    options = pa.ipc.IpcWriteOptions(allow_64bit=True)
    with pa.ipc.new_file(_Releasing(stream, vectors), batch.schema, options=options) as writer:
        writer.write_batch(batch)
    stream.flush()


class _Releasing:
    """Arrow writes all the vectors in one call. This stream lets go of their pages on the way."""

    closed = False

    def __init__(self, stream: BinaryIO, vectors: Floats) -> None:
        self._stream, self._vectors = stream, vectors

    def write(self, content: bytes) -> None:
        for start in range(0, len(content), BLOCK_BYTES):
            self._stream.write(memoryview(content)[start : start + BLOCK_BYTES])
            release(self._vectors)


def load_descriptions(workspace: Workspace) -> Mapping[str, Floats]:
    """Each class's attribute vector. Only an oracle may read these."""
    path = workspace.path / DESCRIPTIONS
    if not path.exists():
        return {}
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict[str, list[float]])
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}); delete it and ingest the dataset again") from error
    return {name: np.array(values, np.float64) for name, values in stored.items()}


def save_descriptions(workspace: Workspace, descriptions: Mapping[str, Floats]) -> None:
    with atomic_write(workspace.path / DESCRIPTIONS) as stream:
        stream.write(msgspec.json.encode({name: values.tolist() for name, values in descriptions.items()}))


@contextmanager
def _opened(workspace: Workspace) -> Iterator[pa.ipc.RecordBatchFileReader | None]:
    path = workspace.path / FEATURES
    if not path.exists():
        yield None
        return
    try:
        with pa.memory_map(str(path)) as source:
            yield pa.ipc.open_file(source)
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} is damaged ({error}); delete it and add the features again") from error


def _changes(stored: Floats, new: Floats, rows: Rows) -> Mask:
    """Which rows of `new` differ from the row of `stored` with their id."""
    changes = np.zeros(len(new), dtype=bool)
    for place, block in blocks_of(new):
        returns = rows[place] >= 0
        changes[place][returns] = np.any(stored[rows[place][returns]] != block[returns], axis=1)
    return changes
