"""Large JSON files, decoded a batch of records at a time from a memory map."""

import mmap
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from kgstore.progress import Progress
from kgstore.readers.source import File

MAX_FILE = 4 << 30
MAX_RECORD = 64 << 20
MAX_WITHOUT_KEY = 16 << 20
BATCH_BYTES = 1 << 17  # what a batch decodes to stays in the processor's cache
RELEASE_BYTES = 1 << 25
COPIED_RECORDS = 1 << 16

T = TypeVar("T")
Id = str | int | float


class Record(msgspec.Struct, gc=False):
    """The base of what files are decoded into. Records hold no cycles, so the collector can skip them."""


def opening(file: File) -> tuple[bytes, set[bytes]]:
    """The first character of a JSON file and the keys near its start, which tell the layouts apart."""
    if not file.name.endswith(".json"):
        return b"", set()
    return file.head[:1], set(re.findall(rb'"(\w{1,20})"\s*:', file.head))


def refuse_if_broken(file: File) -> None:
    """A file that no reader recognises may be a failed download of one that belongs to the dataset."""
    JsonFile(file).decode(msgspec.Raw)


class JsonFile:
    def __init__(self, file: File) -> None:
        file.require_content()
        if file.path().stat().st_size > MAX_FILE:
            raise file.error(f"the file is larger than the limit of {MAX_FILE >> 30} GB; split it")
        self.file = file
        with file.path().open("rb") as stream:
            self._map = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)

    def decode(self, shape: type[T]) -> T:
        """The whole file. Parts typed as `msgspec.Raw` are only checked for syntax, and take no memory."""
        content = memoryview(self._map)[3 if self._map[:3] == b"\xef\xbb\xbf" else 0 :]
        try:
            if shape is not msgspec.Raw:
                self._refuse_bare_values()
            return msgspec.json.decode(content, type=shape, strict=False)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError, MemoryError) as error:
            at = re.search(r"\(byte (\d+)\)$", str(error))
            found = f" at {bytes(content[int(at[1]) :][:20]).decode(errors='replace')!r}" if at else ""
            raise self.file.error(self._explain(error) + found) from error
        finally:
            self._release()

    def keyed(self, shape: type[T], noun: str, progress: Progress) -> Iterator[tuple[list[str], list[T]]]:
        """Batches of the keys and values of a top-level object."""
        records = self.decode(dict[str, msgspec.Raw])
        keys, done = list(records), 0
        for batch in self.batches(list(records.values()), shape, lambda index: f"{noun} {keys[index]!r}", progress):
            yield keys[done : done + len(batch)], batch
            done += len(batch)

    def listed(self, shape: type[T], progress: Progress) -> Iterator[list[T]]:
        """Batches of the items of a top-level array of objects."""
        return self.batches(self.decode(list[msgspec.Raw]), shape, lambda index: f"record {index + 1}", progress)

    def batches(
        self,
        records: Sequence[msgspec.Raw],
        shape: type[T],
        place: Callable[[int], str],
        progress: Progress,
        batch_bytes: int = BATCH_BYTES,
    ) -> Iterator[list[T]]:
        decode: Callable[[Any], T] = msgspec.json.Decoder(shape, strict=False).decode
        if max(map(len, records), default=0) > MAX_RECORD:
            index = next(index for index, record in enumerate(records) if len(record) > MAX_RECORD)
            raise self.file.error(f"{place(index)} is larger than the limit of {MAX_RECORD >> 20} MB")
        step = max(1, batch_bytes * len(records) // len(self._map))
        for start in range(0, len(records), step):
            progress(f"Reading {self.file.place}", start, len(records))
            batch: list[T] = []
            try:
                batch.extend(map(decode, records[start : start + step]))
            except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
                raise self.file.error(f"{place(start + len(batch))}: {self._explain(error)}") from error
            yield batch
            if start // step % (RELEASE_BYTES // batch_bytes) == 0:
                self._release()

    def copied(self, records: Sequence[msgspec.Raw]) -> pa.ChunkedArray:
        """The records' own bytes, which outlive the file."""
        chunks = []
        for start in range(0, len(records), COPIED_RECORDS):
            batch = records[start : start + COPIED_RECORDS]
            ends = np.cumsum(np.fromiter(chain([0], map(len, batch)), np.int64, len(batch) + 1))
            content = np.empty(ends[-1], np.uint8)  # NumPy asks for large pages, which are far quicker to fill
            for at in range(0, len(batch), 128):
                piece = b"".join(batch[at : at + 128])
                content.data[ends[at] : ends[at] + len(piece)] = piece
            buffers = [None, pa.py_buffer(ends), pa.py_buffer(content)]
            chunks.append(pa.Array.from_buffers(pa.large_binary(), len(batch), buffers))
            self._release()
        return pa.chunked_array(chunks, pa.large_binary())

    def without(self, *arrays: Sequence[msgspec.Raw]) -> str:
        """The file as compact JSON, with some of its arrays emptied. Their items' addresses spare a second scan."""
        whole, cuts = pa.py_buffer(self._map), []
        for items in filter(None, arrays):
            first, last = pa.py_buffer(items[0]), pa.py_buffer(items[-1])
            cuts += [first.address - whole.address, last.address + last.size - whole.address]
        ends = [0, *sorted(cuts), whole.size]
        rest = b"".join(self._map[start:stop] for start, stop in zip(ends[::2], ends[1::2], strict=True))
        try:
            return msgspec.json.format(rest.removeprefix(b"\xef\xbb\xbf"), indent=-1).decode()
        except (RecursionError, UnicodeDecodeError) as error:
            raise self.file.error(self._explain(error)) from error

    def _refuse_bare_values(self) -> None:
        """Refuse a long run of values without a key: decoding it would take dozens of times the file's size."""
        for start in range(0, len(self._map) - MAX_WITHOUT_KEY, MAX_WITHOUT_KEY):
            if self._map.find(b":", start, start + MAX_WITHOUT_KEY) < 0:
                raise self.file.error(f"there is no key in the {MAX_WITHOUT_KEY >> 20} MB from byte {start:,} on")

    def _release(self) -> None:
        """Pages that have been read would otherwise count as this process's memory."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, RecursionError):
            return "the JSON is nested too deeply; the limit is several hundred levels"
        if isinstance(error, MemoryError):
            return "its records do not fit in memory"
        if isinstance(error, UnicodeDecodeError):
            return "the text is not UTF-8; save the file as UTF-8"
        if "truncated" in str(error):
            return f"the JSON is cut off at byte {len(self._map):,}"
        return str(error)
