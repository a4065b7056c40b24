"""COCO detection JSON: the user's own records unchanged, and an annotation for each object that has none.

A guess has a `score` and a `source`. `lacq_id` keeps an id that the file's own number does not tell.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column, mask, with_columns
from kgstore.graph import Rows
from kgstore.readers.coco import EXPORTED
from kgstore.scenes import BOX_COLUMNS
from kgstore.source_records import COCO
from kgstore.writers.blocks import Block, Blocks
from kgstore.writers.coco_categories import Categories
from kgstore.writers.coco_files import CocoFile, plan_files
from kgstore.writers.coco_records import RecordWriter
from kgstore.writers.destinations import Member
from kgstore.writers.labelling import ROWS_PER_BLOCK, Labelling
from kgstore.writers.omissions import count_omissions
from kgstore.writers.text import as_text, enclosed, joined, json_objects, json_rows, json_values, unless

OPENING = b'{"info":{"description":"%s"},"licenses":[],\n' % EXPORTED.encode()


def write(labelling: Labelling) -> Iterator[bytes]:
    """One file, in which `lacq_split` tells each image's split."""
    ((_, chunks),) = _files(labelling, is_one_file=True)
    yield from chunks


def write_files(labelling: Labelling) -> Iterator[Member]:
    """The files that the dataset came in, or else one for each split."""
    yield from _files(labelling, is_one_file=False)


def _files(labelling: Labelling, *, is_one_file: bool) -> Iterator[tuple[str, Iterator[bytes]]]:
    blocks = Blocks(labelling, COCO)
    count_omissions(labelling, COCO, holds_graph=not labelling.for_training)
    files, records = plan_files(labelling, is_one_file=is_one_file), RecordWriter(labelling, blocks)
    new_ids: dict[str | None, int] = {}
    for file in files:
        categories = Categories(labelling, blocks.classes, file.headers, new_ids)
        yield file.place, _chunks(labelling, blocks, file, records, categories)
    if labelling.for_training:
        boxes = blocks.all_boxes()
        labelling.left_out["objects without a box"] += boxes["x"].null_count
        labelling.count_unreviewed(boxes.filter(boxes["x"].is_valid()), labelling.splits)


def _chunks(
    labelling: Labelling, blocks: Blocks, file: CocoFile, records: RecordWriter, categories: Categories
) -> Iterator[bytes]:
    image_ids = records.image_ids(file)
    new_annotations = _AnnotationWriter(labelling, records, categories, file, pa.array(image_ids, pa.string()))
    images = chain(records.images(file, image_ids), _images(labelling, blocks.images, file, records.image_numbers))
    annotations = chain(
        records.annotations(file, image_ids, categories), map(new_annotations, blocks.having(new_annotations.rows))
    )
    yield file.opening() or OPENING
    yield from enclosed(b'"images":[', images, b"],\n")
    yield from enclosed(b'"annotations":[', annotations, b"],\n")
    yield from enclosed(b'"categories":[', [categories.listed()], b"]}\n")


class _AnnotationWriter:
    """Writes the objects of one file that have no COCO record."""

    def __init__(
        self, labelling: Labelling, records: RecordWriter, categories: Categories, file: CocoFile, image_ids: pa.Array
    ) -> None:
        self._labelling, self._records, self._categories, self._image_ids = labelling, records, categories, image_ids
        is_here = np.zeros(len(image_ids), dtype=bool)
        is_here[file.first_images] = True
        self._is_wanted = is_here[labelling.graph.image_of] & ~records.has_record
        self.rows = np.flatnonzero(self._is_wanted)

    def __call__(self, block: Block) -> Column:
        return self._for_training(block) if self._labelling.for_training else self._per_object(block)

    def _per_object(self, block: Block) -> Column:
        """An annotation per object, which reads back as that object."""
        rows = np.flatnonzero(self._is_wanted[block.first_object : block.first_object + len(block.objects)])
        extras = {
            "lacq_id": json_values(block.objects["id"]),
            "attributes": unless(json_values(block.objects["attributes"]), "[]"),
            "relations": unless(block.listed(block.edges), "[]"),
            "lacq": block.learned(),
        }
        numbers = self._records.object_numbers[block.first_object + rows]
        members = self._members(block, rows, numbers, block.best_labels().take(rows))
        return json_objects(members | {key: values.take(rows) for key, values in extras.items()})

    def _for_training(self, block: Block) -> Column:
        """An annotation per box that has a class. A label on a named object needs a number of its own."""
        boxes = block.boxes()
        rows = boxes["row"].to_numpy()
        boxes = boxes.filter(self._is_wanted[block.first_object + rows] & mask(block.objects["x"].is_valid())[rows])
        rows, is_second = boxes["row"].to_numpy(), boxes["is_second"].to_numpy()
        numbers = self._records.object_numbers[block.first_object + rows]
        numbers[is_second] = self._records.spare_numbers(int(is_second.sum()))
        ids = json_values(block.objects["id"].take(rows))
        marks = {"lacq_id": pc.if_else(is_second, None, ids), "lacq_of": pc.if_else(is_second, ids, None)}
        return json_objects(self._members(block, rows, numbers, boxes) | marks)

    def _members(self, block: Block, rows: Rows, numbers: Rows, best_labels: pa.Table) -> dict[str, Column]:
        box, names = block.objects.select(BOX_COLUMNS).take(rows), best_labels["class"].unique()
        categories = pa.array([self._categories.id_of(name).decode() for name in names.to_pylist()], pa.string())
        area = pc.multiply(box["w"], box["h"])
        return {
            "id": as_text(pa.array(numbers)),
            "image_id": self._image_ids.take(block.first_image + block.image_of[rows]),
            "category_id": categories.take(pc.index_in(best_labels["class"], value_set=names)),
            "bbox": joined("[", pc.binary_join_element_wise(*map(as_text, box.columns), ","), "]"),
            "area": as_text(pc.if_else(pc.is_finite(area), area, None)),
            "iscrowd": pa.repeat("0", len(rows)),
            "score": as_text(best_labels["probability"]),
            "source": json_values(best_labels["source"]),
        }


def _images(labelling: Labelling, images: pa.Table, file: CocoFile, numbers: Rows) -> Iterator[Column]:
    """The JSON of the images that have no COCO record."""
    rows = np.array([image for image, record in file.images.items() if record is None], np.intp)
    images = images.take(rows)
    if labelling.for_training:
        named = zip(images["id"].to_pylist(), images["file"].to_pylist(), strict=True)
        files = [name or labelling.file_name(image_id, None) for image_id, name in named]
        images = with_columns(images, file=pa.array(files, pa.string()))
    table = images.rename_columns({"id": "lacq_id", "file": "file_name"}).add_column(0, "id", pa.array(numbers[rows]))
    table = table.append_column("lacq_split", pa.array([labelling.splits[row] for row in rows], pa.string()))
    return map(json_rows, table.to_batches(ROWS_PER_BLOCK))
