"""VRD's scene-graph layout: `[{filename, objects: [{names, bbox}], relationships: [{objects, relationship}]}]`."""

import pyarrow as pa

from kgstore.readers.base import RawDataset, ReadContext, whole_images
from kgstore.readers.columns import id_column, image_table, joined, numbers_within, repeated, stacked, table
from kgstore.readers.json_files import JsonFile, Record, opening
from kgstore.readers.source import File, Source
from kgstore.scenes import EDGES, OBJECTS, Scenes

FORMAT = "VRD scene graphs"


class _Box(Record):
    x: float
    y: float
    w: float
    h: float


class _Attribute(Record):
    attribute: str


class _Object(Record):
    bbox: _Box
    names: tuple[str, ...] = ()
    attributes: tuple[_Attribute, ...] = ()


class _Relationship(Record):
    objects: tuple[int, int]
    relationship: str


class _Image(Record):
    filename: str
    objects: list[_Object]
    relationships: tuple[_Relationship, ...] = ()
    width: float | None = None
    height: float | None = None


def recognise(source: Source) -> list[File]:
    def is_ours(first: bytes, keys: set[bytes]) -> bool:
        return first == b"[" and b"objects" in keys and bool(keys & {b"bbox", b"relationship", b"photo_id"})

    return [file for file in source.ending(".json") if is_ours(*opening(file))]


def read(files: list[File], context: ReadContext) -> RawDataset:
    parts = {file: stacked(map(_scenes, JsonFile(file).listed(_Image, context.progress))) for file in files}
    return whole_images(FORMAT, parts, context)


def _scenes(images: list[_Image]) -> Scenes:
    objects = [o for image in images for o in image.objects]
    relationships = [r for image in images for r in image.relationships]
    counts = [len(image.objects) for image in images]
    image_ids = pa.array([image.filename for image in images], pa.string())
    image_of = repeated(image_ids, counts)
    edge_images = repeated(image_ids, (len(image.relationships) for image in images))
    return Scenes(
        image_table(image_ids, images, image_ids),
        table(
            OBJECTS,
            id=joined(image_of, numbers_within(counts)),
            image_id=image_of,
            name=[o.names[0] if o.names else None for o in objects],
            x=[o.bbox.x for o in objects],
            y=[o.bbox.y for o in objects],
            w=[o.bbox.w for o in objects],
            h=[o.bbox.h for o in objects],
            attributes=[o.attributes and [entry.attribute for entry in o.attributes] for o in objects],
        ),
        table(
            EDGES,
            subject_id=joined(edge_images, id_column([r.objects[0] for r in relationships])),
            relation=[r.relationship for r in relationships],
            object_id=joined(edge_images, id_column([r.objects[1] for r in relationships])),
        ),
    )
