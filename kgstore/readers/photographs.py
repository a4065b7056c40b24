"""The size of a photograph, from its header."""

import os

import imagesize  # type: ignore[import-untyped]

from kgstore.readers.source import File, ZippedFile

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif")


def upright_size(file: File) -> tuple[int, int] | None:
    """Width and height after EXIF rotation, or None where the file is not a readable photograph."""
    if isinstance(file, ZippedFile):
        with file.open() as stream:
            width, height = imagesize.get(stream)
    else:
        width, height = imagesize.get(os.fsencode(str(file)))  # it would take a str for a possible URL
    return (width, height) if min(width, height) > 0 else None
