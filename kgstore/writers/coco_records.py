"""The user's own COCO images and annotations. A record is rewritten only where lacq has something to add to it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column, among, mask
from kgstore.graph import Rows, positions
from kgstore.readers.columns import as_id
from kgstore.readers.json_files import Id, Record
from kgstore.source_records import COCO, records_at
from kgstore.writers.blocks import USER, Blocks
from kgstore.writers.coco_categories import Categories
from kgstore.writers.coco_files import CocoFile
from kgstore.writers.labelling import ROWS_PER_BLOCK, Labelling
from kgstore.writers.text import unless

_NUMBER = r"^(0|[1-9]\d{0,14})$"  # what every JSON parser reads exactly
_STALE = "lacq"  # the labels of an earlier export that was ingested


class _Keys(Record):
    id: Id
    image_id: Id | None = None
    category_id: Id | None = None
    file_name: str | None = None
    lacq_id: str | None = None


_keys_of = msgspec.json.Decoder(_Keys, strict=False).decode
_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class RecordWriter:
    """Writes the source records, and gives the images and objects without one an id that no record uses."""

    def __init__(self, labelling: Labelling, blocks: Blocks) -> None:
        self._labelling, self._blocks, self._records = labelling, blocks, labelling.own_records(COCO)
        graph, objects = labelling.graph, self._records.objects
        self._image_keys, self._keys = (_decoded(rows["record"]) for rows in (self._records.images, objects))
        self._rows = np.where(objects["is_crowd"].to_numpy(), -1, positions(objects["id"], graph.object_ids))
        self._image_of = positions(objects["image_id"], graph.image_ids)
        self.has_record = np.zeros(len(graph), dtype=bool)
        self.has_record[self._rows[self._rows >= 0]] = True
        has_image_record = among(graph.image_ids, self._records.images["id"])
        self.image_numbers, self._next_image = _numbers(graph.image_ids, self._image_keys, ~has_image_record)
        self.object_numbers, self._next = _numbers(graph.object_ids, self._keys, ~self.has_record)

    def spare_numbers(self, count: int) -> Rows:
        self._next += count
        return np.arange(self._next - count, self._next)

    def image_ids(self, file: CocoFile) -> list[str | None]:
        """The `id` of each of the file's images as JSON, by its row of the graph."""
        ids: list[str | None] = [None] * len(self.image_numbers)
        taken = set()
        for image, record in file.images.items():
            own = int(self.image_numbers[image]) if record is None else self._image_keys[record].id
            if as_id(own) in taken:
                own, self._next_image = self._next_image, self._next_image + 1
            taken.add(as_id(own))
            ids[image] = msgspec.json.encode(own).decode()
        return ids

    def images(self, file: CocoFile, ids: Sequence[str | None]) -> Iterator[Column]:
        labelling, graph = self._labelling, self._labelling.graph
        own = {image: record for image, record in file.images.items() if record is not None}
        uses = Counter(self._image_keys[record].file_name for record in own.values())
        texts = []
        for (image, row), record in zip(own.items(), records_at(self._records.images, [*own.values()]), strict=True):
            keys, image_id, changes = self._image_keys[row], graph.image_ids[image].as_py(), dict[str, Any]()
            if (number := msgspec.json.decode(ids[image] or "")) != keys.id:
                changes["id"] = number
            if keys.lacq_id not in (None, image_id) or ((file.is_merged or changes) and as_id(number) != image_id):
                changes["lacq_id"] = image_id
            if file.is_merged and labelling.splits[image]:
                changes["lacq_split"] = labelling.splits[image]
            if file.is_merged and keys.file_name and uses[keys.file_name] > 1:
                changes["file_name"] = graph.image_files[image].as_py()
            if labelling.for_training and not keys.file_name:
                changes["file_name"] = labelling.file_name(image_id, graph.image_files[image].as_py())
            texts.append(_patched(record, changes))
        yield pa.array(texts, pa.large_binary())

    def annotations(self, file: CocoFile, image_ids: Sequence[str | None], categories: Categories) -> Iterator[Column]:
        taken: set[str | None] = set()
        numbers = [text and msgspec.json.decode(text) for text in image_ids]
        headers = self._records.objects["header"].to_numpy()
        for start in range(0, len(file.annotations), ROWS_PER_BLOCK):
            rows, texts = file.annotations[start : start + ROWS_PER_BLOCK], []
            objects = self._object_rows.take(pa.array(self._rows[rows], mask=self._rows[rows] < 0)).to_pylist()
            for row, record, fields in zip(rows, records_at(self._records.objects, rows), objects, strict=True):
                keys, changes = self._keys[row], dict[str, Any]()
                if as_id(keys.id) in taken:
                    changes["id"] = int(self.spare_numbers(1)[0])
                taken.add(as_id(keys.id))
                if as_id(numbers[self._image_of[row]]) != as_id(keys.image_id):
                    changes["image_id"] = numbers[self._image_of[row]]
                if fields["id"] is None:  # a crowd region
                    name = self._records.headers[headers[row]].classes.get(as_id(keys.category_id) or "")
                    texts.append(_patched(record, changes | _category(keys, name, categories)))
                    continue
                needs_id = file.is_merged or "id" in changes or keys.lacq_id or len(self._labelling.graph.edges)
                if needs_id and (keys.lacq_id or as_id(changes.get("id", keys.id))) != fields["id"]:
                    changes["lacq_id"] = fields["id"]
                texts += [_patched(record, changes | each) for each in self._versions(keys, fields, categories)]
            yield pa.array(texts, pa.large_binary())

    def _versions(self, keys: _Keys, fields: dict[str, Any], categories: Categories) -> Iterator[dict[str, Any]]:
        """What changes in each annotation that one object's record becomes."""
        own = _category(keys, fields["name"], categories)
        guess = {}
        if fields["class"] is not None:
            guess = _category(keys, fields["class"], categories) | {
                "score": fields["probability"],
                "source": fields["source"],
            }
        if not self._labelling.for_training:
            marks = {key: msgspec.Raw(fields[key].encode()) for key in ("relations", "lacq") if fields[key]}
            yield (guess | {"lacq_id": fields["id"]} if guess and fields["name"] is None else own) | marks
        elif fields["has_box"]:
            if fields["name"] is not None and not fields["is_rejected"]:
                yield own
            if guess and fields["name"] is None:
                yield guess | {"lacq_id": fields["id"]}
            elif guess:
                yield guess | {"id": int(self.spare_numbers(1)[0]), "lacq_id": None, "lacq_of": fields["id"]}

    @cached_property
    def _object_rows(self) -> pa.Table:
        """A row for each object of the graph: its name, its likeliest new label, and its JSON extras."""
        parts = []
        for block in self._blocks:
            guesses = block.boxes()
            guesses = guesses.filter(pc.not_equal(guesses["source"], USER))
            best = guesses.take(pc.index_in(pa.array(np.arange(len(block.objects), dtype=np.int32)), guesses["row"]))
            columns = {key: block.objects[key] for key in ("id", "name")}
            columns |= {key: best[key] for key in ("class", "probability", "source")}
            columns |= {"has_box": block.objects["x"].is_valid(), "is_rejected": block.is_rejected}
            columns |= {"relations": unless(block.listed(block.edges), "[]"), "lacq": block.learned(is_terse=True)}
            parts.append(pa.table(columns))
        return pa.concat_tables(parts).combine_chunks()


def _category(keys: _Keys, name: str | None, categories: Categories) -> dict[str, Any]:
    return {} if categories.means(keys.category_id, name) else {"category_id": msgspec.Raw(categories.id_of(name))}


def _patched(record: bytes, changes: dict[str, Any]) -> bytes:
    """A JSON record with some keys changed, on one line. None removes a key."""
    if changes or b'"%s"' % _STALE.encode() in record:
        fields = {**_fields_of(record), _STALE: None, **changes}
        record = msgspec.json.encode({key: value for key, value in fields.items() if value is not None})
    return msgspec.json.format(record, indent=-1) if b"\n" in record else record


def _decoded(records: pa.ChunkedArray) -> list[_Keys]:
    return [_keys_of(record) for chunk in records.chunks for record in chunk.to_pylist()]


def _numbers(ids: pa.Array, records: list[_Keys], is_wanted: Any) -> tuple[Rows, int]:
    """A number for each wanted id, and the next free one. An id that is an unused whole number keeps it."""
    used = pa.array([as_id(record.id) for record in records], pa.string())
    highest = pc.max(used.filter(pc.match_substring_regex(used, _NUMBER)).cast(pa.int64())).as_py() or 0
    is_number = is_wanted & mask(pc.match_substring_regex(ids, _NUMBER)) & ~among(ids, used)
    numbers = np.zeros(len(ids), np.int64)
    numbers[is_number] = ids.filter(is_number).cast(pa.int64())
    first, count = int(numbers.max(initial=highest)) + 1, np.count_nonzero(is_wanted & ~is_number)
    numbers[is_wanted & ~is_number] = first + np.arange(count)
    return numbers, first + int(count)
