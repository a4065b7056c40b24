"""MATLAB files, read within the limits that a zip has."""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any

from kgstore.readers.source import HEAD, MAX_EXPANSION, File, expansion_limit

_HEADER = 128
_COMPRESSED = 15


def read_mat(file: File, required: tuple[str, ...], optional: tuple[str, ...]) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    file.require_content()
    limit = expansion_limit(file.path().stat().st_size)
    too_large = file.error(f"it expands past the limit of {MAX_EXPANSION} times its size")
    try:
        with file.path().open("rb") as stream:
            expanded = 0
            for size in _expansion(stream):
                if (expanded := expanded + size) > limit:
                    raise too_large
        if sum(8 * math.prod(shape) for _, shape, _ in whosmat(file.path())) > limit:  # room is taken on trust
            raise too_large
        content: dict[str, Any] = loadmat(file.path(), variable_names=required + optional)
    except (MatReadError, OSError, ValueError, TypeError, IndexError, NotImplementedError, zlib.error) as error:
        raise file.error(f"not a readable MATLAB file ({error})") from error
    for name in required:
        if name not in content:
            raise file.error(f"there is no variable named {name!r}")
    return content


def _expansion(stream: IO[bytes]) -> Iterator[int]:
    """The sizes of the pieces that its compressed variables unpack to. Nothing in the file lists them."""
    order = {b"\0\1IM": "<", b"\1\0MI": ">"}.get(stream.read(_HEADER)[-4:])  # other versions have no such variables
    while order and len(tag := stream.read(8)) == 8:
        kind, size = struct.unpack(f"{order}2I", tag)
        end, unpacker = stream.tell() + size, zlib.decompressobj()
        while kind == _COMPRESSED and (packed := stream.read(min(HEAD // 4, end - stream.tell()))):
            yield len(unpacker.decompress(packed))
        stream.seek(end)
