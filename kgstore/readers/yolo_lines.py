"""The lines of YOLO label files: a class, then a box, a polygon, or a box with keypoints, as fractions of the image.

A prediction adds a confidence, a track's number, or both.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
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
_BOX_END = 5  # numbers in a line, up to the end of its box
_MOST = 0.75  # the share of keypoints, and of lines, that must fit a pose


class Lines(NamedTuple):
    file: Rows
    category: Rows
    boxes: Floats  # (lines, 4): left, top, width, height
    is_detected: Mask
    text: pa.Array


@dataclass
class LineFormat:
    """What follows the class in long lines. Where `data.yaml` does not say, the first of them decide."""

    keypoints: tuple[int, ...] = ()  # how many, and the numbers of each
    has_polygons: bool = False
    has_scored_keypoints: bool = False  # a detector's confidences stand where labels have visibilities


def read_lines(files: Sequence[File], format: LineFormat, progress: Progress) -> Lines:
    batches = [_parse(files, first, texts, format) for first, texts in _batches(files, progress)]
    *numbers, texts = zip(*batches, strict=True)
    file, category, boxes, is_detected = map(np.concatenate, numbers)
    return Lines(file, category, boxes, is_detected, pa.concat_arrays(texts))


def _batches(files: Sequence[File], progress: Progress) -> Iterator[tuple[int, list[str]]]:
    first, size, texts = 0, 0, []
    for done, file in enumerate(files, 1):
        texts.append(file.text(MAX_FILE))
        size += len(texts[-1])
        if size > BATCH_CHARACTERS or done == len(files):
            progress("Reading labels", done, len(files))
            yield first, texts
            first, size, texts = done, 0, []


def _parse(files: Sequence[File], first: int, texts: list[str], format: LineFormat) -> Lines:
    by_file = pc.split_pattern(pa.array(texts, pa.string()), "\n")
    lines = pc.ascii_trim_whitespace(by_file.flatten())
    rows = np.flatnonzero(np.asarray(pc.binary_length(lines)))
    file_of, lines = np.asarray(pc.list_parent_indices(by_file))[rows], lines.take(rows)
    words = pc.ascii_split_whitespace(lines)
    starts, counts = np.asarray(words.offsets)[:-1], np.diff(words.offsets)

    def refuse(is_bad: Mask, cause: str) -> None:
        if is_bad.any():
            line = int(is_bad.argmax())
            file, number = files[first + file_of[line]], rows[line] - by_file.offsets[file_of[line]].as_py() + 1
            file.require_content()
            raise file.error(f"line {number}: {cause}, but it is {lines[line].as_py()[:80]!r}")

    refuse(counts < _BOX_END, "a line needs `class x y width height`")
    try:
        values = np.asarray(words.flatten().cast(pa.float64()))
    except pa.ArrowInvalid:
        word = first_failure(words.flatten(), pa.float64())
        refuse((starts <= word) & (word < starts + counts), "a line must hold only numbers")
        raise
    category = values[starts]
    refuse(~((category >= 0) & (category < MAX_CLASS) & (category == np.floor(category))), "a class is a whole number")
    with np.errstate(invalid="ignore", over="ignore"):  # NaN and infinity are refused below
        boxes, is_detected = _boxes(values, starts, counts, format, refuse)
    refuse(~np.all(np.abs(boxes) <= MAX_FRACTION, axis=1), "coordinates are fractions of the image, from 0 to 1")
    return Lines(first + file_of, category.astype(np.int64), boxes, is_detected, lines.cast(pa.large_binary()))


def _boxes(
    values: Floats, starts: Rows, counts: Rows, format: LineFormat, refuse: Callable[[Mask, str], None]
) -> tuple[Floats, Mask]:
    """Each line's box, and whether it is a prediction."""
    boxes = values[starts[:, None] + np.arange(1, _BOX_END)]
    boxes[:, :2] -= boxes[:, 2:] / 2
    has_track = _has_track(values[starts + counts - 1], counts, format)
    is_long = counts > _BOX_END + 1 + has_track
    if is_long.any() and not format.keypoints and not format.has_polygons:
        if np.ptp(counts[is_long]) <= 1:
            table = values[starts[is_long, None] + np.arange(counts[is_long].min())]
            if _infer_keypoints(table, format):
                refuse(is_long, "data.yaml must say what its numbers are, as `kpt_shape: [N, 2]` or `task: segment`")
        format.has_polygons = not format.keypoints
    if format.keypoints:
        full = _BOX_END + format.keypoints[0] * format.keypoints[1]
        is_odd = (counts > _BOX_END + 2) & ((counts < full) | (counts > full + 2))
        refuse(is_odd, f"with `kpt_shape: {list(format.keypoints)}` a line has {full} numbers")
        return boxes, (counts != _BOX_END) & ((counts != full) | format.has_scored_keypoints)
    if is_long.any():
        boxes[is_long] = _bounds(values, starts[is_long] + 1, (counts - 1 - has_track)[is_long] // 2)
    return boxes, np.where(is_long, has_track | (counts % 2 == 0), counts > _BOX_END)


def _has_track(last: Floats, counts: Rows, format: LineFormat) -> Mask:
    """Tracks count from 1, where fractions end. A last 1 is one only if other lines, or its own length, suggest so."""
    is_long = counts > _BOX_END + 1
    is_whole = is_long & (last >= 1) & (last == np.floor(last))
    are_boxes = not format.has_polygons and np.all((is_whole & (counts == _BOX_END + 2))[is_long])
    return np.asarray(is_whole & bool(are_boxes or np.any(last[is_whole] > 1)))


def _bounds(values: Floats, starts: Rows, points: Rows) -> Floats:
    """The bounding boxes of polygons."""
    firsts = np.cumsum(points) - points
    xs = np.repeat(starts - 2 * firsts, points) + 2 * np.arange(points.sum())
    corners = np.column_stack([values[xs], values[xs + 1]])
    low, high = np.minimum.reduceat(corners, firsts), np.maximum.reduceat(corners, firsts)
    return np.hstack([low, high - low])


def _infer_keypoints(lines: Floats, format: LineFormat) -> bool:
    """Set the keypoints of equally long lines that can only be poses. True if they could as well be polygons.

    Keypoints lie inside the box. Read as a polygon, the box's size would be a corner far from its neighbours.
    """
    triples, pairs = (_points(lines, size) for size in (3, 2))
    has_visibility = lines.shape[1] % 3 == _BOX_END % 3 and np.isin(triples[..., 2], (0, 1, 2)).all()
    if triples.size and has_visibility and (np.any(triples[..., 2] == 2) or _fit_boxes(lines, triples)):
        format.keypoints = triples.shape[1:]
    elif _fit_boxes(lines, pairs):
        corners = lines[:, 1 : _BOX_END + 2 * pairs.shape[1]].reshape(len(lines), -1, 2)
        steps = np.linalg.norm(np.roll(corners, -1, axis=1) - corners, axis=2)
        if pairs.shape[1] > 1 and np.any(steps[:, :2].max(axis=1) > 1.2 * steps[:, 2:].max(axis=1)):
            return True
    elif triples.size and _fit_boxes(lines, triples):
        format.keypoints, format.has_scored_keypoints = triples.shape[1:], True
    return False


def _points(lines: Floats, size: int) -> Floats:
    count = (lines.shape[1] - _BOX_END) // size
    return lines[:, _BOX_END : _BOX_END + count * size].reshape(len(lines), count, size)


def _fit_boxes(lines: Floats, points: Floats) -> bool:
    """Whether most lines start with a box inside the image that holds most points. Unseen ones are at 0, 0."""
    centres, sizes = lines[:, 1:3], lines[:, 3:_BOX_END]
    is_near = np.all(np.abs(points[..., :2] - centres[:, None]) <= 0.6 * sizes[:, None], axis=2)
    is_held = is_near | np.all(points[..., :2] == 0, axis=2)
    is_inside = np.all(np.abs(centres - 0.5) + sizes / 2 <= 0.51, axis=1)
    return bool(np.mean(is_inside & is_near.any(axis=1) & (is_held.mean(axis=1) >= _MOST)) >= _MOST)
