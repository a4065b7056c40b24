"""Recognising a stored image by its photograph, since ids count from the start in each file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from kgstore.errors import InputError
from kgstore.readers.photo_paths import PhotoFinder, path_parts, photo_path
from kgstore.readers.photographs import SUFFIXES, look_alike
from kgstore.source_records import YOLO, SourceRecords
from kgstore.splits import are_disjoint, split_named, split_of_folder

LAYOUT_FOLDERS = ("images", "labels", "jpegimages", "annotations")


class ImageRef(NamedTuple):
    """An image as a file describes it."""

    id: str | None  # None where the format has no ids
    path: str | None  # of its photograph, or else of its label file
    split: str | None = None
    size: tuple[float | None, float | None] = (None, None)


class StoredImages:
    """The images of a workspace, by the names of their files."""

    def __init__(self, images: pa.Table, records: SourceRecords, folders: Sequence[str] = ()) -> None:
        self._images, self._records, self._folders = images, records, folders

    def __contains__(self, image_id: str) -> bool:
        return image_id in self._paths

    def matches(self, images: Sequence[ImageRef], folders: Sequence[str]) -> list[str | None]:
        """The stored id of each annotated image, or None for a new one. `folders` hold their photographs."""
        if not len(self._images):
            return [None] * len(images)
        found = [self._match(image, folders) for image in images]
        uses, with_own_id = (
            Counter(found),
            {image.id for image, id in zip(images, found, strict=True) if image.id == id},
        )
        for row, (image, stored_id) in enumerate(zip(images, found, strict=True)):
            if stored_id is not None and uses[stored_id] > 1 and image.id != stored_id:
                if stored_id not in with_own_id:
                    other = next(
                        each for each, id in zip(images, found, strict=True) if id == stored_id and each != image
                    )
                    raise InputError(
                        f"{image.path} and {other.path} could both be the stored image {self._named(stored_id)}; "
                        "give --images DIR, so that their photographs tell them apart"
                    )
                found[row] = None
        return found

    def referred_to(self, path: str) -> str | None:
        """The image that a detector means by a file's name, with or without its extension."""
        return self._only(path, self._by_stem.get(stem_of(path), []))

    def has_name(self, path: str) -> bool:
        return stem_of(path) in self._by_stem

    def distinct_file(self, image: ImageRef, folders: Sequence[str]) -> str | None:
        """For a new image, a path by which its photograph is not mistaken for a stored image's."""
        if image.path is None or not self.has_name(image.path):
            return image.path
        if photograph := photo_path(folders, "", image.path):
            return str(photograph)
        return f"{image.split}/{image.path}" if image.split and "/" not in image.path else image.path

    def photograph(self, image_id: str) -> Path | None:
        return self._finder(image_id, self._files[image_id])

    def _match(self, image: ImageRef, folders: Sequence[str]) -> str | None:
        has_id = image.id is not None and image.id in self._paths
        if image.path is None or (has_id and self._paths[image.id or ""] is None):
            return image.id if has_id else None
        own_id = image.id or stem_of(image.path)
        said = self._paths.get(own_id), self._splits.get(own_id), self._folders
        if said == (image.path, image.split, tuple(folders)):  # a repeated ingest need not look at any photograph
            return own_id
        candidates = self._with_photograph(image, self._by_stem.get(stem_of(image.path), []), folders)
        return image.id if image.id in candidates else self._only(image.path, candidates)

    def _with_photograph(self, image: ImageRef, candidates: list[str], folders: Sequence[str]) -> list[str]:
        """The candidates that have this very file, or else those whose split, path, size and pixels may match."""
        own = photo_path(folders, "", image.path) if candidates and folders and _is_photograph(image.path) else None
        theirs = {each: own and self.photograph(each) for each in candidates}
        if own and (same := [each for each, path in theirs.items() if path and own.samefile(path)]):
            return same
        return [
            each
            for each, path in theirs.items()
            if self._may_be(image, each) and not (own and path and not look_alike(own, path))
        ]

    def _may_be(self, image: ImageRef, stored_id: str) -> bool:
        path, stored_path = image.path or "", self._paths[stored_id] or ""
        if are_disjoint(image.split, self._splits.get(stored_id) or split_of_folder(stored_path.rpartition("/")[0])):
            return False
        if not (_is_photograph(path) and _is_photograph(stored_path)):
            return True
        if path.rpartition(".")[2].lower() != stored_path.rpartition(".")[2].lower():
            return False
        if image.id != stored_id and all(image.size) and all(size := self._sizes[stored_id]) and size != image.size:
            return False
        return all(a == b for a, b in zip(folders_of(path)[::-1], folders_of(stored_path)[::-1], strict=False))

    def _only(self, path: str, candidates: list[str]) -> str | None:
        """Of several with one name, the one whose folders and extension agree best."""
        if len(candidates) <= 1:
            return next(iter(candidates), None)

        def agreement(stored_id: str) -> tuple[int, bool]:
            stored_path = self._paths[stored_id] or stored_id
            folders = {*folders_of(stored_path), self._splits.get(stored_id)}
            return len(folders.intersection(folders_of(path))), path_parts(stored_path)[-1:] == path_parts(path)[-1:]

        best, second = sorted(candidates, key=agreement, reverse=True)[:2]
        if agreement(best) == agreement(second):
            raise InputError(
                f"{path} could be {self._named(best)} or {self._named(second)}; "
                "put it in a folder with the name of its photograph's"
            )
        return best

    def _named(self, stored_id: str) -> str:
        return f"{self._paths[stored_id] or stored_id} (image {stored_id!r})"

    @cached_property
    def _files(self) -> dict[str, str | None]:
        return dict(zip(self._images["id"].to_pylist(), self._images["file"].to_pylist(), strict=True))

    @cached_property
    def _paths(self) -> dict[str, str | None]:
        """By image id, the photograph's path, or the label file's if the photograph was missing."""
        if not self._images["file"].null_count:
            return self._files
        labels = dict(zip(*self._records.of_images(YOLO).select(["id", "place"]).to_pydict().values(), strict=True))
        return {image_id: file or labels.get(image_id) for image_id, file in self._files.items()}

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for image_id, path in self._paths.items():
            found[stem_of(path or image_id)].append(image_id)
        return dict(found)

    @cached_property
    def _sizes(self) -> dict[str, tuple[float | None, float | None]]:
        ids, widths, heights = self._images.select(["id", "width", "height"]).to_pydict().values()
        return dict(zip(ids, zip(widths, heights, strict=True), strict=True))

    @cached_property
    def _splits(self) -> dict[str, str]:
        return self._records.splits()

    @cached_property
    def _finder(self) -> PhotoFinder:
        return PhotoFinder(self._folders, self._files.values())


def stem_of(path: str) -> str:
    """A file's name without the extension of a photograph or of a label file."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return name.rpartition(".")[0] if name.lower().endswith((*SUFFIXES, ".txt", ".xml")) else name


def folders_of(path: str) -> tuple[str, ...]:
    """The folders that say which image a file is about, and not merely what kind of file it is."""
    return _identifying_folders(path.replace("\\", "/").rpartition("/")[0])


@lru_cache(maxsize=4096)
def _identifying_folders(folder: str) -> tuple[str, ...]:
    return tuple(split_named(part) or part for part in path_parts(folder) if part.lower() not in LAYOUT_FOLDERS)


def _is_photograph(path: str | None) -> bool:
    return path is not None and path.lower().endswith(SUFFIXES)
