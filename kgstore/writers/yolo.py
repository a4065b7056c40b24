"""A YOLO folder: `data.yaml`, a text file per image, and for training, links to the photographs.

A line is a class's number and a box's centre and size, as shares of the image. A guess adds its probability.
Trainers refuse that sixth column, so their folder tells guesses from names in a COCO file, which ingest reads first.
"""

import ntpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from kgstore.boxes import boxes_of
from kgstore.errors import InputError
from kgstore.graph import Floats, Mask
from kgstore.writers import coco
from kgstore.writers.blocks import Block, Blocks
from kgstore.writers.destinations import Member
from kgstore.writers.labelling import Labelling
from kgstore.writers.text import as_text, grouped, joined

_DECIMALS = 6
_VALIDATION_SHARE = 0.1
_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f/\\:*?"<>|]|^[. ]|^(?=classes$|(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE
)
_LONGEST_STEM = 200  # bytes


def write(labelling: Labelling) -> Iterator[Member]:
    graph = labelling.graph
    if np.isnan(graph.boxes[:, 0] + graph.image_sizes.sum(axis=1)[graph.image_of]).all():
        raise InputError("YOLO needs boxes in images of known width and height, and this data has none; try COCO")
    labelling.left_out["learned relations, for which YOLO has no room"] += len(labelling.relations)
    labelling = replace(labelling, scenes=cache(labelling.scenes))
    blocks, taken = Blocks(labelling), set[str]()
    ids, files = (blocks.images[key].to_pylist() for key in ("id", "file"))
    if labelling.for_training:
        photographs = list(map(labelling.photograph, ids, files))
        folders = ["val/" if is_held_out else "train/" for is_held_out in _held_out(ids, photographs)]
        splits = {"train": "images/train", "val": "images/val"}
    else:
        photographs, folders, splits = [None] * len(ids), [""] * len(ids), {"train": "images"}
    texts = (
        text for block in blocks for text in _texts(block, blocks.classes, labelling).cast(pa.binary()).to_pylist()
    )
    for image_id, file, photograph, folder, text in zip(ids, files, photographs, folders, texts, strict=True):
        place = folder + _stem(image_id, file, taken)
        yield f"labels/{place}.txt", [text]
        if photograph:
            yield f"images/{place}{photograph.suffix}", photograph
    about = splits | {"names": dict(enumerate(blocks.classes.to_pylist()))}
    yield "data.yaml", [yaml.safe_dump(about, sort_keys=False, encoding="utf-8")]
    if labelling.for_training:
        yield "sources.json", coco.write(replace(labelling, left_out=Counter()))


def _held_out(ids: list[str], photographs: list[Path | None]) -> Mask:
    """An image's side follows from its id, so it stays there as the data grows. Only an empty side borrows one."""
    draws = np.array([int.from_bytes(sha256(image_id.encode()).digest()[:4]) / 2**32 for image_id in ids])
    is_held_out = draws < _VALIDATION_SHARE
    seen = np.flatnonzero([photograph is not None for photograph in photographs])  # a trainer sees no other
    rows = seen if len(seen) > 1 else np.arange(len(ids))
    is_held_out[rows[draws[rows].argmin()]] = True
    is_held_out[rows[draws[rows].argmax()]] = False
    return is_held_out


def _texts(block: Block, classes: pa.Array, labelling: Labelling) -> pa.Array:
    """Each image's lines."""
    verdicts = block.boxes()
    rows = verdicts["row"].to_numpy()
    unlisted = np.bincount(rows, minlength=len(block.objects)) == 0
    labelling.left_out["objects with neither a name nor a label"] += int(unlisted.sum())
    sizes = np.column_stack([block.images[side].to_numpy() for side in ("width", "height")])
    shares = _shares(boxes_of(block.objects)[rows], sizes[block.image_of[rows]])
    is_placed = np.all(shares[:, 2:] > 0, axis=1)
    labelling.left_out["objects with no box inside an image of known size"] += int(np.sum(~is_placed))
    verdicts = verdicts.filter(is_placed)
    numbers = [pc.index_in(verdicts["class"], value_set=classes), *map(pa.array, shares[is_placed].T)]
    confidence = "" if labelling.for_training else joined(" ", as_text(verdicts["probability"])).fill_null("")
    lines = joined(pc.binary_join_element_wise(*map(as_text, numbers), " "), confidence, "\n")
    return grouped(lines, block.image_of[rows[is_placed]], len(block.images), "")


def _shares(boxes: Floats, sizes: Floats) -> Floats:
    """Trainers refuse a box that leaves its image, so it is cut at the edge."""
    low, high = (np.clip(corner / sizes, 0, 1) for corner in (boxes[:, :2], boxes[:, :2] + boxes[:, 2:]))
    return np.hstack([(low + high) / 2, high - low]).round(_DECIMALS)


def _stem(image_id: str, file: str | None, taken: set[str]) -> str:
    """The photograph's own, as far as any file system can hold it and no other image has it."""
    wanted = _UNSAFE.sub("_", (file and ntpath.splitext(ntpath.basename(file))[0]) or image_id)
    stem = wanted = wanted.encode()[:_LONGEST_STEM].decode(errors="ignore")
    number = len(taken)
    while stem.casefold() in taken:
        stem, number = f"{wanted}-{number}", number + 1
    taken.add(stem.casefold())
    return stem
