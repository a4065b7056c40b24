"""Finding an image's photograph in the folders that the user named."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from os import PathLike
from pathlib import Path

from kgstore.readers.photographs import SUFFIXES
from kgstore.readers.source import walk

_LISTING_SECONDS = 300

Parts = tuple[str, ...]


class PhotoFinder:
    """`photo_path` for the images of one dataset, none of which gets another's photograph."""

    def __init__(self, folders: Iterable[str | PathLike[str]], files: Iterable[str | None]) -> None:
        self._folders = tuple(folders)
        self._depths = depths_of(files) if self._folders else {}

    def __call__(self, image_id: str, file: str | None) -> Path | None:
        return photo_path(self._folders, image_id, file, self._depths.get(file, 1)) if self._folders else None


def photo_path(
    folders: Iterable[str | PathLike[str]], image_id: str, file: str | None = None, depth: int = 1
) -> Path | None:
    """An image's photograph, by its file name, or by its id where it has none.

    Annotations often keep a URL or another machine's path, so only the last `depth` parts of `file` must match.
    No name leads out of the folders. A link that lies inside them is followed.
    """
    roots = [os.path.abspath(folder) for folder in folders]  # noqa: PTH100 - Path.absolute keeps `..`
    names = list(_names(image_id, file))
    for place in chain(_direct(roots, names, depth), _in_subfolder(roots, names, depth)):
        if os.path.isfile(place):  # noqa: PTH113 - false, and no error, for a name that no file can have
            return Path(place)
    return None


def depths_of(files: Iterable[str | None]) -> dict[str | None, int]:
    """For each file whose name another shares, how many parts from the end of its path tell it apart."""
    names = {file: file.replace("\\", "/").rpartition("/")[2] for file in files if file}
    uses_of_name = Counter(names.values())
    paths = {file: path_parts(file) for file, name in names.items() if uses_of_name[name] > 1}
    distinct, depths = set(paths.values()), dict[str | None, int]()
    uses = Counter(parts[start:] for parts in distinct for start in range(len(parts)))
    for file, parts in paths.items():
        tails = [parts[-depth:] for depth in range(1, len(parts) + 1)]
        ends_as_other = any(tail in distinct for tail in tails[:-1])  # which may lie in a folder of any name
        unique = (len(tail) for tail in tails[-1 if ends_as_other else 0 :] if uses[tail] == 1)
        depths[file] = next(unique, len(parts) + 1)
    return depths


def path_parts(path: str) -> Parts:
    """What follows the last `..`, with either kind of slash."""
    inner = ("/" + path.replace("\\", "/") + "/").rpartition("/../")[2]
    return tuple(part for part in inner.split("/") if part not in ("", "."))


def _names(image_id: str, file: str | None) -> Iterator[Parts]:
    """The paths to look for. The id is tried only if there is no file name, or if it is that name's stem."""
    parts = path_parts(file or "")
    if parts:
        yield parts
        if image_id not in (parts[-1], parts[-1].rpartition(".")[0]):
            return
    for suffix in ("",) if image_id.lower().endswith(SUFFIXES) else (*SUFFIXES, *map(str.upper, SUFFIXES)):
        yield (*parts[:-1], *path_parts(image_id + suffix))


def _direct(roots: Sequence[str], names: Sequence[Parts], depth: int) -> Iterator[str]:
    for parts in names:
        for start in range(len(parts)):
            places = ("/".join((root, *parts[start:])) for root in roots)
            yield from (place for place in places if _ends_with(place, parts[-depth:]))


def _in_subfolder(roots: Sequence[str], names: Sequence[Parts], depth: int) -> Iterator[str]:
    """The photograph in a subfolder, such as COCO's `train2017`, unless there is any doubt which one is meant."""
    listings = [_listing(root, int(time.monotonic() // _LISTING_SECONDS)) for root in roots]
    found = {
        os.path.realpath(place): place
        for parts in names
        for listing in listings
        for place in listing.get(parts[-1], ())
        if depth <= len(parts) and _ends_with(place, parts[-max(depth, 2) :])
    }
    if len(found) == 1:
        yield from found.values()


def _ends_with(place: str, parts: Parts) -> bool:
    return place.replace("\\", "/").endswith("/" + "/".join(parts))


@lru_cache(maxsize=8)
def _listing(root: str, period: int) -> dict[str, list[str]]:
    """The places of each file name. It is made anew in each period, since photographs may turn up."""
    places: dict[str, list[str]] = defaultdict(list)
    with suppress(OSError):
        for file in walk(Path(root)):
            places[file.place.rpartition("/")[2]].append(str(file))
    return places
