"""Finding an image's photograph, and cutting a box out of it."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image, ImageOps

from kgstore.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif")
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "PPM")  # Pillow's EPS reader would run Ghostscript


class PhotoError(InputError):
    """A file cannot be read as a photograph."""


def photo_path(folders: Iterable[str | PathLike[str]], image_id: str, file: str | None = None) -> Path | None:
    """An image's photograph, by its file name or else by its id. No name or link leads out of the folders."""
    roots = [Path(os.path.realpath(folder)) for folder in folders]
    for name in _file_names(image_id, file):
        for root in roots:
            try:
                if not (root / name).is_file():
                    continue
                path = (root / name).resolve()
            except (OSError, ValueError):  # a name that this file system cannot hold
                continue
            if any(path.is_relative_to(allowed) for allowed in roots):
                return path
    return None


def open_photo(path: Path) -> Image.Image:
    """The photograph in RGB, turned upright as its EXIF data says."""
    try:
        with Image.open(path, formats=FORMATS) as stored:
            photo = ImageOps.exif_transpose(stored)
        return _eight_bit(photo).convert("RGB")
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise PhotoError(f"{path} cannot be read as a photograph: {error}") from error


def crop(
    photo: Image.Image, box: Sequence[float], size: Sequence[float | None] = (None, None), *, padding: float = 0.0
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
    return photo.crop((left, top, right, bottom))


def _file_names(image_id: str, file: str | None) -> Iterator[str]:
    if file:
        yield file.replace("\\", "/")
        yield PureWindowsPath(file).name  # annotations often keep a URL, or another machine's path
    yield from (image_id + suffix for suffix in SUFFIXES)
    yield from (image_id + suffix.upper() for suffix in SUFFIXES)
    if image_id.lower().endswith(SUFFIXES):
        yield image_id


def _eight_bit(photo: Image.Image) -> Image.Image:
    """Pillow would clip 16-bit grey to white."""
    return Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8)) if photo.mode.startswith("I;16") else photo
