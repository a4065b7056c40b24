"""Where each image's label file and photograph go in a YOLO or Pascal VOC export, and which split it is in."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np

from kgstore.errors import InputError
from kgstore.graph import positions
from kgstore.readers.image_matching import stem_of
from kgstore.source_records import records_at
from kgstore.splits import TEST, TRAIN, VAL, parts_of
from kgstore.writers.labelling import Labelling

_VALIDATION_SHARE = 0.1
_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f/\\:*?"<>|]|^[. ]|^(?=classes$|(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE
)
_LONGEST_STEM = 200  # bytes


@dataclass(slots=True)
class ImageFiles:
    id: str
    file: str | None
    split: str | None
    photograph: Path | None
    folder: str | None = None  # of the file that it came with in this format, while it stays in that split
    stem: str = ""
    record: bytes | None = None

    @property
    def photograph_name(self) -> str:
        suffix = self.photograph.suffix if self.photograph else posixpath.splitext(self.file or "")[1]
        return self.stem + (suffix if re.fullmatch(r"\.\w{1,8}", suffix) else ".jpg")


def image_files(labelling: Labelling, format: str, folder_of: Callable[[ImageFiles], str]) -> list[ImageFiles]:
    """Each image's files, in the graph's order, with names that are unique in the folder that `folder_of` gives."""
    graph, records = labelling.graph, labelling.own_records(format).images
    named = zip(graph.image_ids.to_pylist(), graph.image_files.to_pylist(), labelling.splits, strict=True)
    images = [
        ImageFiles(image_id, file, split, labelling.photograph(image_id, file)) for image_id, file, split in named
    ]
    rows, own = positions(records["id"], graph.image_ids).tolist(), records_at(records, range(len(records)))
    for row, place, record in zip(rows, records["place"].to_pylist(), own, strict=True):
        if row >= 0:
            images[row].folder, images[row].stem, images[row].record = posixpath.dirname(place), stem_of(place), record
    if labelling.for_training:
        _require_photographs(images)
        _split_for_training(images, labelling.notes)
    taken: set[tuple[str, str]] = set()
    for image in sorted(images, key=lambda image: not image.stem):  # the user's own names come first
        image.folder = folder_of(image)
        wanted = image.stem or _safe(stem_of(image.file or "") or image.id)
        image.stem, number = wanted, len(taken)
        while (image.folder.casefold(), image.stem.casefold()) in taken:
            image.stem, number = f"{wanted}-{number}", number + 1
        taken.add((image.folder.casefold(), image.stem.casefold()))
    return images


def _require_photographs(images: list[ImageFiles]) -> None:
    if missing := [image for image in images if image.photograph is None]:
        rest = ", or leave those images out with `export --skip-missing`" * (len(missing) < len(images))
        raise InputError(
            f"training needs the photographs, and those of {len(missing):,} of the {len(images):,} images are missing "
            f"or have moved, such as {missing[0].file or missing[0].id!r}; say where they are with "
            f"`lacq ingest --images DIR`{rest}"
        )


def _split_for_training(images: list[ImageFiles], notes: list[str]) -> None:
    """Make sure of a training and a validation split. A hash of its id places an image, so it stays as data grows."""
    stated = {part for image in images for part in parts_of(image.split)}
    is_one_split = stated in ({VAL}, {TEST}) and all(image.split for image in images)
    for image in images:
        if image.split is None or is_one_split:
            image.folder, image.split = None, TRAIN
    training = [image for image in images if image.split == TRAIN]
    if any(VAL in parts_of(image.split) for image in images) or not training:
        return
    draws = np.array([int.from_bytes(sha256(image.id.encode()).digest()[:4]) / 2**32 for image in training])
    is_held_out = draws < _VALIDATION_SHARE
    is_held_out[draws.argmin()] = True
    for image in (image for image, held_out in zip(training, is_held_out, strict=True) if held_out):
        image.folder, image.split = None, VAL
    training[draws.argmax()].split = TRAIN if len(training) > 1 else f"{TRAIN}+{VAL}"
    if stated:
        count = sum(VAL in parts_of(image.split) for image in images)
        notes.append(f"The dataset lacks a training or a validation split, so {count:,} images are held out as `val`.")


def _safe(stem: str) -> str:
    """A file name that every file system accepts."""
    return _UNSAFE.sub("_", stem).encode()[:_LONGEST_STEM].decode(errors="ignore")
