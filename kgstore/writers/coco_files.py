"""Which images and source records go into which file of a COCO export."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import msgspec
import numpy as np

from kgstore.graph import positions
from kgstore.source_records import COCO, SourceHeader, SourceRecords
from kgstore.splits import TRAIN, parts_of
from kgstore.writers.labelling import Labelling

UNSPLIT = "annotations.json"


@dataclass
class CocoFile:
    place: str
    headers: list[SourceHeader] = field(default_factory=list)  # the first gives the categories their ids
    images: dict[int, int | None] = field(default_factory=dict)  # rows of the graph, and each one's record
    first_images: list[int] = field(default_factory=list)  # those whose objects without a record go here
    annotations: list[int] = field(default_factory=list)  # rows of the object records
    uses: Counter[int] = field(default_factory=Counter)  # of each header, by its records
    is_merged: bool = False  # it stands for several of the user's files

    def opening(self) -> bytes:
        """What the user's file held besides images, annotations and categories."""
        if not self.headers:
            return b""
        parts = msgspec.json.decode(self.headers[0].text, type=dict[str, msgspec.Raw])
        others = {key: value for key, value in parts.items() if key not in ("images", "annotations", "categories")}
        return msgspec.json.encode(others)[:-1] + b",\n" * bool(others)


def has_several_files(records: SourceRecords) -> bool:
    return len(records.of_images(COCO)["place"].unique()) > 1 or len(records.images["split"].drop_null().unique()) > 1


def plan_files(labelling: Labelling, *, is_one_file: bool) -> list[CocoFile]:
    """An image that came in no COCO file joins the file of its split, or else the training file."""
    records, graph = labelling.own_records(COCO), labelling.graph
    files: dict[str, CocoFile] = {}
    places_of: dict[int, list[str]] = defaultdict(list)
    by_split: dict[str | None, str] = {}
    columns = records.images.select(["place", "split", "header"]).to_pydict().values()
    rows = positions(records.images["id"], graph.image_ids).tolist()
    for record, (image, place, split, header) in enumerate(zip(rows, *columns, strict=True)):
        place = UNSPLIT if is_one_file else place
        file = files.setdefault(place, CocoFile(place))
        by_split.setdefault(split, place)
        file.uses[header] += 1
        if image >= 0:
            file.images[image] = record
            places_of[image].append(place)
    first_uses = next((file.uses for file in files.values()), Counter())
    rest = by_split.get(None) or next((by_split[each] for each in by_split if TRAIN in parts_of(each)), UNSPLIT)
    rest = next(iter(files)) if len(files) == 1 else rest
    for image, split in enumerate(labelling.splits):
        if image not in places_of:
            place = rest if is_one_file or split is None else by_split.get(split, f"{split}.json")
            files.setdefault(place, CocoFile(place, uses=first_uses.copy())).images[image] = None
            places_of[image].append(place)
        files[places_of[image][0]].first_images.append(image)
    _add_annotations(files, places_of, records, labelling)
    places = set(records.images["place"].unique().to_pylist())
    for file in files.values():  # the original file's header comes before that of a later correction
        by_use = (records.headers[header] for header, _ in file.uses.most_common())
        file.headers = sorted(by_use, key=lambda header: header.place not in places)
    if is_one_file and (count := len(places)) > 1:
        files[UNSPLIT].is_merged = True
        labelling.notes.append(
            f"The dataset came in {count} files, which this one joins: ids that collide are renumbered, and "
            "`lacq_split` tells each image's split. With -o DIR, they come back as those files."
        )
    return list(files.values()) or [CocoFile(UNSPLIT)]


def _add_annotations(
    files: dict[str, CocoFile], places_of: dict[int, list[str]], records: SourceRecords, labelling: Labelling
) -> None:
    """Assign each object record to its file. Of an id's records in one file, the latest is written."""
    objects, graph = records.objects, labelling.graph
    images, is_crowd = positions(objects["image_id"], graph.image_ids), objects["is_crowd"].to_numpy()
    is_present = (images >= 0) & (is_crowd | (positions(objects["id"], graph.object_ids) >= 0))
    rows = np.flatnonzero(is_present)
    columns = objects.select(["id", "header"]).take(rows).to_pydict().values()
    latest: dict[str, dict[tuple[str, int], int]] = defaultdict(dict)
    for row, image, object_id, header in zip(rows.tolist(), images[rows].tolist(), *columns, strict=True):
        own, places = records.headers[header].place, places_of[image]
        latest[own if own in places else places[0]][object_id, image] = row
    for place, found in latest.items():
        files[place].annotations = list(found.values())
        files[place].uses.update(objects["header"].to_numpy()[files[place].annotations].tolist())
