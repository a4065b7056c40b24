"""A detector's results in COCO's layout, `[{image_id, bbox}]`, which load as unnamed objects."""

from collections import defaultdict
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import among, with_columns
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.columns import box_columns, id_column, stacked, table
from kgstore.readers.image_matching import StoredImages
from kgstore.readers.json_files import Id, JsonFile, Record, opening
from kgstore.readers.proposals import as_proposals
from kgstore.readers.source import File, Source
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes
from kgstore.source_records import COCO, SourceRecords
from kgstore.splits import are_disjoint

FORMAT = "COCO results"


class _Result(Record):
    image_id: Id
    bbox: tuple[float, float, float, float]
    file_name: str | None = None  # Ultralytics writes it, and takes the file's stem for `image_id`


def recognise(source: Source) -> list[File]:
    def is_ours(first: bytes, keys: set[bytes]) -> bool:
        return first == b"[" and keys >= {b"image_id", b"bbox"}

    return [file for file in source.ending(".json") if is_ours(*opening(file))]


def read(files: list[File], context: ReadContext) -> RawDataset:
    return RawDataset(with_results(Scenes.empty(), SourceRecords(), files, context))


def with_results(scenes: Scenes, records: SourceRecords, files: list[File], context: ReadContext) -> Scenes:
    stored = context.stored.images
    known = pa.concat_tables([scenes.images, stored.filter(~among(stored["id"], scenes.images["id"]))])
    by_name = StoredImages(known, context.stored_records)
    splits = context.stored_records.splits() | records.splits()
    numbered = pa.concat_tables([each.of_images(COCO).select(["id"]) for each in (context.stored_records, records)])
    parts = []
    for file in files:
        boxes = stacked(map(_results, JsonFile(file).listed(_Result, context.progress))).objects
        references = boxes["image_id"].unique()
        split = context.split_of(file)
        numbers = _numbers(known["id"], numbered["id"], {id for id in splits if are_disjoint(split, splits[id])})
        ids = pa.array(_images_meant(file, references.to_pylist(), numbers, by_name), pa.string())
        parts.append(with_columns(boxes, image_id=ids.take(pc.index_in(boxes["image_id"], value_set=references))))
    boxes = pa.concat_tables(parts)
    proposals = as_proposals(boxes, pa.concat_tables([scenes.objects, context.stored.objects]), context)
    mentioned = boxes["image_id"].unique()
    if unknown := int((~among(mentioned, known["id"])).sum()):
        context.notes.append(f"{unknown:,} of the proposals' images are in no annotation file, and have no size.")
    images = table(IMAGES, id=mentioned.filter(~among(mentioned, scenes.images["id"])))
    return stacked([scenes, Scenes(images, proposals, EDGES.empty_table())])


def _results(results: list[_Result]) -> Scenes:
    boxes = np.fromiter(chain.from_iterable([result.bbox for result in results]), float)
    image_ids = id_column([result.file_name or result.image_id for result in results])
    return Scenes(IMAGES.empty_table(), table(OBJECTS, image_id=image_ids, **box_columns(boxes)), EDGES.empty_table())


def _numbers(ids: pa.ChunkedArray, from_coco: pa.ChunkedArray, unlikely: set[str]) -> dict[str, list[str]]:
    """The images that each id may mean. In its own file, a COCO image's id has nothing in front."""
    meant: dict[str, list[str]] = defaultdict(list, {image_id: [image_id] for image_id in ids.to_pylist()})
    for image_id in from_coco.filter(pc.match_substring(from_coco, ":")).unique().to_pylist():
        meant[image_id.rpartition(":")[2]].append(image_id)
    for number in [number for number, images in meant.items() if len(images) > 1]:
        meant[number] = [image for image in meant[number] if image not in unlikely] or meant[number]
    return meant


def _images_meant(file: File, references: list[str], numbers: dict[str, list[str]], by_name: StoredImages) -> list[str]:
    """COCO's rule is ids. References are names of files where some are no id, and every one is such a name."""
    if not all(each in numbers for each in references) and all(map(by_name.has_name, references)):
        numbers = {}
    for reference in references:
        if len(meant := numbers.get(reference, [])) > 1:
            raise file.error(
                f"image_id {reference} could be the image {meant[0]!r} or {meant[1]!r}; put the split in this file's "
                "name, as in val.json, or give each result a `file_name`"
            )
    return [numbers[each][0] if each in numbers else by_name.referred_to(each) or each for each in references]
