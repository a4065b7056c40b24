"""A dataset's photographs."""

import io
from functools import cached_property, lru_cache
from pathlib import Path, PureWindowsPath

import numpy as np

from kgstore.errors import InputError
from kgstore.graph import Graph, Mask
from kgstore.readers.photo_paths import PhotoFinder
from kgstore.readers.source import walk
from lacq.workspace.photos import PhotoError, crop, open_photo
from lacq.workspace.workspace import Workspace

MAX_SIDE = 960  # pixels of a picture as it is sent

Frame = tuple[float, float, float, float]
"""A part of an image: x, y, w, h, in the units of its boxes."""


class ImageSource:
    """Finds photographs by an image's row."""

    def __init__(self, workspace: Workspace, graph: Graph) -> None:
        self._graph = graph
        self._folders = workspace.manifest.images
        self._files: list[str | None] = graph.image_files.to_pylist()
        self._find = PhotoFinder(self._folders, self._files)
        self._photo_size = lru_cache(maxsize=4096)(self._measure)
        self._small, self._large = lru_cache(maxsize=2048)(self._cut), lru_cache(maxsize=64)(self._cut)

    @cached_property
    def likely(self) -> Mask:
        """Which images seem to have a photograph. Listing the folders is far quicker than looking each image up."""
        stems = {file.stem for folder in map(Path, self._folders) if folder.is_dir() for file in walk(folder)}
        if not stems:
            return np.zeros(len(self._files), dtype=bool)
        spellings = zip(self._graph.image_ids.to_pylist(), self._files, strict=True)
        return np.array([image in stems or PureWindowsPath(file or image).stem in stems for image, file in spellings])

    def has_photo(self, image: int) -> bool:
        return self._path(image) is not None

    def size(self, image: int) -> tuple[float, float] | None:
        """What the image's boxes were drawn on: its stated size, or else its photograph's."""
        width, height = self._graph.image_sizes[image].tolist()
        return (width, height) if width > 0 and height > 0 else self._photo_size(image)

    def jpeg(self, image_id: str, frame: Frame, side: int = MAX_SIDE) -> bytes:
        """A part of a photograph. It is decoded and encoded anew, so no file is ever sent as it is."""
        image = self._row_of.get(image_id, -1)
        path = self._path(image) if image >= 0 else None
        if path is None:
            raise InputError(f"there is no photograph of the image {image_id!r}")
        return (self._small if side < MAX_SIDE else self._large)(image, path, path.stat().st_mtime_ns, frame, side)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {image_id: row for row, image_id in enumerate(self._graph.image_ids.to_pylist())}

    def _cut(self, image: int, path: Path, changed_at: int, frame: Frame, side: int) -> bytes:
        size = self._graph.image_sizes[image].tolist()
        photo = open_photo(path, size)
        photo.getexif().clear()  # boxes are drawn over the part, so it must lie as they do
        part = crop(photo, frame, size)
        if part is None:
            raise InputError(f"this frame lies outside the image {self._graph.image_ids[image].as_py()!r}")
        part.thumbnail((side, side))
        part.save(stream := io.BytesIO(), "JPEG", quality=88)
        return stream.getvalue()

    def _path(self, image: int) -> Path | None:
        if not self.likely[image]:
            return None
        return self._find(self._graph.image_ids[image].as_py(), self._files[image])

    def _measure(self, image: int) -> tuple[float, float] | None:
        path = self._path(image)
        try:
            return open_photo(path).size if path else None
        except PhotoError:
            return None
