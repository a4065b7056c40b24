"""Opening a photograph, and cutting a box out of it."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import ExifTags, Image, ImageOps

from kgstore.errors import InputError
from kgstore.readers.photographs import FORMATS, INVERSE, UNREADABLE, Size, read_header
from kgstore.readers.source import File


class PhotoError(InputError):
    """A file cannot be read as a photograph."""


def open_photo(path: Path, size: Size = (None, None)) -> Image.Image:
    """The photograph in RGB, turned upright as its EXIF data says.

    Where `size` shows that the boxes were drawn before that turn, it stays as stored, and `crop` turns each part.
    """
    try:
        with Image.open(path, formats=FORMATS) as opened:
            opened.load()
            photo, is_upright = _in_rgb(opened), opened.format == "TIFF"  # Pillow turns those as it loads them
    except UNREADABLE as error:
        raise PhotoError(f"{path} cannot be read as a photograph: {error}") from error
    if (header := read_header(File.at(path))) is None:
        raise PhotoError(f"{path} cannot be read as a photograph: its header is damaged")
    photo.info.clear()  # only the header's orientation counts
    if not header.is_annotated_as_stored(size):
        return photo if is_upright else _turned(photo, header.orientation)
    photo = _turned(photo, INVERSE[header.orientation]) if is_upright else photo
    photo.getexif()[ExifTags.Base.Orientation] = header.orientation
    return photo


def crop(
    photo: Image.Image, box: Sequence[float], size: Size = (None, None), *, padding: float = 0.0
) -> Image.Image | None:
    """The part of a photograph under a box (x, y, w, h), or None where there is no such part.

    `size` is the width and height that the box was drawn on; a resized photograph gets a resized box.
    `padding` adds that share of the box on each side.
    """
    if (corners := window(photo, box, size, padding)) is None:
        return None
    return _turned(photo.crop(corners), photo.getexif().get(ExifTags.Base.Orientation, 1))


def window(
    photo: Image.Image, box: Sequence[float], size: Size, padding: float = 0.0
) -> tuple[int, int, int, int] | None:
    """The left, top, right and bottom of what `crop` cuts out."""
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
    return left, top, right, bottom


def _turned(photo: Image.Image, orientation: int) -> Image.Image:
    if orientation != 1:
        photo.getexif()[ExifTags.Base.Orientation] = orientation
        ImageOps.exif_transpose(photo, in_place=True)
        photo.getexif().clear()
    return photo


def _in_rgb(photo: Image.Image) -> Image.Image:
    if photo.mode.startswith("I;16"):  # Pillow would clip 16-bit grey to white
        photo = photo.point(lambda value: value / 256)
    return photo.convert("RGB")
