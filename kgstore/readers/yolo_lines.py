"""The lines of YOLO label files: boxes or polygons as fractions of the image, with or without a confidence."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.graph import Floats, Mask, Rows
from kgstore.progress import Progress
from kgstore.readers.columns import first_failure
from kgstore.readers.source import File

BATCH_CHARACTERS = 1 << 20
MAX_FILE = 16 << 20
MAX_FRACTION = 2.0  # boxes may overhang a little; larger numbers are pixels
MAX_CLASS = 1 << 31


class Lines(NamedTuple):
    file: Rows
    category: Rows
    boxes: Floats  # (lines, 4): left, top, width, height
    is_detected: Mask


def read_lines(files: list[File], has_keypoints: bool, progress: Progress) -> Lines:
    batches = [_parse(files, first, texts, has_keypoints) for first, texts in _batches(files, progress)]
    return Lines(*(np.concatenate(column) for column in zip(*batches, strict=True)))


def _batches(files: list[File], progress: Progress) -> Iterator[tuple[int, list[str]]]:
    first, size, texts = 0, 0, []
    for done, file in enumerate(files, 1):
        texts.append(file.text(MAX_FILE))
        size += len(texts[-1])
        if size > BATCH_CHARACTERS or done == len(files):
            progress("Reading labels", done, len(files))
            yield first, texts
            first, size, texts = done, 0, []


def _parse(files: list[File], first: int, texts: list[str], has_keypoints: bool) -> Lines:
    by_file = pc.split_pattern(pa.array(texts, pa.string()), "\n")
    lines = pc.ascii_trim_whitespace(by_file.flatten())
    rows = np.flatnonzero(np.asarray(pc.binary_length(lines)))
    file_of = np.asarray(pc.list_parent_indices(by_file))[rows]
    words = pc.ascii_split_whitespace(lines.take(rows))
    starts, counts = np.asarray(words.offsets)[:-1], np.diff(words.offsets)

    def refuse(is_bad: Mask, cause: str) -> None:
        if is_bad.any():
            line = int(is_bad.argmax())
            file, number = files[first + file_of[line]], rows[line] - by_file.offsets[file_of[line]].as_py() + 1
            file.require_content()
            raise file.error(f"line {number}: {cause}, but it is {lines[rows[line]].as_py()[:80]!r}")

    refuse(counts < 5, "a line needs `class x y width height`")
    try:
        values = np.asarray(words.flatten().cast(pa.float64()))
    except pa.ArrowInvalid:
        word = first_failure(words.flatten(), pa.float64())
        refuse((starts <= word) & (word < starts + counts), "a line must hold only numbers")
        raise
    category = values[starts]
    refuse(~((category >= 0) & (category < MAX_CLASS) & (category == np.floor(category))), "a class is a whole number")
    boxes = values[starts[:, None] + np.arange(1, 5)]
    boxes[:, :2] -= boxes[:, 2:] / 2
    is_polygon = (counts > 6) & (not has_keypoints)
    for line in np.flatnonzero(is_polygon):
        points = values[starts[line] + 1 : starts[line] + counts[line] - 1 + counts[line] % 2].reshape(-1, 2)
        boxes[line] = [*points.min(axis=0), *np.ptp(points, axis=0)]
    refuse(~np.all(np.abs(boxes) <= MAX_FRACTION, axis=1), "coordinates are fractions of the image, from 0 to 1")
    is_detected = (counts == 6) | (is_polygon & (counts % 2 == 0))
    return Lines(first + file_of, category.astype(np.int64), boxes, is_detected)
