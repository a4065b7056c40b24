"""Benchmark results: keeping finished work, averaging it over seeds, and writing it out."""

import dataclasses
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from scipy import sparse

from kgstore.files import atomic_write

Row = dict[str, Any]

_PACKAGES = ("lacq", "rulelearn", "kgstore")
_LIBRARIES = ("numpy", "scipy", "torch", "scikit-learn")


class ResultCache:
    """Finished work on disk, so that an interrupted benchmark resumes.

    Work is filed under the code and everything in `depends_on`, so that of any other run is never found.
    """

    def __init__(self, folder: Path, *depends_on: object) -> None:
        self.folder = folder / digest(code_version(), *depends_on)

    def rows(self, key: object, compute: Callable[[], list[Row]]) -> list[Row]:
        """The rows kept under this key, which are computed first if there are none."""
        path = self.folder / f"{digest(key)}.json"
        if not path.exists():
            write_json(path, compute())
        return msgspec.json.decode(path.read_bytes(), type=list[Row])


def digest(*parts: object) -> str:
    """A fingerprint of plain values, arrays, and dataclasses of these."""
    hasher = hashlib.sha256()
    for piece in _pieces(parts):
        hasher.update(piece)
    return hasher.hexdigest()[:24]


@cache
def code_version() -> str:
    """A fingerprint of the source that learns, and of the versions of its numerical libraries."""
    root = Path(__file__).parents[2]
    paths = sorted(path for package in _PACKAGES for path in (root / package).rglob("*"))
    sources = [path.read_bytes() for path in paths if path.suffix in (".py", ".json")]
    return digest(sources, [metadata.version(library) for library in _LIBRARIES])


def summarise(cells: Iterable[Row], *, by: Sequence[str], measures: Sequence[str]) -> list[Row]:
    """A row for each value of `by`, in the order first seen, from a cell per seed.

    Each measure has its mean, and its sample standard deviation as `NAME_spread`; None where there is too little.
    """
    groups: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for cell in cells:
        groups[tuple(cell[name] for name in by)].append(cell)
    rows = []
    for key, group in groups.items():
        row = dict(zip(by, key, strict=True))
        for measure in measures:
            values = [cell[measure] for cell in group if cell.get(measure) is not None]
            row[measure] = fmean(values) if values else None
            row[f"{measure}_spread"] = stdev(values) if len(values) > 1 else None
        rows.append({**row, "seeds": len(group)})
    return rows


def table(rows: Iterable[Row], columns: Sequence[str]) -> list[list[object]]:
    """The cells of some columns. A measure reads "0.412 ± 0.008"."""
    return [[_cell(row, column) for column in columns] for row in rows]


def markdown(headers: Sequence[str], cells: Iterable[Sequence[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *cells]
    return "".join(f"| {' | '.join('' if cell is None else str(cell) for cell in line)} |\n" for line in lines)


def write_json(path: Path, document: object) -> None:
    write_text(path, msgspec.json.format(msgspec.json.encode(document)).decode() + "\n")


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as stream:
        stream.write(text.encode())


def _cell(row: Row, column: str) -> object:
    value, spread = row.get(column), row.get(f"{column}_spread")
    if not isinstance(value, float):
        return value
    return f"{value:.3f}" if spread is None else f"{value:.3f} ± {spread:.3f}"


def _pieces(value: object) -> Iterator[bytes | memoryview]:
    if isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).data
    elif isinstance(value, sparse.csr_array | sparse.csc_array):
        yield from _pieces((value.format, value.shape, value.indptr, value.indices, value.data))
    elif isinstance(value, pa.Array | pa.ChunkedArray):
        yield msgspec.json.encode(value.to_pylist())
    elif dataclasses.is_dataclass(value):
        yield from _pieces({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    elif isinstance(value, Mapping):
        yield from _pieces(list(value.items()))
    elif isinstance(value, list | tuple):
        yield b"["
        for part in value:
            yield from _pieces(part)
            yield b","
        yield b"]"
    else:
        yield msgspec.json.encode(value)
