"""Embedding the boxes of some images. A job is plain JSON and needs no store, so any process can run it."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image

from kgstore.features import Features
from kgstore.graph import Graph, Mask
from kgstore.readers.photo_paths import depths_of, photo_path
from kgstore.readers.photographs import is_sideways
from lacq.workspace.embedding.recipe import Recipe, joined_vectors
from lacq.workspace.photos import PhotoError, crop, open_photo, window

BATCH_SIZE = 32
IMAGES_PER_JOB = 1000

MISSING = "objects whose photograph is missing"
UNREADABLE = "objects whose photograph is unreadable"
SIDEWAYS = "objects whose photograph lies on its side, with no EXIF data to turn it"
OUTSIDE = "objects whose box is outside the photograph"

_MAX_THREADS = 16
_LEAST_SQUARE = 32  # pixels, so that a tiny box is seen with what is around it


class ImageBoxes(msgspec.Struct, frozen=True):
    """An image, and the boxes that are wanted from it."""

    id: str
    file: str | None
    size: tuple[float | None, ...]
    object_ids: list[str]
    boxes: list[list[float]]
    depth: int = 1  # as in `photo_path`


class EmbeddingJob(msgspec.Struct, frozen=True):
    recipe: Recipe
    photographs: tuple[str, ...]  # folders
    pictures: list[ImageBoxes]
    batch_size: int = BATCH_SIZE


class Trouble(msgspec.Struct, frozen=True):
    """Objects of one image that got no vector."""

    image_id: str
    reason: str
    objects: int


_Crop = tuple[str, list[NDArray[np.uint8]]]  # an object's id, and its pixels for each model


def pictures_of(graph: Graph, wanted: Mask) -> Iterator[list[ImageBoxes]]:
    """The wanted objects, which have boxes, by image and in lists of one job's size."""
    rows = np.flatnonzero(wanted)
    numbers, starts = np.unique(graph.image_of[rows], return_index=True)
    depths = depths_of(graph.image_files.to_pylist())
    pictures = (
        ImageBoxes(
            graph.image_ids[number].as_py(),
            graph.image_files[number].as_py(),
            tuple(side if side > 0 else None for side in graph.image_sizes[number].tolist()),
            graph.object_ids.take(own).to_pylist(),
            graph.boxes[own].tolist(),
            depths.get(graph.image_files[number].as_py(), 1),
        )
        for number, own in zip(numbers, np.split(rows, starts[1:]), strict=False)
    )
    return iter(lambda: list(islice(pictures, IMAGES_PER_JOB)), [])


def vectors_of(job: EmbeddingJob, troubles: list[Trouble], advance: Callable[[int], None]) -> Iterator[Features]:
    """A batch at a time. `troubles` gains what is skipped, and `advance` is told of every object dealt with."""

    def crops() -> Iterator[_Crop]:
        for found, trouble in _read_ahead(job):
            if trouble is not None:
                troubles.append(trouble)
                advance(trouble.objects)
            yield from found

    stream = crops()
    while batch := list(islice(stream, job.batch_size)):
        from lacq.workspace.embedding.encoder import encoder_for

        ids, pixels = zip(*batch, strict=True)
        parts = [encoder_for(part)(np.stack([own[at] for own in pixels])) for at, part in enumerate(job.recipe.parts)]
        vectors = joined_vectors(parts)
        yield Features(pa.array(ids, pa.string()), vectors)
        advance(len(ids))


def _read_ahead(job: EmbeddingJob) -> Iterator[tuple[list[_Crop], Trouble | None]]:
    """Threads decode photographs while the model runs, a bounded way in front of it."""
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    waiting: deque[tuple[int, Future[tuple[list[_Crop], Trouble | None]]]] = deque()
    ahead = 0
    with ThreadPoolExecutor(threads) as pool:
        for picture in job.pictures:
            waiting.append((len(picture.boxes), pool.submit(_crops, picture, job)))
            ahead += len(picture.boxes)
            while len(waiting) > threads and ahead > 3 * job.batch_size:
                count, future = waiting.popleft()
                ahead -= count
                yield future.result()
        yield from (future.result() for _, future in waiting)


def _crops(picture: ImageBoxes, job: EmbeddingJob) -> tuple[list[_Crop], Trouble | None]:
    count = len(picture.boxes)
    path = photo_path(job.photographs, picture.id, picture.file, picture.depth)
    if path is None:
        return [], Trouble(picture.id, MISSING, count)
    try:
        photo = open_photo(path, picture.size)
    except PhotoError:
        return [], Trouble(picture.id, UNREADABLE, count)
    if is_sideways(photo.size, picture.size):
        return [], Trouble(picture.id, SIDEWAYS, count)
    found = [
        (object_id, [_pixels(photo, box, picture.size, part) for part in job.recipe.parts])
        for object_id, box in zip(picture.object_ids, picture.boxes, strict=True)
        if window(photo, box, picture.size)
    ]
    return found, Trouble(picture.id, OUTSIDE, count - len(found)) if len(found) < count else None


def _pixels(photo: Image.Image, box: list[float], size: tuple[float | None, ...], recipe: Recipe) -> NDArray[np.uint8]:
    x, y, w, h = box
    if recipe.reads_text:  # such a model names a thing better when it is not squashed
        side = max(w, h, _LEAST_SQUARE / (1 + 2 * recipe.padding))
        box = [x + (w - side) / 2, y + (h - side) / 2, side, side]
    part = crop(photo, box, size, padding=recipe.padding)
    assert part
    return np.asarray(part.resize((recipe.side,) * 2, Image.Resampling.BICUBIC, reducing_gap=3))
