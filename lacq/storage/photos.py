"""Finding an image's photograph, and cutting a box out of it."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from os import PathLike
from pathlib import Path, PureWindowsPath

from PIL import ExifTags, Image, ImageOps

from kgstore.errors import InputError
from kgstore.readers.photographs import SUFFIXES

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "PPM")  # Pillow's EPS reader would run Ghostscript
_SHAPE_TOLERANCE = 0.02
_LISTING_SECONDS = 300

Size = Sequence[float | None]
"""The width and height that an image's boxes were drawn on. None or NaN is unknown."""


class PhotoError(InputError):
    """A file cannot be read as a photograph."""


def photo_path(folders: Iterable[str | PathLike[str]], image_id: str, file: str | None = None) -> Path | None:
    """An image's photograph, by its file name or else by its id. No name or link leads out of the folders."""
    roots = [Path(os.path.realpath(folder)) for folder in folders]
    direct = (root / name for name in _file_names(image_id, file) for root in roots)
    for place in chain(direct, _lone_match(roots, image_id, file)):
        with suppress(OSError, ValueError):  # a name that this file system cannot hold
            if place.is_file() and any(map((path := place.resolve()).is_relative_to, roots)):
                return path
    return None


def open_photo(path: Path, size: Size = (None, None)) -> Image.Image:
    """The photograph in RGB, turned upright as its EXIF data says.

    Where `size` shows that the boxes were drawn before that turn, it stays as stored, and `crop` turns each part.
    """
    try:
        with Image.open(path, formats=FORMATS) as photo:
            photo.load()
            if not (_needs_quarter_turn(photo) and is_sideways(photo.size[::-1], size)):
                ImageOps.exif_transpose(photo, in_place=True)
            return _in_rgb(photo)
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise PhotoError(f"{path} cannot be read as a photograph: {error}") from error


def is_sideways(pixels: tuple[int, int], size: Size) -> bool:
    """Whether a photograph has the annotated shape only after a quarter turn."""
    width, height = size
    if not (width and height and width > 0 and height > 0):
        return False
    shape, annotated = math.log(pixels[0] / pixels[1]), math.log(width / height)
    return abs(shape + annotated) < _SHAPE_TOLERANCE < abs(shape - annotated)


def crop(
    photo: Image.Image, box: Sequence[float], size: Size = (None, None), *, padding: float = 0.0
) -> Image.Image | None:
    """The part of a photograph under a box (x, y, w, h), or None where there is no such part.

    `size` is the width and height that the box was drawn on; a resized photograph gets a resized box.
    `padding` adds that share of the box on each side.
    """
    if not all(map(math.isfinite, box)):
        return None
    spans = []
    for start, length, drawn_on, pixels in zip(box[:2], box[2:], size, photo.size, strict=True):
        scale = pixels / drawn_on if drawn_on and drawn_on > 0 else 1.0
        if start * scale >= pixels or start + length < 0:
            return None
        low = math.floor(max((start - padding * length) * scale, 0))
        high = math.ceil(min((start + length + padding * length) * scale, pixels))
        spans.append((low, max(high, low + 1)))
    (left, right), (top, bottom) = spans
    part = photo.crop((left, top, right, bottom))
    return ImageOps.exif_transpose(part) if _needs_quarter_turn(photo) else part


def _file_names(image_id: str, file: str | None) -> Iterator[str]:
    if file:
        yield file.replace("\\", "/")
        yield PureWindowsPath(file).name  # annotations often keep a URL, or another machine's path
    yield from (image_id + suffix for suffix in SUFFIXES)
    yield from (image_id + suffix.upper() for suffix in SUFFIXES)
    if image_id.lower().endswith(SUFFIXES):
        yield image_id


def _lone_match(roots: Sequence[Path], image_id: str, file: str | None) -> Iterator[Path]:
    """The photograph in a subfolder, such as COCO's `train2017`, unless there is any doubt which one is meant."""
    if file and PureWindowsPath(file).name != file:
        return
    listings = [_listing(root, int(time.monotonic() // _LISTING_SECONDS)) for root in roots]
    names = [file] if file else list(_file_names(image_id, None))
    found = {Path(folder, name) for listing in listings for name in names for folder in listing.get(name, ())}
    if len(found) == 1:
        yield found.pop()


@lru_cache(maxsize=8)
def _listing(root: Path, period: int) -> dict[str, list[str]]:
    """The folders in which each file name occurs. It is made anew in each period, since photographs may turn up."""
    folders: dict[str, list[str]] = defaultdict(list)
    for folder, _, names in os.walk(root):
        for name in names:
            folders[name].append(folder)
    return folders


def _needs_quarter_turn(photo: Image.Image) -> bool:
    return photo.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


def _in_rgb(photo: Image.Image) -> Image.Image:
    if photo.mode.startswith("I;16"):  # Pillow would clip 16-bit grey to white
        photo = photo.point(lambda value: value / 256)
    return photo.convert("RGB")
