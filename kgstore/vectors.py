"""Matrices that may be larger than memory. A large one is a read-only map of a nameless scratch file."""

import errno
import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kgstore.graph import Floats, Mask

IN_MEMORY_BYTES = 64 << 20
BLOCK_BYTES = 8 << 20


def assembled(parts: Iterable[Any], kind: DTypeLike) -> NDArray[Any]:
    """The flat array whose bytes are those of `parts`, one after another."""
    try:
        with tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, prefix="lacq-") as scratch:
            for part in parts:
                scratch.write(part)
            size = scratch.tell()
            scratch.seek(0)
            if size <= IN_MEMORY_BYTES:
                return np.frombuffer(bytearray(scratch.read()), kind)
            content = mmap.mmap(scratch.fileno(), size, access=mmap.ACCESS_READ)
            return np.ndarray(size // np.dtype(kind).itemsize, kind, content)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            error.filename = tempfile.gettempdir()
        raise


def blocks_of(vectors: NDArray[Any]) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Blocks of about BLOCK_BYTES, each with its slice of the rows."""
    step = math.ceil(BLOCK_BYTES / (vectors.shape[1] * vectors.itemsize))
    for start in range(0, len(vectors), step):
        yield slice(start, start + step), vectors[start : start + step]
        release(vectors)


def kept_rows(vectors: Floats, keep: Mask) -> Floats:
    blocks = (np.ascontiguousarray(block[keep[rows]]) for rows, block in blocks_of(vectors))
    return assembled(blocks, vectors.dtype).reshape(-1, vectors.shape[1])


def release(array: object) -> None:
    """Drop the pages of a memory map that have been read, which would count as this process's memory."""
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.madvise(mmap.MADV_DONTNEED)
