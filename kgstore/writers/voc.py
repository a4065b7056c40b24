"""Pascal VOC: an XML file per image, the splits' lists, and for training, links to the photographs.

A file to which lacq adds nothing is written as it came. What lacq says of an object is in its `<lacq>` element.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from kgstore.errors import InputError
from kgstore.readers.voc import CORNERS, DIFFICULT, object_record
from kgstore.source_records import VOC
from kgstore.splits import TRAIN, VAL, parts_of, split_named
from kgstore.writers.blocks import USER, Blocks
from kgstore.writers.destinations import Member
from kgstore.writers.image_files import ImageFiles, image_files
from kgstore.writers.labelling import Labelling
from kgstore.writers.omissions import count_omissions

_ANNOTATIONS = "Annotations"
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def write(labelling: Labelling) -> Iterator[Member]:
    if len(labelling.graph) and np.isnan(labelling.graph.boxes[:, 0]).all():
        raise InputError("Pascal VOC needs boxes, and this data has none; try COCO")
    images, blocks = image_files(labelling, VOC, _folder_of), Blocks(labelling, VOC)
    count_omissions(labelling, VOC, holds_graph=False)
    boxes = blocks.all_boxes()
    is_placed = np.asarray(boxes["x"].is_valid()) | np.asarray(boxes["record"].is_valid())
    labelling.left_out["objects without a box"] += int(np.sum(~is_placed))
    boxes = boxes.filter(is_placed)
    starts = np.searchsorted(boxes["image"], np.arange(len(images) + 1)).tolist()
    for row, image in enumerate(images):
        objects = list(map(_object, boxes[starts[row] : starts[row + 1]].to_pylist()))
        yield f"{image.folder}/{image.stem}.xml", [_annotation(image, labelling.graph.image_sizes[row], objects)]
        if labelling.for_training and image.photograph:
            folder = re.sub(rf"(^|/){_ANNOTATIONS}(?=/|$)", r"\1JPEGImages", image.folder or "")
            yield f"{folder}/{image.photograph_name}", image.photograph
    yield from _image_sets(images, labelling)
    if labelling.for_training:
        labelling.count_unreviewed(boxes, [image.split for image in images])


def _folder_of(image: ImageFiles) -> str:
    """An image that came without an XML file has its photograph's folder on record."""
    return (image.folder or _ANNOTATIONS).replace("JPEGImages", _ANNOTATIONS)


def _annotation(image: ImageFiles, size: Any, objects: list[Element]) -> bytes:
    if image.record is None:
        root = Element("annotation")
        _add(root, {"filename": image.photograph_name})
        if not np.isnan(size).any():
            _add(SubElement(root, "size"), {"width": round(size[0]), "height": round(size[1]), "depth": 3})
    else:
        root = ElementTree.fromstring(image.record)
        if list(map(object_record, root.findall("object"))) == list(map(object_record, objects)):
            return image.record
        root[:] = [child for child in root if child.tag != "object"]
    root.extend(objects)
    ElementTree.indent(root, "\t")
    return ElementTree.tostring(root, encoding="unicode").encode() + b"\n"


def _object(box: dict[str, Any]) -> Element:
    if box["record"] is None:
        element = Element("object")
        flags = {flag: int(flag in box["attributes"]) for flag in ("truncated", DIFFICULT)}
        _add(element, {"name": box["class"], "pose": "Unspecified", **flags})
        left, top = round(box["x"]), round(box["y"])
        right, bottom = max(round(box["x"] + box["w"]), left + 1), max(round(box["y"] + box["h"]), top + 1)
        _add(SubElement(element, "bndbox"), dict(zip(CORNERS, (left + 1, top + 1, right, bottom), strict=True)))
    else:
        element = ElementTree.fromstring(box["record"])
        element[:] = [child for child in element if child.tag != "lacq"]
        if (name := element.find("name")) is not None and (name.text or "").strip() != box["class"]:
            name.text = _text(box["class"])
    if box["source"] != USER:
        fields = {"source": box["source"], "probability": box["probability"]}
        _add(SubElement(element, "lacq"), {"of" if box["is_second"] else "id": box["id"]} | fields)
    elif box["is_rejected"]:
        _add(SubElement(element, "lacq"), {"rejected": 1})
    return element


def _add(parent: Element, children: dict[str, object]) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = _text(str(value))


def _text(text: str) -> str:
    if _NOT_XML.search(text):
        raise InputError(f"XML cannot hold the control character in {text!r}; rename it, or export COCO")
    return text


def _image_sets(images: list[ImageFiles], labelling: Labelling) -> Iterator[Member]:
    """The user's lists, less the images that are not written, and with each image in its split's list and no other."""
    sets = {place: text for header in labelling.records.headers for place, text in header.image_sets.items()}
    by_home: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for image in images:
        home, found, _ = f"/{image.folder}/".partition(f"/{_ANNOTATIONS}/")
        if found:
            by_home[home[1:]][image.stem] = parts_of(image.split)
    for home, splits_of in by_home.items():
        main = posixpath.join(home, "ImageSets", "Main")
        own = {place: text for place, text in sets.items() if place.startswith(posixpath.join(home, "ImageSets/"))}
        listed = {split_named(posixpath.basename(place)[:-4]) for place in own if posixpath.dirname(place) == main}
        needed = {split for splits in splits_of.values() for split in splits} - listed
        if not labelling.for_training and f"{main}/trainval.txt" in own:
            needed.discard(TRAIN)
        for place, text in (own | {f"{main}/{split}.txt": "" for split in sorted(needed)}).items():
            name = posixpath.basename(place)[:-4] if posixpath.dirname(place) == main else ""
            wanted = {TRAIN, VAL} if name == "trainval" else {split_named(name)} - {None}
            lines = [line for line in text.split("\n") if line.strip() and _stem_in(line, splits_of) in splits_of]
            if wanted:
                members = dict.fromkeys(stem for stem, splits in splits_of.items() if wanted.intersection(splits))
                lines = list(dict.fromkeys([*(line.strip() for line in lines if line.strip() in members), *members]))
            yield place, [f"{line}\n".encode() for line in lines]


def _stem_in(line: str, stems: dict[str, list[str]]) -> str:
    """A class's list has a number after each stem."""
    return line.strip() if line.strip() in stems else line.split()[0]
