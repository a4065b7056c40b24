"""Putting an export in place, whole or not at all."""

import io
import os
import shutil
import stat
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from kgstore.errors import InputError
from kgstore.files import atomic_write, scratch_beside, sweep
from kgstore.writers.checksums import file_checksum

Member = tuple[str, Iterable[bytes] | Path]
"""A place inside a folder, and its content or the file that it links to."""

INVENTORY = ".lacq-export"


def write_file(path: Path | None, chunks: Iterable[bytes]) -> None:
    """Write to `path`, or to stdout for None. A file that is replaced keeps its permissions and its links."""
    if path is None:
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.writelines(chunks)
        else:  # as in a notebook
            sys.stdout.writelines(chunk.decode() for chunk in chunks)
        sys.stdout.flush()
    elif path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as pipe:
            pipe.writelines(chunks)
    else:
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o666
        sweep(path.resolve().parent)
        with atomic_write(path.resolve(), mode=mode) as stream:
            stream.writelines(chunks)


def write_folder(path: Path, members: Iterable[Member]) -> None:
    """Write a folder. It replaces only an empty one, or an earlier export that nobody has changed."""
    check_destination(path, is_folder=True)
    target = path.resolve()
    sweep(target.parent)
    new, old = scratch_beside(target), scratch_beside(target)
    try:
        new.mkdir()
        _fill(new, members)
        if target.exists():
            check_destination(path, is_folder=True)
            shutil.copymode(target, new)
            target.rename(old)
        new.rename(target)
        shutil.rmtree(old, ignore_errors=True)  # here, so that the tidying below finishes it after a Ctrl-C
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        for scratch in (new, old):
            shutil.rmtree(scratch, ignore_errors=True)


def check_destination(path: Path, *, is_folder: bool) -> None:
    if not path.resolve().parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    if not path.exists():
        return
    if path.is_dir() != is_folder:
        kinds = ("a file", "a folder")
        raise InputError(f"{path} is {kinds[path.is_dir()]}, and this format is written as {kinds[is_folder]}")
    if is_folder and path.samefile(Path.cwd()):
        raise InputError(f"{path} is the current folder, which cannot be replaced; name a new one")
    if is_folder and (foreign := next(_foreign_files(path), None)):
        raise InputError(f"{path} holds {foreign!r}, which is not as lacq wrote it; choose a new or empty folder")


def _fill(folder: Path, members: Iterable[Member]) -> None:
    inventory, parents = {}, set()
    for place, content in members:
        if (parent := place.rpartition("/")[0]) not in parents:
            (folder / parent).mkdir(parents=True, exist_ok=True)
            parents.add(parent)
        if isinstance(content, Path):
            (folder / place).symlink_to(target := content.resolve())  # it may be a link of the export being replaced
            inventory[place] = _checksum([bytes(target)])
        else:
            with open(f"{folder}/{place}", "xb", io.DEFAULT_BUFFER_SIZE) as stream:  # noqa: PTH123 - thousands of files
                inventory[place] = _checksum(content, stream.write)
    (folder / INVENTORY).write_bytes(msgspec.json.encode(inventory))


def _foreign_files(folder: Path) -> Iterator[str]:
    """The files that an export did not write, or that have changed since."""
    inventory: dict[str, int] = {}
    with suppress(FileNotFoundError, msgspec.DecodeError):
        inventory = msgspec.json.decode((folder / INVENTORY).read_bytes(), type=dict[str, int])
    stems = {place.rpartition(".")[0] for place in inventory}
    for place, path in _files(folder):
        if inventory and (place == INVENTORY or _is_trainers_cache(place, stems)):
            continue
        if place not in inventory or inventory[place] != _stored_checksum(path):
            yield place


def _is_trainers_cache(place: str, stems: set[str]) -> bool:
    """Ultralytics writes `labels/train.cache`, and may keep each decoded photograph beside it."""
    stem, _, suffix = place.rpartition(".")
    return suffix == "cache" or (suffix == "npy" and stem in stems)


def _files(folder: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield from _files(Path(entry), f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, Path(entry)


def _stored_checksum(path: Path) -> int:
    if path.is_symlink():
        return _checksum([bytes(path.readlink())])
    return file_checksum(path)


def _checksum(chunks: Iterable[bytes], use: Callable[[bytes], object] = len) -> int:
    checksum = 0
    for chunk in chunks:
        use(chunk)
        checksum = zlib.crc32(chunk, checksum)
    return checksum
