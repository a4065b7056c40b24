"""GQA scene graphs. The data is written as it came, and labels go in each object's `lacq` key."""

from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa

from kgstore.comparing import Column, mask
from kgstore.graph import Rows, positions
from kgstore.readers.gqa import OBJECT_KEYS, SCENE_KEYS
from kgstore.scenes import BOX_COLUMNS
from kgstore.source_records import GQA, records_at
from kgstore.writers.blocks import Block, Blocks
from kgstore.writers.labelling import Labelling
from kgstore.writers.omissions import count_omissions
from kgstore.writers.text import enclosed, grouped, joined, json_objects, json_values

OPENING = b"{\t \t"  # the format has no room for a mark of who wrote it, but no other writer leaves this blank space

_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_objects_of = msgspec.json.Decoder(dict[str, dict[str, msgspec.Raw]]).decode


def write(labelling: Labelling) -> Iterator[bytes]:
    count_omissions(labelling, GQA, holds_graph=True)
    records = labelling.own_records(GQA).images
    rows = np.full(len(labelling.graph.image_ids) + 1, -1)  # the last takes the images that are not written
    has_record = np.flatnonzero(mask(records["record"].is_valid()))
    rows[positions(records["id"], labelling.graph.image_ids)[has_record]] = has_record
    scenes = (_scenes(block, labelling, records, rows) for block in Blocks(labelling, GQA))
    yield from enclosed(OPENING, scenes, b"}\n")


def _scenes(block: Block, labelling: Labelling, records: pa.Table, record_rows: Rows) -> Column:
    here = slice(block.first_image, block.first_image + len(block.images))
    own = {key: json_values(block.objects[key]) for key in ("name", *BOX_COLUMNS, "attributes")}
    objects = json_objects(own | {"relations": block.listed(block.edges), "lacq": block.learned()})
    members = grouped(joined(json_values(block.objects["id"]), ":", objects), block.image_of, len(block.images))
    about = {key: json_values(block.images[key]) for key in ("width", "height", "file")}
    about["lacq_split"] = json_values(pa.array(labelling.splits[here], pa.string()))
    scenes = json_objects(about | {"objects": joined("{", members, "}")})
    if len(at := np.flatnonzero(record_rows[here] >= 0)):
        texts = scenes.to_pylist()
        for image, record in zip(at, records_at(records, record_rows[here][at]), strict=True):
            texts[image] = _with_other_keys(texts[image], record)
        scenes = pa.array(texts, pa.string())
    return joined(json_values(block.images["id"]), ":", scenes)


def _with_other_keys(text: str, record: bytes) -> bytes:
    """A scene, with the keys of its source record that ingest does not read, such as `weather`."""
    scene, source = _fields_of(text), _fields_of(record)
    if "objects" in source:
        objects, given = _objects_of(scene["objects"]), _objects_of(source["objects"])
        for object_id in objects.keys() & given.keys():
            objects[object_id] |= {key: value for key, value in given[object_id].items() if key not in OBJECT_KEYS}
        scene["objects"] = msgspec.Raw(msgspec.json.encode(objects))
    return msgspec.json.encode({key: value for key, value in source.items() if key not in SCENE_KEYS} | scene)
