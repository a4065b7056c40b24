"""Reading a JSON file that states its format."""

from pathlib import Path
from typing import TypeVar

import msgspec

from kgstore.errors import InputError

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int


def read_versioned(path: Path, shape: type[T], newest: int) -> T:
    """The format is read first, since a newer one may have another shape."""
    content = path.read_bytes()
    try:
        found = msgspec.json.decode(content, type=_Versioned).format
        if found > newest:
            raise InputError(f"{path} has format {found}, and this lacq reads up to format {newest}; upgrade lacq")
        return msgspec.json.decode(content, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
