"""Objects, pairs and scenes as a page draws them: a frame of an image, boxes, and a few facts."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from kgstore.errors import InputError
from kgstore.graph import Floats, Graph, Mask, Rows
from lacq.service.image_source import MAX_SIDE, Frame, ImageSource

ASPECT = 4 / 3
_MARGIN = 1.35
_REACH = 2.5  # a related box widens a crop to this many times the subject's size on each side, and no further
_CONTEXT_BOXES = 12
_SCENE_BOXES = 300
_FACTS = 4

Role = Literal["subject", "related", "context"]


@dataclass(frozen=True)
class Framing:
    smallest: float  # a crop's least width, as a share of the image's; a tighter one would be a blur
    side: int  # pixels


TILE, LARGE, WHOLE = Framing(0.1, 400), Framing(0.2, MAX_SIDE), Framing(math.inf, 400)


@dataclass(frozen=True)
class DrawnBox:
    id: str
    role: Role
    name: str | None  # only where it is known
    frame: Frame


@dataclass(frozen=True)
class Picture:
    """`ids` are an object's or a pair's, and empty for a whole scene. Without a frame there is nothing to draw."""

    ids: tuple[str, ...]
    image: str
    has_photo: bool
    frame: Frame | None
    whole: Frame | None  # the image's
    side: int  # the most pixels that it is worth sending
    boxes: tuple[DrawnBox, ...]
    facts: tuple[str, ...] = ()


class PictureBuilder:
    """Draws from a graph that holds no withheld name, so that no picture can give one away."""

    def __init__(self, graph: Graph, image_source: ImageSource) -> None:
        self.graph = graph
        self.image_source = image_source

    @cached_property
    def photographed(self) -> Mask:
        return self.image_source.likely[self.graph.image_of]

    @cached_property
    def boxed(self) -> Mask:
        return np.asarray(np.isfinite(self.graph.boxes).all(axis=1))

    @cached_property
    def recognisable(self) -> Mask:
        """The objects that a person could judge: those in a photograph, or if there is none, a diagram with facts."""
        graph = self.graph
        has_area = (graph.boxes[:, 2:] > 0).all(axis=1)
        if self.photographed.any():
            is_whole_image = ~self.boxed & (np.diff(graph.image_starts) == 1)[graph.image_of]
            return np.asarray(self.photographed & (has_area | is_whole_image))
        is_named = self.name_of >= 0
        has_facts = is_named | (np.diff(self._attributes.indptr) > 0)
        subjects, _, objects = graph.edges.T
        has_facts[subjects[is_named[objects]]] = has_facts[objects[is_named[subjects]]] = True
        return np.asarray(has_area & has_facts)

    @cached_property
    def name_of(self) -> Rows:
        """An index into the graph's classes, or -1."""
        names = np.full(len(self.graph), -1, dtype=np.int32)
        rows, classes = self.graph.members.nonzero()
        names[rows] = classes
        return names

    def pictures(self, bound: Rows, arity: int, framing: Framing = TILE) -> list[Picture]:
        """A picture for each row of objects. Its first `arity` are the subject, and the others are related to it."""
        if not len(bound):
            return []
        edges = self.graph.edges
        is_first = np.zeros(len(self.graph), dtype=bool)
        is_first[bound[:, 0]] = True
        edges = edges[is_first[edges[:, 0]] | is_first[edges[:, 2]]]
        return [self._picture(rows[:arity], rows[arity:], edges, framing) for rows in bound.tolist()]

    def readable(self, pictures: Sequence[Picture]) -> list[bool]:
        """Whether each can be shown as it is meant to be. This cuts their photographs, which are then kept."""
        with ThreadPoolExecutor(4) as threads:
            return list(threads.map(self._is_readable, pictures))

    def scene(self, image: int) -> Picture:
        """A whole image with its boxes, the largest first so that it covers none of the others."""
        boxes = self._boxes(self._largest_first(image)[:_SCENE_BOXES], "context")
        image_id, whole = self.graph.image_ids[image].as_py(), self._whole(image)
        return Picture((), image_id, self.image_source.has_photo(image), whole, whole, MAX_SIDE, boxes)

    def _is_readable(self, picture: Picture) -> bool:
        if not picture.has_photo or not picture.frame:
            return picture.frame is not None and not self.photographed.any()
        try:
            return bool(self.image_source.jpeg(picture.image, picture.frame, picture.side))
        except (InputError, OSError):
            return False

    def _picture(self, subject: list[int], related: list[int], edges: Rows, framing: Framing) -> Picture:
        graph = self.graph
        image = int(graph.image_of[subject[0]])
        has_photo = self.image_source.has_photo(image)
        frame = whole = self._whole(image)
        boxes = self._boxes(related, "related") + self._boxes(subject, "subject")
        if not has_photo:
            others = [row for row in self._largest_first(image) if row not in subject and row not in related]
            boxes = self._boxes(others[:_CONTEXT_BOXES], "context") + boxes
        elif frame and self.boxed[subject].all():
            frame = frame_around(graph.boxes[subject], graph.boxes[related][self.boxed[related]], frame, framing)
        ids = tuple(graph.object_ids.take(subject).to_pylist())
        facts = self._facts(subject[0], edges[:0] if has_photo else edges)  # a photograph shows the relations better
        return Picture(ids, graph.image_ids[image].as_py(), has_photo, frame, whole, framing.side, boxes, facts)

    def _boxes(self, rows: Sequence[int], role: Role) -> tuple[DrawnBox, ...]:
        graph = self.graph
        return tuple(
            DrawnBox(graph.object_ids[row].as_py(), role, self._name(row), tuple(graph.boxes[row].tolist()))
            for row in rows
            if self.boxed[row]
        )

    def _facts(self, row: int, edges: Rows) -> tuple[str, ...]:
        """Its name, its attributes, and its edges to named objects. Rare relations say the most, so they go first."""
        graph, facts = self.graph, [self._name(row)]
        facts += [graph.attributes[column] for column in self._attributes[[row]].indices]
        own = edges[(edges[:, 0] == row) | (edges[:, 2] == row)]
        for source, relation, target in own[np.argsort(self._relation_counts[own[:, 1]], kind="stable")].tolist():
            if other := self._name(target if source == row else source):
                verb = graph.relations[relation]
                facts.append(f"{verb} {other}" if source == row else f"{other} {verb} it")
        return tuple(dict.fromkeys(filter(None, facts)))[:_FACTS]

    def _name(self, row: int) -> str | None:
        return self.graph.classes[self.name_of[row]] if self.name_of[row] >= 0 else None

    def _largest_first(self, image: int) -> list[int]:
        rows = np.arange(*self.graph.image_starts[image : image + 2])
        rows = rows[self.boxed[rows]]
        return list(rows[np.argsort(-self.graph.boxes[rows, 2:].prod(axis=1), kind="stable")].tolist())

    def _whole(self, image: int) -> Frame | None:
        if size := self.image_source.size(image):
            return 0.0, 0.0, *size
        if not (rows := self._largest_first(image)):
            return None
        boxes = self.graph.boxes[rows]
        width, height = np.maximum((boxes[:, :2] + boxes[:, 2:]).max(axis=0), 1).tolist()
        return 0.0, 0.0, width, height

    @cached_property
    def _attributes(self) -> sparse.csr_array:
        return self.graph.bearers.tocsr()

    @cached_property
    def _relation_counts(self) -> Rows:
        return np.bincount(self.graph.edges[:, 1])


def frame_around(subject: Floats, related: Floats, whole: Frame, framing: Framing = TILE) -> Frame:
    """A crop that holds the subject's boxes and some of each related one, in a tile's shape where the image allows."""
    image = np.array(whole[2:], dtype=float)
    low, high = subject[:, :2].min(axis=0), (subject[:, :2] + subject[:, 2:]).max(axis=0)
    reach = _REACH * (high - low).max()
    near, far = low - reach, high + reach
    for box in related:
        start, stop = np.maximum(box[:2], near), np.minimum(box[:2] + box[2:], far)
        if (start >= stop).any():
            start, stop = box[:2], box[:2] + box[2:]
        low, high = np.minimum(low, start), np.maximum(high, stop)
    width, height = _MARGIN * (high - low)
    width = max(width, height * ASPECT, framing.smallest * image[0])
    size = np.minimum(np.ceil([width, width / ASPECT]), image)
    corner = np.clip(np.round((low + high - size) / 2), 0, image - size)
    return float(corner[0]), float(corner[1]), float(size[0]), float(size[1])
