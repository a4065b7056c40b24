"""Visual Relationship Detection: `{file name: [{predicate, subject: {category, bbox}, object: {...}}]}`."""

import re
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa

from kgstore.comparing import with_columns
from kgstore.readers.base import RawDataset, ReadContext, whole_images
from kgstore.readers.columns import box_columns, joined, numbers_within, repeated, stacked, table
from kgstore.readers.json_files import JsonFile, Record, opening
from kgstore.readers.source import File, Source
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes

FORMAT = "VRD"
VOCABULARIES = ("objects.json", "predicates.json")
SIZES = "image_metadata.json"


class _Object(msgspec.Struct, frozen=True, gc=False):
    category: int
    bbox: tuple[float, float, float, float]  # ymin, ymax, xmin, xmax


class _Relationship(Record):
    predicate: int
    subject: _Object
    object: _Object


class _Size(Record):
    width: float
    height: float


def recognise(source: Source) -> list[File]:
    def is_ours(file: File) -> bool:
        first, keys = opening(file)
        return first == b"{" and keys >= {b"predicate", b"category", b"bbox"}

    files = [file for file in source.ending(".json") if is_ours(file)]
    if files or source.named(VOCABULARIES[1]):
        named = [file for file in source.files if re.fullmatch(r"annotations_(train|val|test)\.json", file.name)]
        files = list(dict.fromkeys(files + named))
    return files and files + source.named(*VOCABULARIES) + source.ending(SIZES)


def read(files: list[File], context: ReadContext) -> RawDataset:
    annotations = [file for file in files if file.name not in VOCABULARIES and not file.name.endswith(SIZES)]
    return whole_images(FORMAT, {file: _read_file(file, context) for file in annotations}, context)


def _read_file(file: File, context: ReadContext) -> Scenes:
    classes, predicates = (
        pa.array(JsonFile(context.source.require(file, name)).decode(list[str]), pa.string()) for name in VOCABULARIES
    )
    batches = JsonFile(file).keyed(list[_Relationship], "image", context.progress)
    scenes = stacked(_scenes(file, *batch, classes, predicates) for batch in batches)
    listing = context.source.beside(file, f"{file.stem.lower().removeprefix('annotations_')}_{SIZES}")
    if listing is None:
        return scenes
    # Sizes are matched without the extension, since one image is .gif here and .jpg there.
    listed = {name.rpartition(".")[0]: size for name, size in JsonFile(listing).decode(dict[str, _Size]).items()}
    sizes = [listed.get(name.rpartition(".")[0]) for name in scenes.images["id"].to_pylist()]
    images = with_columns(
        scenes.images,
        width=pa.array([size and size.width for size in sizes], pa.float64()),
        height=pa.array([size and size.height for size in sizes], pa.float64()),
    )
    return Scenes(images, scenes.objects, scenes.edges)


def _scenes(
    file: File, names: list[str], images: list[list[_Relationship]], classes: pa.Array, predicates: pa.Array
) -> Scenes:
    """VRD has no object ids. An object is a distinct category and box, numbered within its image."""
    objects: list[_Object] = []
    ends: list[int] = []
    counts = []
    for relationships in images:
        rows: dict[_Object, int] = {}
        first = len(objects)
        ends += [rows.setdefault(end, first + len(rows)) for r in relationships for end in (r.subject, r.object)]
        objects += rows
        counts.append(len(rows))
    image_ids = pa.array(names, pa.string())
    image_of = repeated(image_ids, counts)
    ids = joined(image_of, numbers_within(counts))
    top, bottom, left, right = np.fromiter(chain.from_iterable([o.bbox for o in objects]), float).reshape(-1, 4).T
    subjects, targets = np.array(ends, np.intp).reshape(-1, 2).T
    used = [r.predicate for relationships in images for r in relationships]
    return Scenes(
        table(IMAGES, id=image_ids, file=image_ids),
        table(
            OBJECTS,
            id=ids,
            image_id=image_of,
            name=_words(file, "category", [o.category for o in objects], classes, image_of),
            **box_columns(np.column_stack([left, top, right - left, bottom - top])),
        ),
        table(
            EDGES,
            subject_id=ids.take(subjects),
            relation=_words(file, "predicate", used, predicates, image_of.take(subjects)),
            object_id=ids.take(targets),
        ),
    )


def _words(file: File, noun: str, numbers: list[int], vocabulary: pa.Array, image_ids: pa.Array) -> pa.Array:
    valid = range(len(vocabulary))
    if numbers and not (min(numbers) in valid and max(numbers) in valid):
        row = next(row for row, number in enumerate(numbers) if number not in valid)
        raise file.error(f"image {image_ids[row].as_py()!r}: {noun} {numbers[row]} is not from 0 to {len(valid) - 1}")
    return vocabulary.take(pa.array(numbers, pa.int64()))
