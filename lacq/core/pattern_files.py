"""A pattern table as one file of plain arrays."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from scipy import sparse

from kgstore.errors import InputError
from kgstore.files import atomic_write
from kgstore.rules.rule import Body
from rulelearn.patterns import Patterns


def bodies_to_json(bodies: Sequence[Body]) -> bytes:
    return msgspec.json.encode(bodies)


def bodies_from_json(content: bytes | str) -> tuple[Body, ...]:
    return msgspec.json.decode(content, type=tuple[Body, ...])


def save_patterns(patterns: Patterns, path: Path) -> None:
    """Write the table atomically, as an uncompressed `.npz` under exactly this name."""
    columns = patterns.matrix.indices.astype(np.min_scalar_type(len(patterns.bodies)))
    bodies = np.frombuffer(bodies_to_json(patterns.bodies), dtype=np.uint8)
    with atomic_write(path) as stream:
        np.savez(stream, starts=patterns.matrix.indptr, columns=columns, bodies=bodies)


def load_patterns(path: Path) -> Patterns:
    try:
        with path.open("rb") as stream, np.load(stream) as arrays:
            starts, columns, bodies = arrays["starts"], arrays["columns"], bodies_from_json(arrays["bodies"].tobytes())
        entries = np.ones(len(columns), dtype=bool), columns.astype(starts.dtype), starts
        return Patterns(sparse.csr_array(entries, shape=(len(starts) - 1, len(bodies))), bodies)
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a readable pattern table: {error}") from error
