"""A photograph's size and orientation. Ingest, embedding and export all take them from `read_header`."""

import filecmp
import io
import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import imagesize  # type: ignore[import-untyped]
import numpy as np
from PIL import ExifTags, Image, ImageOps

from kgstore.graph import Floats
from kgstore.readers.source import File

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".avif")
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "PPM")  # Pillow's EPS reader would run Ghostscript
UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, struct.error, Image.DecompressionBombError)
INVERSE = {5: 5, 6: 8, 7: 7, 8: 6}
"""The EXIF orientations that swap width and height, and the one that undoes each."""
_SHAPE_TOLERANCE = 0.02
_RESAVED = 3.0  # of 255: how far the thumbnails of two copies differ on average

Size = Sequence[float | None]
"""The width and height that an image's boxes were drawn on. None or NaN is unknown."""


class Header(NamedTuple):
    """The size is that of the upright photograph, after the turn that EXIF `orientation` asks for."""

    width: int
    height: int
    orientation: int

    def is_annotated_as_stored(self, size: Size) -> bool:
        """Whether boxes on an image of this size were drawn before the photograph's quarter turn."""
        return self.orientation in INVERSE and is_sideways((self.width, self.height), size)


def read_header(file: File) -> Header | None:
    """None where the file is not a readable photograph."""
    try:
        with io.BufferedReader(file.open()) as stream:  # type: ignore[type-var]
            width, height, orientation = _as_stored(stream)
    except UNREADABLE:
        return None
    if min(width, height) <= 0:
        return None
    return Header(height, width, orientation) if orientation in INVERSE else Header(width, height, orientation)


def is_sideways(pixels: tuple[int, int], size: Size) -> bool:
    """Whether a photograph has the annotated shape only after a quarter turn."""
    width, height = size
    if not (width and height and width > 0 and height > 0):
        return False
    shape, annotated = math.log(pixels[0] / pixels[1]), math.log(width / height)
    return abs(shape + annotated) < _SHAPE_TOLERANCE < abs(shape - annotated)


def look_alike(one: Path, other: Path) -> bool:
    """Whether two files may be one photograph, perhaps resized or saved again. An unreadable one may."""
    if filecmp.cmp(one, other, shallow=False):
        return True
    try:
        return bool(np.abs(_thumbnail(one) - _thumbnail(other)).mean() <= _RESAVED)
    except UNREADABLE:
        return True


def turned(boxes: Floats, orientation: int) -> Floats:
    """Boxes (x, y, w, h), as fractions of the image, after the quarter turn of an EXIF orientation."""
    y, x, h, w = boxes.T
    return np.column_stack([1 - x - w if orientation in (6, 7) else x, 1 - y - h if orientation in (7, 8) else y, w, h])


def _thumbnail(path: Path) -> Floats:
    with Image.open(path, formats=FORMATS) as photo:
        photo.draft("RGB", (64, 64))
        return np.asarray(ImageOps.exif_transpose(photo).convert("RGB").resize((16, 16), Image.Resampling.BOX), float)


def _as_stored(stream: "io.BufferedReader[Any]") -> tuple[int, int, int]:
    """Width, height and EXIF orientation. imagesize is three times as quick as Pillow, but finds only a JPEG's."""
    if stream.peek(2).startswith(b"\xff\xd8"):
        info = imagesize.get_info(stream, dpi=False, colors=False, channels=False, exif_rotation=False)
        return info.width, info.height, max(info.rotation, 1)
    with Image.open(stream, formats=FORMATS) as photo:
        orientation = Image.Image.getexif(photo).get(ExifTags.Base.Orientation, 1)  # PNG's own would decode the pixels
        width, height = photo.size[::-1] if photo.format == "TIFF" and orientation in INVERSE else photo.size
        return width, height, orientation
