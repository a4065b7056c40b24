"""The embedded store's files: who holds them, the room that they need, and a copy to go back to."""

import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from kgstore.errors import StoreError
from kgstore.files import atomic_write, sweep, sync_folder

LOCK_SECONDS = 3
SPARE_BYTES = 32 << 20  # left free on the disk, beyond what a write is expected to take
_GROWTH = 3  # rows go to the log, to shadow pages and to the file
_SECRETS = re.compile(r"\S*://\S*|(?<=--token[ =])\S+|(?<=--oracle-command[ =]).*")  # what may hold a password


class Files:
    """Ladybug's file, with its log and its shadow pages beside it."""

    def __init__(self, folder: Path) -> None:
        self.main, self._copy = folder / "graph.lbug", folder / "before-load.lbug"
        self.log, self._commit_start = folder / "graph.lbug.wal", folder / "commit-start"

    @contextmanager
    def appending(self) -> Iterator[None]:
        """Note where the log ends, for as long as Ladybug may be adding to it."""
        with suppress(OSError):  # without the note, half a commit is reported as damage, which loses nothing
            self._commit_start.write_text(str(self.log.stat().st_size if self.log.exists() else 0))
        yield
        self.forget_unfinished_commit()

    def drop_unfinished_commit(self) -> bool:
        """Cut an unacknowledged commit off the log, and say whether there was one. The database must be closed."""
        try:
            start = int(self._commit_start.read_text())
        except (FileNotFoundError, ValueError):
            return False
        if is_unfinished := start < self.log.stat().st_size:
            os.truncate(self.log, start)
        return is_unfinished

    def forget_unfinished_commit(self) -> None:
        with suppress(OSError):
            self._commit_start.unlink()

    def require_room(self, adding: int = 0) -> None:
        """Ladybug aborts the process when a write fails, so it is not given one that may."""
        sizes = {file.suffix: file.stat().st_size for file in self._all()}
        needed = SPARE_BYTES + _GROWTH * (adding + sizes.get(".wal", 0))
        try:
            with tempfile.TemporaryFile(dir=self.main.parent) as probe:
                probe.truncate(sum(sizes.values()) + needed)  # takes no room, but meets any limit on a file's size
            cause = os.strerror(errno.ENOSPC) if shutil.disk_usage(self.main.parent).free < needed else None
        except OSError as error:
            cause = error.strerror
        if cause:
            raise StoreError(f"{self.main}: {cause}; the store needs {needed >> 20:,} MB free to write")

    def keep_copy(self) -> None:
        """Copy the database file, to go back to if a load fails. The log must be empty."""
        sweep(self.main.parent)
        with atomic_write(self._copy) as copy, self.main.open("rb") as original:
            shutil.copyfileobj(original, copy, 1 << 20)

    def drop_copy(self) -> None:
        self._copy.unlink()
        sync_folder(self.main.parent)

    def restore_copy(self) -> None:
        """Go back to the copy, if there is one. The database must be closed."""
        if self._copy.exists():
            self.delete()
            self._copy.replace(self.main)
            sync_folder(self.main.parent)

    def delete(self) -> None:
        for file in sorted(self._all(), reverse=True):  # the log goes first
            file.unlink()

    def _all(self) -> list[Path]:
        return list(self.main.parent.glob(f"{self.main.name}*"))


def take_lock(folder: Path) -> filelock.BaseFileLock:
    """Lock the store for this process. Ladybug would let a reader in beside a writer, which is unsafe."""
    lock, holder = filelock.FileLock(folder / "lock", thread_local=False), folder / "holder"
    try:
        lock.acquire(timeout=LOCK_SECONDS)
    except filelock.Timeout:
        who = holder.read_text(errors="replace") if holder.exists() else "another process"
        raise StoreError(
            f"the embedded store in {folder} is in use by {who}; wait for it or stop it "
            "(after `lacq neo4j start`, several commands can run at once)"
        ) from None
    command = _SECRETS.sub("...", " ".join(" ".join([Path(sys.argv[0]).name, *sys.argv[1:]]).split()))
    with suppress(OSError):  # a full disk must not keep anyone from reading
        holder.write_text(f"process {os.getpid()} ({command[:200]})", errors="replace")
    return lock
