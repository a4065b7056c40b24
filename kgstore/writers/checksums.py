"""The checksum of an exported file, kept in a hidden file beside it, so that a later export can tell an edit."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from kgstore.files import atomic_write

_SUFFIX = ".lacq-export"
_LONGEST_NAME = 200  # bytes


def recorded(path: Path | None, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Pass on the new content of `path`, then store the old and the new checksum, since a kill may leave either."""
    checksum = 0
    for chunk in chunks:
        checksum = zlib.crc32(chunk, checksum)
        yield chunk
    if path is not None and (path.is_file() or not path.exists()):
        _store(path, {checksum, *([file_checksum(path)] if path.exists() else [])})


def accept(path: Path) -> None:
    """Let an export replace an edited file, since its edits are now kept elsewhere."""
    with suppress(OSError):  # in a read-only folder, nothing will replace it anyway
        _store(path, {file_checksum(path)})


def was_exported(path: Path) -> bool:
    return _beside(path).exists()


def is_unchanged(path: Path) -> bool:
    return was_exported(path) and b"%d" % file_checksum(path) in _beside(path).read_bytes().split()


def file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as stream:
        for chunk in iter(partial(stream.read, 1 << 20), b""):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def _store(path: Path, checksums: set[int]) -> None:
    with atomic_write(_beside(path)) as stream:
        stream.writelines(b"%d\n" % checksum for checksum in sorted(checksums))


def _beside(path: Path) -> Path:
    path = path.resolve()
    name = bytes(Path(path.name))[:_LONGEST_NAME].decode(errors="ignore")
    return path.with_name(f".{name}{_SUFFIX}")
