"""A file, folder or zip, seen as one list of files."""

import io
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import IO

from kgstore.errors import InputError

MAX_FILES = 5_000_000
MAX_EXPANSION = 200  # annotations shrink about tenfold in a zip
ALWAYS_EXPANDED = 128 << 20
MAX_EXPANDED = 256 << 30
MAX_TEXT = 64 << 20
HEAD = 1 << 16


class File:
    """A file on disk. `place` is its path inside the source, and `str()` names it in messages."""

    def __init__(self, root: str, place: str) -> None:
        self.root, self.place = root, place
        self.folder, _, name = place.rpartition("/")
        self.name = name.lower()  # formats are recognised whatever the letter case
        self.stem = name.rpartition(".")[0] or name
        self.was_read = False  # whole: a reader may find files beside those that it recognised

    @classmethod
    def at(cls, path: Path) -> "File":
        return cls(str(path.parent), path.name)

    def __str__(self) -> str:
        return self.place if self.root == "." else f"{self.root}/{self.place}"

    def error(self, cause: object) -> InputError:
        return InputError(f"{self}: {' '.join(str(cause).split())[:400]}")

    def path(self) -> Path:
        """A path on disk, for libraries that need one."""
        return Path(str(self))

    def open(self) -> IO[bytes]:
        return io.FileIO(str(self))  # a Path and a buffer would cost more than reading a small file

    @cached_property
    def head(self) -> bytes:
        """Its first bytes, without a byte-order mark or blank space."""
        with self.open() as stream:
            return stream.read(HEAD).removeprefix(b"\xef\xbb\xbf").lstrip()

    def require_content(self) -> None:
        """Refuse what a failed download leaves behind."""
        if not self.head and self.path().stat().st_size < HEAD:
            raise self.error("the file is empty")
        if self.head[:15].lower().startswith((b"<!doctype", b"<html", b"<?xml", b"<head", b"<body")):
            raise self.error("this is an HTML or XML page, not data; was the download refused?")
        if self.head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise self.error("the text is UTF-16; save it as UTF-8")

    def content(self, limit: int) -> bytes:
        """The whole of a small file."""
        self.was_read = True
        with self.open() as stream:
            content = stream.read(HEAD)
            if len(content) == HEAD:  # asking for `limit` at once would allocate it for every small file
                content += stream.read(limit)
        if len(content) > limit:
            raise self.error(f"the file is larger than the limit of {limit >> 20} MB")
        return content

    def text(self, limit: int = MAX_TEXT) -> str:
        try:
            return self.content(limit).decode().removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError as error:
            raise self.error(f"byte {error.start} is not UTF-8; save the file as UTF-8") from error


class ZippedFile(File):
    """A member of a zip, unpacked only if a reader needs it on disk."""

    def __init__(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, scratch: Path) -> None:
        super().__init__(str(archive.filename), member.filename.replace("\\", "/"))
        self._archive, self._member = archive, member
        self._unpacked = scratch / str(member.header_offset)  # never a name that the zip chose

    @cached_property
    def head(self) -> bytes:
        with _damage_of(self.root):
            return super().head

    def path(self) -> Path:
        if not self._unpacked.exists():
            with _damage_of(self.root), self.open() as packed, self._unpacked.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked, 1 << 20)
        return self._unpacked

    def open(self) -> IO[bytes]:
        return self._archive.open(self._member)


class Source:
    """The files of a dataset, be it one file, a folder or a zip. `is_file` is true where the user named one file."""

    def __init__(self, path: Path, files: list[File], *, is_file: bool = False) -> None:
        self.path, self.is_file = path, is_file
        self.files = sorted(files, key=lambda file: file.place)
        self.passed_over: list[File] = []  # beside them, and no part of the dataset
        self._by_ending: dict[tuple[str, ...], list[File]] = {}

    @cached_property
    def folder(self) -> Path:
        """The folder or zip that each file's `place` is relative to."""
        return Path(os.path.abspath(self.path.parent if self.is_file else self.path))  # noqa: PTH100 - no `..`

    def ending(self, *suffixes: str) -> list[File]:
        if suffixes not in self._by_ending:
            self._by_ending[suffixes] = [file for file in self.files if file.name.endswith(suffixes)]
        return list(self._by_ending[suffixes])

    def named(self, *names: str) -> list[File]:
        return [file for file in self.files if file.name in names]

    def beside(self, file: File, name: str) -> File | None:
        """The file with this name in the same folder, even where the user named only `file`."""
        nearby = self.files
        if self.is_file:
            nearby = [File.at(path) for path in self.path.parent.iterdir() if path.name.lower() == name]
        return next((other for other in nearby if other.name == name and other.folder == file.folder), None)

    def require(self, file: File, name: str) -> File:
        found = self.beside(file, name)
        if found is None:
            raise file.error(f"{name} must lie beside it")
        return found


def existing_file(path: Path) -> File:
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file or folder'}")
    return File.at(path)


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    if path.is_dir():
        with ExitStack() as opened:
            yield Source(path, _with_zipped_json(walk(path), opened))
    elif path.suffix.lower() == ".zip":
        with _members(existing_file(path)) as members:
            yield Source(path, members)
    else:
        yield Source(path, [existing_file(path)], is_file=True)


@contextmanager
def open_zip(file: File) -> Iterator[zipfile.ZipFile]:
    """A zip whose listing is within the limits. `zipfile` never yields more than a member's listed size."""
    file.require_content()
    with _damage_of(str(file)), zipfile.ZipFile(file.path()) as archive:
        _check_listing(file, archive.infolist())
        yield archive


def expansion_limit(packed: int) -> int:
    """The largest size that `packed` bytes may unpack to."""
    return min(MAX_EXPANDED, max(ALWAYS_EXPANDED, MAX_EXPANSION * packed))


@contextmanager
def _damage_of(archive: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise File.at(Path(archive)).error(f"the archive is damaged or cut off ({error})") from error


@contextmanager
def _members(file: File) -> Iterator[list[File]]:
    with open_zip(file) as archive, tempfile.TemporaryDirectory(prefix="lacq-") as scratch:
        members = [ZippedFile(archive, member, Path(scratch)) for member in archive.infolist()]
        yield [member for member in members if not any(map(_is_hidden, member.place.split("/")))]


def _with_zipped_json(files: list[File], opened: ExitStack) -> list[File]:
    """Visual Genome is downloaded as `objects.json.zip` and the like. Each counts as unpacked where it lies."""
    zips = [file for file in files if file.name.endswith(".json.zip")]
    if not zips:
        return files
    places = {file.place for file in files}
    zips = [file for file in zips if file.place[: -len(".zip")] not in places]
    files = [file for file in files if file not in zips]
    for file in zips:
        for member in opened.enter_context(_members(file)):
            member.folder = file.folder
            files.append(member)
    return files


def _check_listing(file: File, members: list[zipfile.ZipInfo]) -> None:
    limit = expansion_limit(file.path().stat().st_size)
    expanded = 0
    for member in members:
        name = PureWindowsPath(member.filename)  # knows both kinds of slash, and drives
        expanded += member.file_size
        if name.anchor or ".." in name.parts:
            raise file.error(f"{member.filename!r} points outside the archive")
        if member.flag_bits & 1:
            raise file.error(f"{member.filename!r} is encrypted; unpack the archive first")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others expand unchecked
            raise file.error(f"{member.filename!r} is not compressed with deflate; unpack the archive first")
        if expanded > limit or member.file_size > expansion_limit(member.compress_size):
            raise file.error(
                f"{member.filename!r} expands to {member.file_size:,} bytes, which is past the limit of "
                f"{MAX_EXPANSION} times the packed size or {MAX_EXPANDED >> 30} GB in all"
            )


def walk(root: Path) -> list[File]:
    """Every file under a folder that is not hidden, those behind links too."""
    files: list[File] = []
    seen = set(map(str, root.resolve().parents))
    pending, prefix = [""], str(root)
    while pending:
        folder = pending.pop()
        real = os.path.realpath(root / folder)
        if real in seen:  # a link that leads back
            continue
        seen.add(real)
        with os.scandir(real) as entries:
            for entry in entries:
                if _is_hidden(entry.name) or (entry.is_symlink() and not Path(entry).exists()):
                    continue
                if entry.is_dir():  # a link comes last, so that a folder which has two names goes by its own
                    pending.insert(0 if entry.is_symlink() else len(pending), f"{folder}{entry.name}/")
                elif entry.is_file():
                    files.append(File(prefix, folder + entry.name))
        if len(files) > MAX_FILES:
            raise InputError(f"{root}: the folder holds more than {MAX_FILES:,} files")
    return files


def _is_hidden(name: str) -> bool:
    return name != "." and (not name or name.startswith((".", "__MACOSX")))
