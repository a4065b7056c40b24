"""The user's annotations as their files gave them, so that an export can return every field and split."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column, among, kept, mask, with_columns
from kgstore.graph import Mask, Rows, positions
from kgstore.renaming import substituted

COCO, YOLO, VOC, GQA = "COCO", "YOLO", "Pascal VOC", "GQA"

_BLOCK = 1 << 14
_RECORD = [("header", pa.int32()), ("record", pa.large_binary())]
IMAGE_RECORDS = pa.schema([("id", pa.string()), ("place", pa.string()), ("split", pa.string()), *_RECORD])
"""`place` is the path of the image's annotation file inside the dataset. `header` indexes `SourceRecords.headers`."""
OBJECT_RECORDS = pa.schema([("id", pa.string()), ("image_id", pa.string()), ("is_crowd", pa.bool_()), *_RECORD])
"""A crowd region has a record, but is no object."""


class SourceHeader(msgspec.Struct, frozen=True):
    """What the records of one COCO file, or of one YOLO or VOC dataset, have in common."""

    format: str
    place: str = ""
    text: str = ""  # a COCO file without its images and annotations, or data.yaml
    classes: dict[str, str | None] = {}  # the name of each class number
    prefix: str = ""  # what ingest put in front of the annotations' ids
    keypoints: tuple[int, ...] = ()  # YOLO's kpt_shape
    image_sets: dict[str, str] = {}  # the text of each of VOC's lists


@dataclass(frozen=True)
class SourceRecords:
    """A record is a piece of JSON or XML, or a line. An id has one for each file that it came in, the latest last."""

    headers: tuple[SourceHeader, ...] = ()
    images: pa.Table = field(default_factory=IMAGE_RECORDS.empty_table)
    objects: pa.Table = field(default_factory=OBJECT_RECORDS.empty_table)
    release: Callable[[], None] = field(default=lambda: None, compare=False)  # lets go of a mapped file's pages

    def of(self, format: str) -> "SourceRecords":
        """The records in one format."""
        return SourceRecords(self.headers, self.of_images(format), self._in(format, self.objects))

    def of_images(self, format: str) -> pa.Table:
        return self._in(format, self.images)

    def splits(self) -> dict[str, str]:
        """Each image's split by its id, for the images that have one."""
        rows = self.images.select(["id", "split"]).drop_null()
        return dict(zip(rows["id"].to_pylist(), rows["split"].to_pylist(), strict=True))

    def crowds(self) -> pa.Table:
        return self.objects.select(["id", "image_id"]).filter(self.objects["is_crowd"])

    def with_object_ids(self, new_ids: Mapping[str, str], *, without: Column | None = None) -> "SourceRecords":
        """The records without those of the objects `without`, and then with some ids replaced."""
        objects = self.objects
        if without is not None:
            objects = self.objects_where(~among(objects["id"], without) | mask(objects["is_crowd"]))
        if objects is self.objects and not new_ids:
            return self
        return replace(self, objects=with_columns(objects, id=substituted(objects["id"], new_ids)))

    def objects_where(self, keep: Mask) -> pa.Table:
        """Filter the object records. Only the batches that lose a row are copied, since masks make them large."""
        if keep.all():
            return self.objects
        batches, start = [], 0
        for batch in self.objects.to_batches(_BLOCK):
            batches.append(kept(batch, keep[start : (start := start + len(batch))]))
            self.release()
        return pa.Table.from_batches(batches, OBJECT_RECORDS)

    def _in(self, format: str, rows: pa.Table) -> pa.Table:
        is_wanted = np.array([header.format == format for header in self.headers], dtype=bool)
        return kept(rows, is_wanted[rows["header"].to_numpy()])


def records_at(table: pa.Table, rows: Sequence[int] | Rows) -> list[Any]:
    """Some rows' records. `take` would first copy them all into one piece."""
    chunks, wanted = table["record"].chunks, np.asarray(rows, np.intp)
    starts = np.cumsum([0, *map(len, chunks)])
    chunk_of, found = np.searchsorted(starts, wanted, "right") - 1, np.empty(len(wanted), object)
    for number in np.unique(chunk_of):
        at = np.flatnonzero(chunk_of == number)
        found[at] = chunks[number].take(wanted[at] - starts[number]).to_pylist()
    return list(found)


def split_records(format: str, image_ids: Column, splits: Sequence[str | None]) -> SourceRecords:
    """Records that hold only the images' splits, for a format of which nothing else is kept."""
    if not any(splits):
        return SourceRecords()
    nulls = pa.nulls(len(splits))
    columns = [image_ids, nulls, splits, np.zeros(len(splits), np.int32), nulls]
    return SourceRecords((SourceHeader(format),), pa.table(columns, schema=IMAGE_RECORDS))


def stacked_records(parts: Sequence[SourceRecords]) -> SourceRecords:
    """Concatenate records, keeping each header that they use once."""
    headers: list[SourceHeader] = []
    numbers: dict[bytes, int] = {}
    images, objects = [IMAGE_RECORDS.empty_table()], [OBJECT_RECORDS.empty_table()]
    for part in parts:
        new_number = np.zeros(len(part.headers), np.int32)
        for old in np.union1d(part.images["header"].to_numpy(), part.objects["header"].to_numpy()):
            new_number[old] = numbers.setdefault(msgspec.json.encode(part.headers[old]), len(headers))
            headers += [part.headers[old]] * (len(numbers) > len(headers))
        for tables, rows in ((images, part.images), (objects, part.objects)):
            tables.append(with_columns(rows, header=pa.array(new_number[rows["header"].to_numpy()])))
    return SourceRecords(tuple(headers), pa.concat_tables(images), pa.concat_tables(objects))


def without_deleted(stored: SourceRecords, new: SourceRecords) -> tuple[SourceRecords, Column]:
    """Without the annotations that a corrected COCO file no longer has. Also the ids that are left with no record.

    A COCO file need not list all the boxes of its images, so only annotations from its earlier versions go.
    """
    is_deleted = np.zeros(len(stored.objects), dtype=bool)
    header_of = stored.objects["header"].to_numpy()
    for number, header in enumerate(new.headers):
        if header.format == COCO:
            is_listed = among(
                stored.objects["image_id"], new.images["id"].filter(pc.equal(new.images["header"], number))
            )
            candidates = {int(each): stored.headers[each] for each in np.unique(header_of[is_listed])}
            is_deleted |= is_listed & np.isin(header_of, _earlier_versions(header, candidates))
    ids = stored.objects["id"]
    if is_deleted.any():
        is_deleted &= ~among(ids, new.objects["id"])
    if not is_deleted.any():
        return stored, ids[:0]
    deleted = ids.filter(is_deleted)
    remaining = replace(stored, objects=stored.objects_where(~is_deleted))
    return remaining, deleted.filter(~among(deleted, remaining.objects["id"]))


def _earlier_versions(new: SourceHeader, stored: Mapping[int, SourceHeader]) -> list[int]:
    """The stored files with this one's name and a category in common. Unrelated files often share a name."""
    names = set(new.classes.values()) - {None}
    places = {
        number: old.place
        for number, old in stored.items()
        if old.format == COCO and _may_be_one_file(old.place, new.place) and names.intersection(old.classes.values())
    }
    is_clear = all(_may_be_one_file(*pair) for pair in combinations(places.values(), 2))
    return [number for number, place in places.items() if is_clear or place == new.place]


def _may_be_one_file(place: str, other: str) -> bool:
    """Whether one path ends with the other. Each is relative to whichever folder the user named."""
    return f"/{place}".endswith(f"/{other}") or f"/{other}".endswith(f"/{place}")


def merged_records(
    stored: SourceRecords, new: SourceRecords, left_out: Counter[str], *, replace: bool
) -> SourceRecords:
    """Both sets of records, or `stored` itself if nothing is new. Only `replace` overwrites a record."""
    if not new.headers or not stored.headers:
        return new if new.headers else stored
    if _repeats(new, stored):
        return stored
    is_same_format = np.array([header.format == new.headers[0].format for header in stored.headers])
    old_images, new_images = _merged_images(stored.images, new.images, is_same_format, replace)
    is_comparable = is_same_format[stored.objects["header"].to_numpy()]
    if replace:
        is_other_file = np.array([all(old.place != each.place for each in new.headers) for old in stored.headers])
        is_comparable &= ~is_other_file[stored.objects["header"].to_numpy()] | (new.headers[0].format != COCO)
        old_objects, new_objects = (
            stored.objects_where(~(is_comparable & among(stored.objects["id"], new.objects["id"]))),
            new.objects,
        )
    else:
        rows = positions(new.objects["id"], pc.if_else(is_comparable, stored.objects["id"], None))
        if new.headers[0].format != YOLO:  # whose lines ingest has compared as boxes
            left_out["changes to stored annotations' masks or other fields (--replace takes them)"] += _changes(
                stored, new.objects, rows
            )
        old_objects, new_objects = stored.objects, kept(new.objects, rows < 0)
    if not len(new_images) and not len(new_objects):
        return stored
    old = SourceRecords(stored.headers, old_images, old_objects)
    both = stacked_records([old, SourceRecords(new.headers, new_images, new_objects)])
    return SourceRecords(both.headers, both.images, both.objects, stored.release)


def _repeats(new: SourceRecords, stored: SourceRecords) -> bool:
    """Whether `stored` has all these rows in one run, as when an ingest is repeated. It is far quicker than merging."""
    if new.headers[0] not in stored.headers:
        return False
    first = stored.headers.index(new.headers[0])
    if stored.headers[first : first + len(new.headers)] != new.headers:
        return False
    for rows, held in ((new.images, stored.images), (new.objects, stored.objects)):
        run = held.slice(max(pc.index(held["header"], first).as_py(), 0), len(rows)).drop_columns("header")
        for start in range(0, len(rows), _BLOCK):
            if not run.slice(start, _BLOCK).equals(rows.slice(start, _BLOCK).drop_columns("header")):
                return False
            stored.release()
    return True


def _merged_images(stored: pa.Table, new: pa.Table, is_same_format: Mask, replace: bool) -> tuple[pa.Table, pa.Table]:
    """The rows of each that stay. A corrected file leaves its images in the files and splits that they were in."""
    rows = np.flatnonzero(is_same_format[stored["header"].to_numpy()] & among(stored["id"], new["id"]))
    if not len(rows):
        return stored, new
    earlier: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for old in _image_keys(stored).take(rows).to_pylist():
        earlier[old["id"]].append(old)
    stays, is_taken = np.ones(len(stored), dtype=bool), np.ones(len(new), dtype=bool)
    images = _image_keys(new).to_pylist()
    for image in images:
        olds = earlier.get(image["id"], [])
        same = [old for old in olds if old["place"] == image["place"]]
        same += [old for old in olds if image["split"] in (None, old["split"])]
        if not same:
            stays[[old["row"] for old in olds if replace]] = False
        elif (gain := image["has_record"] - same[0]["has_record"]) > 0 or (replace and gain == 0):
            stays[same[0]["row"]] = False
            image.update(place=same[0]["place"], split=image["split"] or same[0]["split"])
        else:
            is_taken[image["row"]] = False
    placed = {key: pa.array([image[key] for image in images], pa.string()) for key in ("place", "split")}
    return kept(stored, stays), kept(with_columns(new, **placed), is_taken)


def _image_keys(images: pa.Table) -> pa.Table:
    rows = images.select(["id", "place", "split"]).append_column("has_record", images["record"].is_valid())
    return rows.append_column("row", pa.array(np.arange(len(images))))


def _changes(stored: SourceRecords, new: pa.Table, rows: Rows) -> int:
    """How many new records differ from the stored one in `rows`, in more than blank space. lacq's own do not count."""
    count = 0
    for start in range(0, len(rows), _BLOCK):
        at = start + np.flatnonzero(rows[start : start + _BLOCK] >= 0)
        for old, fresh in zip(records_at(stored.objects, rows[at]), records_at(new, at), strict=True):
            count += old != fresh and b"lacq" not in fresh and b"".join(old.split()) != b"".join(fresh.split())
        stored.release()
    return count
