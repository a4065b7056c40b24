"""Writing files so that a crash leaves either the old content or the new."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

ABANDONED_SECONDS = 3600


@contextmanager
def atomic_write(path: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a scratch file that takes the place of `path` once the block ends without an error."""
    scratch = scratch_beside(path)
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        if error.strerror and error.filename in (None, scratch, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def scratch_beside(path: Path) -> Path:
    return path.with_name(f".lacq-{uuid.uuid4().hex}.partial")


def sweep(folder: Path) -> None:
    """Delete the scratch that killed processes left. Recent scratch may be a live one's, on any machine."""
    for scratch in folder.glob(".lacq-*.partial"):
        with suppress(OSError):
            if time.time() - scratch.stat().st_mtime > ABANDONED_SECONDS:
                (shutil.rmtree if scratch.is_dir() else os.unlink)(scratch)


def sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut, where the file system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
