"""Vectors on their way into a workspace. They are saved every few seconds, so a killed run loses little."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgstore.comparing import codes, is_first
from kgstore.features import Features
from kgstore.files import atomic_write
from lacq.workspace.embedding.jobs import EmbeddingJob, Trouble, vectors_of
from lacq.workspace.workspace import digest

SECONDS_PER_SHARD = 10.0


def embed_into(folder: Path, job: EmbeddingJob, advance: Callable[[int], None]) -> list[Trouble]:
    """Run a job and leave its vectors in `folder`. Running it twice, or several at once, does no harm."""
    troubles: list[Trouble] = []
    batches, saved_at = [], time.monotonic()
    try:
        for batch in vectors_of(job, troubles, advance):
            batches.append(batch)
            if time.monotonic() - saved_at >= SECONDS_PER_SHARD:
                _write(folder, batches)
                batches, saved_at = [], time.monotonic()
    finally:
        _write(folder, batches)
    return troubles


def ids_in(folder: Path) -> pa.ChunkedArray:
    return pa.chunked_array([shard.ids for shard in _read(folder)], pa.string())


def features_in(folder: Path) -> Features | None:
    return stacked(_read(folder))


def stacked(parts: Sequence[Features]) -> Features | None:
    """With each id once."""
    if not parts:
        return None
    ids, vectors = pa.concat_arrays([part.ids for part in parts]), np.concatenate([part.vectors for part in parts])
    first = is_first(*codes(ids))
    return Features(ids, vectors) if first.all() else Features(ids.filter(first), vectors[first])


def _write(folder: Path, batches: Sequence[Features]) -> None:
    if (shard := stacked(batches)) is None:
        return
    rows = pa.FixedSizeListArray.from_arrays(pa.array(shard.vectors.ravel()), shard.vectors.shape[1])
    batch = pa.record_batch({"id": shard.ids, "vector": rows})
    path = folder / f"{digest(shard.ids.to_pylist())}.arrow"
    with atomic_write(path) as stream, pa.ipc.new_file(stream, batch.schema) as writer:
        writer.write_batch(batch)


def _read(folder: Path) -> list[Features]:
    """A damaged shard's objects are simply embedded again."""
    shards = []
    for path in sorted(folder.glob("*.arrow")):
        with suppress(pa.ArrowInvalid), pa.memory_map(str(path)) as source:
            batch = pa.ipc.open_file(source).get_batch(0)
            shards.append(Features(batch["id"], batch["vector"].flatten().to_numpy().reshape(len(batch), -1)))
    return shards
