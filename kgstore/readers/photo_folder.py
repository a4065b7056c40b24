"""A folder of photographs that have no boxes yet."""

from itertools import compress

from kgstore.comparing import mask
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.json_files import refuse_if_broken
from kgstore.readers.label_files import find_images, image_rows
from kgstore.readers.photographs import SUFFIXES
from kgstore.readers.source import File, Source
from kgstore.scenes import EDGES, OBJECTS, Scenes
from kgstore.source_records import split_records

FORMAT = "photographs"


def recognise(source: Source) -> list[File]:
    return source.ending(*SUFFIXES)


def read(files: list[File], context: ReadContext) -> RawDataset:
    for file in context.source.ending(".json"):  # it would be the annotations, and its download has failed
        refuse_if_broken(file)
    found, folder = find_images([], context)
    images = image_rows(found, context)
    is_readable = mask(images["width"].is_valid())
    if not is_readable.any():
        raise files[0].error("it cannot be read as a photograph")
    images = images.filter(is_readable)
    splits = [image.split for image in compress(found, is_readable)]
    if not len(context.stored.objects):
        context.notes.append("There are no boxes yet. Ingest annotations or a detector's results to add them.")
    return RawDataset(
        Scenes(images, OBJECTS.empty_table(), EDGES.empty_table()),
        photographs=folder,
        records=split_records(FORMAT, images["id"], splits),
    )
