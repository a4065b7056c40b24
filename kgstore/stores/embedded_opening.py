"""Opening Ladybug: within the process's address space, and never past damage in its log."""

import re
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import ladybug
import psutil

from kgstore.errors import StoreError
from kgstore.files import atomic_write
from kgstore.stores.embedded_files import Files, take_lock

_MAX_BYTES = 1 << 37  # address space to reserve; Ladybug's default of 8 TiB allows few open databases
_BAD_LOG = re.compile(r"WAL file is corrupted|Corrupted WAL|past the end of the file .*\.wal ", re.IGNORECASE)


class DamagedLogError(StoreError):
    """Commits that were acknowledged cannot be replayed."""


def open_database(files: Files) -> ladybug.Database:
    """Ladybug cannot tell half a commit, which a kill leaves, from damage. `Files` knows where the last one began."""
    while True:
        try:
            database = ladybug.Database(files.main, **_sizes())
        except (RuntimeError, MemoryError) as error:
            if not (_BAD_LOG.search(str(error)) or _opens_with_part_of_log(files)):
                raise
            if not files.drop_unfinished_commit():
                raise DamagedLogError(
                    f"{files.log} is damaged, and may hold your latest answers; it is left as it is. Use a backup,"
                    " or `lacq repair`, which keeps a copy of it and saves the commits before the damage"
                ) from error
        else:
            files.forget_unfinished_commit()
            return database


def cut_damaged_log(folder: Path) -> Path | None:
    """Replay the log as far as it is sound. Returns a copy of it as it was, or None if it is not damaged."""
    files, lock = Files(folder), take_lock(folder)
    try:
        files.restore_copy()
        try:
            open_database(files).close()
        except DamagedLogError:
            files.require_room()
            copy = folder / f"damaged-{time.strftime('%Y%m%d-%H%M%S')}.wal"
            with atomic_write(copy) as stream, files.log.open("rb") as log:
                shutil.copyfileobj(log, stream)
            ladybug.Database(files.main, throw_on_wal_replay_failure=False, **_sizes()).close()
            return copy
        return None
    except RuntimeError as error:
        raise StoreError(f"{files.main} cannot be repaired: {' '.join(str(error).split())}") from error
    finally:
        lock.release()


def _opens_with_part_of_log(files: Files) -> bool:
    """Damage may also show as a failed assertion, or as a length that no memory can hold."""
    with suppress(RuntimeError, MemoryError):
        if files.log.exists():
            ladybug.Database(files.main, read_only=True, throw_on_wal_replay_failure=False, **_sizes()).close()
            return True
    return False


def _sizes() -> dict[str, Any]:
    """Ladybug maps its largest size and its buffers at once. Under `ulimit -v`, two stores and a model must fit."""
    kinds = (psutil.RLIMIT_AS, psutil.RLIMIT_DATA) if sys.platform == "linux" else ()
    limit = min((soft for soft, _ in map(psutil.Process().rlimit, kinds) if soft > 0), default=None)
    if limit is None:
        return {"max_db_size": _MAX_BYTES}
    largest = min(_MAX_BYTES, 1 << (limit // 6).bit_length() - 1)  # it must be a power of two
    return {"max_db_size": largest, "buffer_pool_size": min(largest, psutil.virtual_memory().total * 4 // 5)}
