"""Caching an array on disk."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgstore.files import atomic_write


def kept_array(folder: Path | None, name: str, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """The folder must belong to everything that the array depends on. Without one, nothing is kept."""
    if folder is None:
        return compute()
    path = folder / f"{name}.npy"
    with suppress(OSError, ValueError, EOFError):  # a missing or damaged one is worked out again
        return np.asarray(np.load(path))
    array = compute()
    with suppress(FileNotFoundError), atomic_write(path) as stream:  # another process may have pruned the folder
        np.save(stream, array)
    return array
