"""GQA's object features: HDF5 files of detections, matched to objects by the overlap of their boxes."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from kgstore.boxes import SAME_THING, boxes_of, iou
from kgstore.comparing import codes
from kgstore.errors import InputError
from kgstore.features import Features
from kgstore.graph import Floats, Rows
from kgstore.readers.arrays import checked_vectors
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.columns import id_column
from kgstore.readers.json_files import JsonFile, Record
from kgstore.readers.source import File, Source
from kgstore.scenes import Scenes
from kgstore.vectors import assembled

FORMAT = "GQA object features"
INDEX = "gqa_objects_info.json"
MAX_VALUES_PER_IMAGE = 1 << 24  # GQA has 100 x 2,048


class _Entry(Record, rename={"count": "objectsNum"}):
    count: int
    file: int
    idx: int


def recognise(source: Source) -> list[File]:
    indexes = source.named(INDEX)
    if source.is_file and source.ending(".h5"):
        indexes = [source.require(source.files[0], INDEX)]
    return indexes + source.ending(".h5") if indexes else []


def read(files: list[File], context: ReadContext) -> RawDataset:
    return RawDataset(Scenes.empty(), match_detections(files[0], context.stored, context))


def match_detections(index: File, scenes: Scenes, context: ReadContext) -> Features:
    """Give each object the features of the detection that overlaps it most, if that overlap is a half or more."""
    entries = JsonFile(index).decode(dict[str, _Entry])
    listed, image_of = codes(id_column(list(entries)), scenes.objects["image_id"])
    order = np.argsort(image_of, kind="stable")
    members = np.split(order, np.searchsorted(image_of[order], listed + 1))
    wanted = [(entry, rows) for entry, rows in zip(entries.values(), members, strict=False) if len(rows)]
    wanted.sort(key=lambda pair: (pair[0].file, pair[0].idx))
    matched: list[Rows] = []
    kinds = set()

    def parts() -> Iterator[Floats]:
        for rows, vectors in _matches(index, wanted, boxes_of(scenes.objects), context):
            matched.append(rows)
            kinds.add((vectors.shape[1], vectors.dtype))
            yield vectors

    content = assembled(parts(), np.uint8)
    if not matched:
        raise InputError(f"{index}: no detection overlaps an object; ingest the scene graphs with these features")
    if len(kinds) > 1:
        raise index.error("the HDF5 files differ in the size or type of their features")
    dimensions, dtype = kinds.pop()
    stacked = content.view(dtype).reshape(-1, dimensions)
    context.left_out["objects' features, as no detection overlaps them by half"] += sum(
        len(rows) for _, rows in wanted
    ) - len(stacked)
    return Features(scenes.objects["id"].take(np.concatenate(matched)).combine_chunks(), stacked)


def _matches(
    index: File, wanted: Sequence[tuple[_Entry, Rows]], boxes: Floats, context: ReadContext
) -> Iterator[tuple[Rows, Floats]]:
    import h5py

    done = 0
    for number, group in groupby(wanted, key=lambda pair: pair[0].file):
        file = context.source.require(index, f"gqa_objects_{number}.h5")
        file.require_content()
        try:
            with h5py.File(file.path(), "r") as content:
                features, corners = _datasets(file, content)
                for entry, rows in group:
                    context.progress("Matching detections", done := done + 1, len(wanted))
                    found, detections = _best(file, entry, boxes[rows], corners)
                    if len(found):
                        yield rows[found], checked_vectors(file, features[entry.idx][detections])
        except (OSError, KeyError) as error:
            raise file.error(f"not a readable HDF5 file of 'features' and 'bboxes' ({error})") from error


def _datasets(file: File, content: Any) -> tuple[Any, Any]:
    features, corners = content["features"], content["bboxes"]
    shape, box_shape = (getattr(part, "shape", None) or (0,) for part in (features, corners))
    if len(shape) != 3 or box_shape != (*shape[:2], 4) or corners.dtype.kind not in "fiu":
        raise file.error(f"features {shape} and bboxes {box_shape} must be (images, rows, N) and (images, rows, 4)")
    if math.prod(shape[1:]) + math.prod(box_shape[1:]) > MAX_VALUES_PER_IMAGE:
        raise file.error(f"one image has more than the limit of {MAX_VALUES_PER_IMAGE:,} values")
    return features, corners


def _best(file: File, entry: _Entry, boxes: Floats, corners: Any) -> tuple[Rows, Rows]:
    """The objects of one image that have a detection, and the row of each one's detection."""
    if not (0 <= entry.idx < corners.shape[0] and 0 <= entry.count <= corners.shape[1]):
        raise file.error(f"{INDEX} asks for {entry.count} rows at index {entry.idx}, but bboxes is {corners.shape}")
    detected = corners[entry.idx][: entry.count].astype(np.float64)  # the other rows are padding
    detected[:, 2:] -= detected[:, :2]
    overlap = iou(boxes[:, None], detected[None])
    found = np.flatnonzero(overlap.max(axis=1, initial=0) >= SAME_THING)
    return found, overlap[found].argmax(axis=1) if len(found) else found
