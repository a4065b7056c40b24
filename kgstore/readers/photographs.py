"""The size of a photograph, from its header."""

from kgstore.readers.source import File

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif")
ORIENTATION = 0x0112
QUARTER_TURNS = (5, 6, 7, 8)


def upright_size(file: File) -> tuple[int, int] | None:
    """Width and height after EXIF rotation, or None where the file is not a readable photograph."""
    from PIL import Image

    try:
        with file.open() as stream, Image.open(stream) as image:
            is_turned = "exif" in image.info and image.getexif().get(ORIENTATION) in QUARTER_TURNS
            return image.size[::-1] if is_turned else image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
