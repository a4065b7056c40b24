"""COCO detection JSON. `source` tells a guess from a name, and `lacq_id` keeps each id exactly."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column, mask, with_columns
from kgstore.graph import Rows
from kgstore.scenes import BOX_COLUMNS
from kgstore.writers.blocks import Block, Blocks
from kgstore.writers.labelling import ROWS_PER_BLOCK, Labelling
from kgstore.writers.text import as_text, enclosed, joined, json_objects, json_rows, json_values, unless

OPENING = b'{"info":{"description":"Exported by lacq"},"licenses":[],\n'
_NUMBER = r"^(0|[1-9]\d{0,14})$"  # what every JSON parser reads exactly


def write(labelling: Labelling) -> Iterator[bytes]:
    blocks = Blocks(labelling)
    image_numbers = _numbers(labelling.graph.image_ids)
    annotator = _Annotator(labelling, blocks.classes, image_numbers)
    annotate = annotator.for_training if labelling.for_training else annotator.whole
    yield OPENING
    yield from enclosed(b'"images":[', _images(labelling, blocks.images, image_numbers), b"],\n")
    yield from enclosed(b'"annotations":[', map(annotate, blocks), b"],\n")
    yield from enclosed(b'"categories":[', annotator.categories(), b"]}\n")


class _Annotator:
    def __init__(self, labelling: Labelling, classes: pa.Array, image_numbers: Rows) -> None:
        self._left_out, self._classes, self._image_numbers = labelling.left_out, classes, image_numbers
        self._numbers = _numbers(labelling.graph.object_ids)
        self._spare_number = int(self._numbers.max(initial=0)) + 1
        self._has_unnamed = False

    def whole(self, block: Block) -> Column:
        """An annotation per object, which reads back as that object."""
        verdicts, rows = block.verdicts(), np.arange(len(block.objects))
        self._has_unnamed |= verdicts["class"].null_count > 0
        extras = {
            "lacq_id": json_values(block.objects["id"]),
            "attributes": unless(json_values(block.objects["attributes"]), "[]"),
            "relations": unless(block.listed(block.edges), "[]"),
            "lacq": block.learned(),
        }
        return json_objects(self._members(block, rows, self._numbers[block.first_object + rows], verdicts) | extras)

    def for_training(self, block: Block) -> Column:
        """An annotation per box that has a class. The second on one object needs a number of its own."""
        verdicts = block.boxes()
        is_placed = mask(block.objects["x"].is_valid())[verdicts["row"].to_numpy()]
        self._left_out["objects without a box"] += int(np.sum(~is_placed))
        verdicts = verdicts.filter(is_placed)
        rows = verdicts["row"].to_numpy()
        in_graph, is_second = block.first_object + rows, np.diff(rows, prepend=-1) == 0
        numbers = np.where(is_second, in_graph.astype(np.int64) + self._spare_number, self._numbers[in_graph])
        return json_objects(self._members(block, rows, numbers, verdicts))

    def categories(self) -> Iterator[Column]:
        """To be called once the annotations are written."""
        count = len(self._classes)
        yield json_rows(pa.table({"id": np.arange(1, count + 1), "name": self._classes}))
        if self._has_unnamed:
            yield json_rows(pa.table({"id": [count + 1], "name": ["(unnamed)"], "lacq_unnamed": [True]}))

    def _members(self, block: Block, rows: Rows, numbers: Rows, verdicts: pa.Table) -> dict[str, Column]:
        box = block.objects.select(BOX_COLUMNS).take(rows)
        category = pc.index_in(verdicts["class"], value_set=self._classes).fill_null(len(self._classes))
        area = pc.multiply(box["w"], box["h"])
        return {
            "id": as_text(pa.array(numbers)),
            "image_id": as_text(pa.array(self._image_numbers[block.first_image + block.image_of[rows]])),
            "category_id": as_text(pc.add(category, 1)),
            "bbox": joined("[", pc.binary_join_element_wise(*map(as_text, box.columns), ","), "]"),
            "area": as_text(pc.if_else(pc.is_finite(area), area, None)),
            "iscrowd": pa.repeat("0", len(rows)),
            "score": as_text(verdicts["probability"]),
            "source": json_values(verdicts["source"]),
        }


def _images(labelling: Labelling, images: pa.Table, numbers: Rows) -> Iterator[Column]:
    if labelling.for_training:
        named = zip(images["id"].to_pylist(), images["file"].to_pylist(), strict=True)
        files = [file or _file_name(labelling, image_id) for image_id, file in named]
        images = with_columns(images, file=pa.array(files, pa.string()))
    table = images.rename_columns({"id": "lacq_id", "file": "file_name"}).add_column(0, "id", pa.array(numbers))
    return map(json_rows, table.to_batches(ROWS_PER_BLOCK))


def _file_name(labelling: Labelling, image_id: str) -> str:
    photograph = labelling.photograph(image_id, None)
    return f"{image_id}{photograph.suffix if photograph else '.jpg'}"


def _numbers(ids: pa.Array) -> Rows:
    """Ids that are whole numbers stay as they are, and the others count on from the highest."""
    is_number = mask(pc.match_substring_regex(ids, _NUMBER))
    numbers = np.zeros(len(ids), np.int64)
    numbers[is_number] = ids.filter(is_number).cast(pa.int64())
    numbers[~is_number] = numbers.max(initial=0) + 1 + np.arange(np.count_nonzero(~is_number))
    return numbers
