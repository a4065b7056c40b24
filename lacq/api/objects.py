"""Listing and searching objects, with their photographs and boxes. No withheld name is shown or searched."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import mask
from kgstore.errors import InputError, did_you_mean
from kgstore.graph import Graph, Mask, Rows
from kgstore.readers.photo_paths import PhotoFinder
from lacq.questions.objects import ObjectLocation
from lacq.training.trainer import Trainer
from lacq.workspace.workspace import Workspace

DEFAULT_LIMIT = 50


@dataclass(frozen=True)
class ListedObject(ObjectLocation):
    name: str | None  # as annotated
    attributes: tuple[str, ...]


@dataclass(frozen=True)
class ObjectListing:
    total: int  # how many match, listed or not
    objects: tuple[ListedObject, ...]


def list_objects(
    workspace: Workspace, *words: str, of_class: str | None = None, unnamed: bool = False, limit: int = DEFAULT_LIMIT
) -> ObjectListing:
    """The objects that match every word, image by image. A `limit` of 0 lists them all.

    A word is an object's or an image's id, or else part of a name, an attribute or a photograph's file name.
    `of_class` keeps the objects that are annotated or labelled with a class.
    """
    if limit < 0:
        raise InputError("a limit cannot be negative")
    trainer = Trainer(workspace)
    graph = workspace.snapshot().showing(trainer.scope().known)
    name_of = np.full(len(graph), -1)
    named, classes = graph.members.nonzero()
    name_of[named] = classes
    kept = (name_of < 0) | (not unnamed)
    for word in words:
        kept &= _matching(graph, word.strip())
    if of_class is not None:
        kept &= _members(trainer, graph, of_class)
    rows = np.flatnonzero(kept)[: limit or None]
    names, attributes = [*graph.classes, None], graph.bearers.tocsr()[rows].tolil().rows
    listed = (
        ListedObject(**vars(place), name=names[name_of[row]], attributes=tuple(graph.attributes[at] for at in own))
        for row, place, own in zip(rows, _locations(workspace, graph, rows), attributes, strict=True)
    )
    return ObjectListing(int(kept.sum()), tuple(listed))


def locate(workspace: Workspace, object_ids: Sequence[str]) -> tuple[ObjectLocation, ...]:
    """Where each of these objects is. One that an ingest has removed is left out."""
    graph = workspace.snapshot().nameless
    rows = graph.rows_of(object_ids)
    return _locations(workspace, graph, rows[rows >= 0])


def _locations(workspace: Workspace, graph: Graph, rows: Rows) -> tuple[ObjectLocation, ...]:
    images, image_at = np.unique(graph.image_of[rows], return_inverse=True)
    ids, files = graph.image_ids.take(images).to_pylist(), graph.image_files.take(images).to_pylist()
    paths = list(map(PhotoFinder(workspace.manifest.images, graph.image_files.to_pylist()), ids, files))
    boxes = (None if np.isnan(box).any() else tuple(box.tolist()) for box in graph.boxes[rows])
    return tuple(
        ObjectLocation(object_id, ids[at], files[at], str(paths[at]) if paths[at] else None, box)
        for object_id, at, box in zip(graph.object_ids.take(rows).to_pylist(), image_at, boxes, strict=True)
    )


def _matching(graph: Graph, word: str) -> Mask:
    found = mask(pc.equal(graph.object_ids, word)) | mask(pc.equal(graph.image_ids, word))[graph.image_of]
    if found.any():  # or the id 12 would also find every file with a 12 in its name
        return found

    def containing(texts: Sequence[str] | pa.Array) -> Mask:
        return mask(pc.match_substring(pa.array(texts, pa.string()), word, ignore_case=True))

    found = containing(graph.image_files)[graph.image_of]
    for matrix, vocabulary in ((graph.members, graph.classes), (graph.bearers, graph.attributes)):
        found[matrix[:, np.flatnonzero(containing(vocabulary))].indices] = True
    return found


def _members(trainer: Trainer, graph: Graph, name: str) -> Mask:
    taught = [spec.name for spec in trainer.class_specs() if spec.arity == 1]
    if name in taught:
        rows = trainer.train_and_publish()[name].positives().objects[:, 0]
    elif name in graph.classes:
        rows = graph.of_class(name)
    else:
        raise InputError(f"there is no class {name!r}{did_you_mean(name, [*taught, *graph.classes])}")
    return np.isin(np.arange(len(graph)), rows)
