"""A detector's results in COCO's layout, `[{image_id, bbox}]`, which load as unnamed objects."""

from itertools import chain

import numpy as np
import pyarrow as pa

from kgstore.comparing import among, with_columns
from kgstore.readers.columns import box_columns, id_column, stacked, table
from kgstore.readers.draft import Draft, Reading
from kgstore.readers.json_files import Id, JsonFile, Record, opening
from kgstore.readers.proposals import as_proposals, matching_images
from kgstore.readers.source import File, Source
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes

FORMAT = "COCO results"


class _Result(Record):
    image_id: Id
    bbox: tuple[float, float, float, float]


def recognise(source: Source) -> list[File]:
    def is_ours(first: bytes, keys: set[bytes]) -> bool:
        return first == b"[" and keys >= {b"image_id", b"bbox"}

    return [file for file in source.ending(".json") if is_ours(*opening(file))]


def read(files: list[File], reading: Reading) -> Draft:
    return Draft(with_results(Scenes.empty(), files, reading))


def with_results(scenes: Scenes, files: list[File], reading: Reading) -> Scenes:
    batches = chain.from_iterable(JsonFile(file).listed(_Result, reading.progress) for file in files)
    boxes = stacked(map(_results, batches)).objects
    known = pa.concat_tables([scenes.images, reading.stored.images])
    image_ids = matching_images(boxes["image_id"], known)
    others = pa.concat_tables([scenes.objects, reading.stored.objects])
    proposals = as_proposals(with_columns(boxes, image_id=image_ids), others, reading)
    mentioned = image_ids.unique()
    if unknown := int((~among(mentioned, known["id"])).sum()):
        reading.notes.append(f"{unknown:,} of the proposals' images are in no annotation file, and have no size.")
    images = table(IMAGES, id=mentioned.filter(~among(mentioned, scenes.images["id"])))
    return stacked([scenes, Scenes(images, proposals, EDGES.empty_table())])


def _results(results: list[_Result]) -> Scenes:
    boxes = np.fromiter(chain.from_iterable([result.bbox for result in results]), float)
    objects = table(OBJECTS, image_id=id_column([result.image_id for result in results]), **box_columns(boxes))
    return Scenes(IMAGES.empty_table(), objects, EDGES.empty_table())
