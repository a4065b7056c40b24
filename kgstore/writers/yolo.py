"""A YOLO folder: `data.yaml`, a text file per image, and for training, links to the photographs.

A line is a class's number and a box's centre and size, as fractions of the image. A guess adds its probability.
Trainers refuse that sixth column, so their folder tells guesses from names in a COCO file, which ingest reads first.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.boxes import boxes_of
from kgstore.comparing import Column, mask, with_columns
from kgstore.errors import InputError
from kgstore.graph import Floats
from kgstore.readers.photographs import read_header, turned
from kgstore.readers.source import File
from kgstore.source_records import YOLO, SourceHeader, split_records
from kgstore.splits import parts_of
from kgstore.writers import coco
from kgstore.writers.blocks import USER, Blocks
from kgstore.writers.destinations import Member
from kgstore.writers.image_files import ImageFiles, image_files
from kgstore.writers.labelling import Labelling
from kgstore.writers.omissions import count_omissions
from kgstore.writers.text import as_text, grouped, joined
from kgstore.writers.yolo_yaml import describe, photograph_place

REJECTED = "rejected.jsonl"
_DECIMALS = 6


def write(labelling: Labelling) -> Iterator[Member]:
    graph = labelling.graph
    if np.isnan(graph.boxes[:, 0] + graph.image_sizes.sum(axis=1)[graph.image_of]).all():
        raise InputError("YOLO needs boxes in images of known width and height, and this data has none; try COCO")
    labelling = replace(labelling, scenes=cache(labelling.scenes))
    images, blocks = image_files(labelling, YOLO, _Folders(labelling)), Blocks(labelling, YOLO)
    count_omissions(labelling, YOLO, holds_graph=False)
    headers = [header for header in labelling.records.headers if header.format == YOLO and header.classes]
    header = headers[0] if headers else SourceHeader(YOLO)
    names = _numbered(header, blocks.classes.to_pylist())
    boxes = _with_lines(blocks.all_boxes(), names, header, images, labelling)
    texts = grouped(joined(boxes["line"], "\n"), boxes["image"].to_numpy(), len(images), "").cast(pa.binary())
    for image, text in zip(images, texts.to_pylist(), strict=True):
        yield f"{image.folder}/{image.stem}.txt", [text]
        if labelling.for_training and image.photograph:
            yield photograph_place(image), image.photograph
    yield from describe(images, names, header)
    if rejected := boxes.filter(boxes["is_rejected"]).select(["id", "class", "image", "line"]).to_pylist():
        yield REJECTED, [_rejection(row, images[row["image"]]) for row in rejected]
    if labelling.for_training:
        labelling.count_unreviewed(boxes, [image.split for image in images])
        yield "sources.json", coco.write(_as_written(labelling, images, names))


class _Folders:
    """A label file keeps its folder if a trainer would find it there. A new one joins the others of its split."""

    def __init__(self, labelling: Labelling) -> None:
        rows = labelling.own_records(YOLO).images.select(["split", "place"]).to_pydict().values()
        folders = ((split, place.rpartition("/")[0]) for split, place in zip(*rows, strict=True))
        self._usual = {split: _for_labels(folder) for split, folder in folders if split and _for_labels(folder)}

    def __call__(self, image: ImageFiles) -> str:
        default = "/".join(["labels", *parts_of(image.split)[:1]])
        return _for_labels(image.folder or "") or self._usual.get(image.split) or default


def _for_labels(folder: str) -> str | None:
    """The label folder that goes with a folder of labels or of photographs, by Ultralytics' rule."""
    parts = folder.split("/")
    last = max((at for at, part in enumerate(parts) if part in ("images", "labels")), default=None)
    return None if last is None else "/".join([*parts[:last], "labels", *parts[last + 1 :]])


def _numbered(header: SourceHeader, classes: list[str]) -> dict[int, str]:
    """The user's numbers, with any gap filled since Ultralytics allows none, and new classes after the highest."""
    own = {int(number): name for number, name in header.classes.items() if name is not None}
    if max(own, default=0) < 2 * len(own) + 1000:
        own = {number: own.get(number, str(number)) for number in range(max(own, default=-1) + 1)}
    new = [name for name in classes if name not in set(own.values())]
    return own | dict(enumerate(new, max(own, default=-1) + 1))


def _with_lines(
    boxes: pa.Table, names: dict[int, str], header: SourceHeader, images: list[ImageFiles], labelling: Labelling
) -> pa.Table:
    """The user's own line where there is one, with another number only if its class has changed."""
    fractions, is_cut = _fractions(boxes, images, labelling)
    parts = pc.extract_regex(boxes["record"].cast(pa.string()), r"^(?P<number>\S+)(?P<rest>\s.*)$")
    number, rest = (pc.struct_field(parts, key) for key in ("number", "rest"))
    has_record = mask(rest.is_valid())
    is_placed = has_record | np.all(fractions[:, 2:] > 0, axis=1)
    labelling.left_out["objects with no box inside an image of known size"] += int(np.sum(~is_placed))
    labelling.left_out["overhangs of boxes, which are cut at the image's edge"] += int(
        np.sum(is_cut & is_placed & ~has_record)
    )
    numbers, listed = pa.array(names.keys(), pa.int64()), pa.array(names.values(), pa.string())
    meant = listed.take(pc.index_in(number.cast(pa.float64()).cast(pa.int64()), value_set=numbers))
    own = as_text(numbers.take(pc.index_in(boxes["class"], value_set=listed)))
    number = pc.if_else(mask(pc.equal(meant, boxes["class"])), number, own)
    has_polygons = not header.keypoints and pc.any(pc.match_substring_regex(rest, r"^(\s+\S+){5}")).as_py()
    is_guess = pc.and_(pc.not_equal(boxes["source"], USER), not labelling.for_training)
    geometry = _geometry(fractions, bool(has_polygons), header.keypoints)
    if has_polygons and (count := int(np.sum(is_placed & ~has_record))):
        labelling.notes.append(f"The dataset has polygons, so {count:,} new boxes are written as rectangles.")
    if has_polygons:  # Ultralytics skips an image whose lines are of both kinds
        is_plain = ~mask(pc.match_substring_regex(rest, r"^(\s+\S+){5}"))
        image_of = boxes["image"].to_numpy()
        geometry = pc.if_else(
            np.isin(image_of, image_of[has_record & is_plain]), _geometry(fractions, False, ()), geometry
        )
    confidence = pc.if_else(is_guess, joined(" ", as_text(boxes["probability"])), "")
    return boxes.append_column("line", joined(number, pc.coalesce(rest, geometry), confidence)).filter(is_placed)


def _geometry(fractions: Floats, is_polygon: bool, keypoints: tuple[int, ...]) -> Column:
    """What follows the class in a new line. Its keypoints are marked as not labelled."""
    left, top, width, height = fractions.T
    right, bottom = left + width, top + height
    values = [left, top, right, top, right, bottom, left, bottom]
    values = values if is_polygon else [left + width / 2, top + height / 2, width, height]
    texts = (as_text(pa.array(column.round(_DECIMALS))) for column in values)
    unlabelled = (" 0 0 0" if keypoints[1] == 3 else " 0 0") * keypoints[0] if keypoints else ""
    return joined(" ", pc.binary_join_element_wise(*texts, " "), unlabelled)


def _fractions(boxes: pa.Table, images: list[ImageFiles], labelling: Labelling) -> tuple[Floats, Floats]:
    """(x, y, w, h) as fractions of the upright photograph, which is what trainers read; and which boxes were cut.

    Trainers refuse a box that leaves its image.
    """
    image_of, sizes, pixels = boxes["image"].to_numpy(), labelling.graph.image_sizes, boxes_of(boxes)
    corners = np.hstack([pixels[:, :2], pixels[:, :2] + pixels[:, 2:]]) / np.tile(sizes[image_of], 2)
    inside = np.clip(corners, 0, 1)
    fractions = np.hstack([inside[:, :2], (inside[:, 2:] - inside[:, :2]).round(_DECIMALS + 3)])
    starts = np.searchsorted(image_of, np.arange(len(images) + 1))
    for row in np.unique(image_of[mask(boxes["record"].is_null())]).tolist():
        header = (path := images[row].photograph) and read_header(File.at(path))
        if header and header.is_annotated_as_stored(sizes[row].tolist()):
            own = slice(starts[row], starts[row + 1])
            fractions[own] = np.abs(turned(fractions[own], header.orientation))
    fractions[:, 2:][fractions[:, 2:].round(_DECIMALS) == 0] = 0
    return fractions, np.any(np.abs(corners - inside) > 10.0**-_DECIMALS, axis=1)


def _rejection(row: dict[str, str], image: ImageFiles) -> bytes:
    fields = {"object_id": row["id"], "class": row["class"], "file": f"{image.folder}/{image.stem}.txt"}
    return msgspec.json.encode(fields | {"line": row["line"], "probability": 0, "source": "answer"}) + b"\n"


def _as_written(labelling: Labelling, images: list[ImageFiles], names: dict[int, str]) -> Labelling:
    """The same boxes, on the export's own photographs and splits, and with categories in its order."""
    scenes, ids = labelling.scenes(), labelling.graph.image_ids
    files = pa.array(map(photograph_place, images), pa.string()).take(pc.index_in(scenes.images["id"], value_set=ids))
    records = split_records(YOLO, ids, [image.split for image in images])
    header = SourceHeader(YOLO, classes={str(number): name for number, name in names.items()})
    return replace(
        labelling,
        scenes=lambda: replace(scenes, images=with_columns(scenes.images, file=files)),
        records=replace(records, headers=(header,)),
        left_out=Counter(),
        unreviewed=Counter(),
        notes=[],
    )
