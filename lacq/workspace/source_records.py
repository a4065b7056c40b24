"""The workspace's source records: two Arrow files, which are read without a copy."""

import mmap
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa

from kgstore.errors import InputError
from kgstore.files import atomic_write
from kgstore.source_records import SourceHeader, SourceRecords
from kgstore.vectors import release
from lacq.workspace.workspace import SOURCE_RECORDS, Workspace

_HEADERS = b"headers"


def load_records(workspace: Workspace) -> SourceRecords:
    paths = [workspace.path / name for name in SOURCE_RECORDS]
    if not any(path.exists() for path in paths):
        return SourceRecords()
    (images, _), (objects, pages) = map(_read, paths)
    try:
        headers = msgspec.json.decode(images.schema.metadata[_HEADERS], type=tuple[SourceHeader, ...])
    except (msgspec.DecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise _damaged(paths[0], error) from error
    return SourceRecords(headers, images.replace_schema_metadata(), objects, partial(release, pages))


def save_records(workspace: Workspace, records: SourceRecords) -> None:
    images = records.images.replace_schema_metadata({_HEADERS: msgspec.json.encode(records.headers)})
    for name, table in zip(SOURCE_RECORDS, (images, records.objects), strict=True):
        with atomic_write(workspace.path / name) as stream, pa.ipc.new_file(stream, table.schema) as writer:
            for batch in table.to_batches():
                writer.write_batch(batch)
                records.release()


def _read(path: Path) -> tuple[pa.Table, mmap.mmap]:
    try:
        with path.open("rb") as stream:
            pages = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        return pa.ipc.open_file(pa.py_buffer(pages)).read_all(), pages
    except (ValueError, FileNotFoundError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> InputError:
    both = " and ".join(SOURCE_RECORDS)
    return InputError(f"{path} is damaged ({error}); delete {both}, and ingest the annotation files again")
