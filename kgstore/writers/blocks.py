"""Scenes with their labels, a few whole images at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column, mask
from kgstore.graph import Mask, Rows, positions
from kgstore.scenes import Scenes
from kgstore.source_records import COCO, records_at
from kgstore.writers.labelling import ROWS_PER_BLOCK, Labelling, Ranking
from kgstore.writers.text import json_arrays, json_objects, json_rows, unless

USER = "user"  # the source of a name that came with the data
LIKELY = 0.5

_LINKS = pa.schema(
    [
        ("row", pa.int32()),
        ("name", pa.string()),
        ("other", pa.int32()),
        ("probability", pa.float64()),
        ("source", pa.string()),
    ]
)


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive images with their objects, edges and labels. A table's `row` indexes `objects`, and is sorted."""

    first_image: int  # rows of the graph
    first_object: int
    images: pa.Table
    objects: pa.Table
    image_of: Rows
    edges: pa.Table  # row, name, object
    labels: pa.Table  # row, class, probability, source; likeliest first
    learned_edges: pa.Table  # row, name, object, probability, source
    is_rejected: Mask  # a person answered "no" about the object's own name
    for_training: bool

    def listed(self, table: pa.Table) -> Column:
        """Each object's rows of a table, as a JSON array."""
        return json_arrays(json_rows(table.drop_columns("row")), table["row"].to_numpy(), len(self.objects))

    def learned(self, *, is_terse: bool = False) -> Column:
        """Everything that lacq says about each object, as JSON, or null where that is nothing.

        Where `is_terse`, it does not repeat the object's own name.
        """
        tables = {"labels": self._new(self.labels) if is_terse else self.labels, "relations": self.learned_edges}
        members = {key: unless(self.listed(table), "[]") for key, table in tables.items()}
        return unless(json_objects(members | {"rejected": pc.if_else(self.is_rejected, "true", None)}), "{}")

    def best_labels(self) -> pa.Table:
        """Each object's `class`, `probability` and `source`: its own name, or else its likeliest label, or null."""
        labels, names = self._not_denied(), self.objects["name"]
        best = labels.take(pc.index_in(pa.array(np.arange(len(names), dtype=np.int32)), value_set=labels["row"]))
        is_named = names.is_valid()
        own = {"class": names, "probability": None, "source": USER}
        return pa.table({key: pc.if_else(is_named, value, best[key]) for key, value in own.items()})

    def boxes(self) -> pa.Table:
        """`verdicts` that have a class, each with its `row`, and a named object's likeliest other label, `is_second`.

        For training, a rejected name is left out.
        """
        labels, is_named = self.new_labels(), mask(self.objects["name"].is_valid())
        best = labels.take(np.unique(labels["row"].to_numpy(), return_index=True)[1])
        named = np.flatnonzero(is_named & ~(self.is_rejected & self.for_training)).astype(np.int32)
        own = [named, self.objects["name"].take(named), pa.nulls(len(named), pa.float64()), pa.repeat(USER, len(named))]
        is_second = np.concatenate([np.zeros(len(named), dtype=bool), is_named[best["row"].to_numpy()]])
        both = pa.concat_tables([pa.table(own, schema=best.schema), best])
        return both.append_column("is_second", pa.array(is_second)).sort_by("row")

    def new_labels(self) -> pa.Table:
        return self._new(self._not_denied())

    def _new(self, labels: pa.Table) -> pa.Table:
        return labels.filter(~mask(pc.equal(labels["class"], self.objects["name"].take(labels["row"]))))

    def _not_denied(self) -> pa.Table:
        """The labels without those that a person answered "no" to, which a low threshold would let through."""
        probabilities = self.labels["probability"].to_numpy()
        is_model = mask(pc.equal(self.labels["source"], "model"))
        return self.labels.filter(np.where(is_model, probabilities > 0, probabilities >= LIKELY))


class Blocks:
    """Iterates over `Block`s in the graph's order, so the same data gives the same file from either store."""

    def __init__(self, labelling: Labelling, format: str) -> None:
        graph, scenes = labelling.graph, labelling.scenes()
        self._labelling, self._graph, self._format = labelling, graph, format
        self._is_rejected = np.zeros(len(graph), dtype=bool)
        for rejected in labelling.rejected.values():
            self._is_rejected[rejected.objects[:, 0]] = True
        self.images = scenes.images.take(positions(graph.image_ids, scenes.images["id"]))
        self._objects = scenes.objects.combine_chunks()
        self._object_at = positions(graph.object_ids, scenes.objects["id"])
        self._edges = graph.edges[np.argsort(graph.edges[:, 0], kind="stable")]
        self._labels = [_by_row(name, labelling.ranking(name)) for name in labelling.classes]
        self._learned_edges = [_by_row(name, labelling.ranking(name)) for name in labelling.relations]
        self.classes = _classes(scenes, labelling, format)

    def __iter__(self) -> Iterator[Block]:
        return self.having(None)

    def having(self, rows: Rows | None) -> Iterator[Block]:
        """The blocks that hold any of these sorted objects, or all."""
        starts = self._graph.image_starts
        weights = (starts + np.arange(len(starts)) + np.searchsorted(self._edges[:, 0], starts)) // ROWS_PER_BLOCK
        cuts = np.unique([0, *np.flatnonzero(np.diff(weights)) + 1, len(self.images)])
        for first, last in pairwise(cuts.tolist()):
            if rows is None or np.ptp(np.searchsorted(rows, starts[[first, last]])):
                yield self._block(first, last, int(starts[first]), int(starts[last]))

    def all_boxes(self) -> pa.Table:
        """Every block's `boxes`, with their objects' columns, `image` and `record`. It counts what they leave out.

        In each image, the user's own records come first and in their order, then other names, then guesses.
        """
        left_out, parts = self._labelling.left_out, []
        for block in self:
            boxes = block.boxes()
            rows, is_own = boxes["row"].to_numpy(), mask(pc.equal(boxes["source"], USER))
            is_listed = np.bincount(rows, minlength=len(block.objects)) > 0
            left_out["objects with neither a name nor a label"] += int(np.sum(~is_listed & ~block.is_rejected))
            left_out["labels other than an object's likeliest"] += len(block.new_labels()) - int(np.sum(~is_own))
            extras = {
                "image": block.first_image + block.image_of[rows],
                "is_rejected": block.is_rejected[rows] & is_own,
            }
            objects = block.objects.drop_columns(["image_id", "name"]).take(rows)
            columns = {key: table[key] for table in (boxes, objects) for key in table.column_names}
            parts.append(pa.table(columns | extras | {"is_guess": ~is_own}))
        if self._labelling.for_training:
            left_out['annotations about which a person answered "no"'] += int(self._is_rejected.sum())
        boxes, records = pa.concat_tables(parts), self._labelling.own_records(self._format).objects
        at = np.full(len(boxes), len(records))
        if self._format != COCO:  # whose writer goes by its files' records
            latest = positions(boxes["id"], records["id"].combine_chunks()[::-1])
            at[latest >= 0] = len(records) - 1 - latest[latest >= 0]
        found = np.full(len(boxes), None, object)
        found[at < len(records)] = records_at(records, at[at < len(records)])
        boxes = boxes.append_column("record", pa.array(found, pa.binary()))
        lengths = pc.binary_length(boxes["id"]).to_numpy()  # so that `a:10` follows `a:9`, and keeps its number
        return boxes.take(np.lexsort((lengths, at, boxes["is_guess"].to_numpy(), boxes["image"].to_numpy())))

    def _block(self, first: int, last: int, start: int, stop: int) -> Block:
        ids = self._graph.object_ids
        subjects, relations, others = self._edges[slice(*np.searchsorted(self._edges[:, 0], [start, stop]))].T
        names = pa.array(self._graph.relations, pa.string()).take(relations)
        labels, learned = _between(self._labels, start, stop), _between(self._learned_edges, start, stop)
        return Block(
            first_image=first,
            first_object=start,
            images=self.images[first:last],
            objects=self._objects.take(self._object_at[start:stop]),
            image_of=self._graph.image_of[start:stop] - first,
            edges=pa.table({"row": subjects - start, "name": names, "object": ids.take(others)}),
            labels=labels.drop_columns("other").rename_columns({"name": "class"}),
            learned_edges=learned.set_column(2, "object", ids.take(learned["other"])),
            is_rejected=self._is_rejected[start:stop],
            for_training=self._labelling.for_training,
        )


def _classes(scenes: Scenes, labelling: Labelling, format: str) -> pa.Array:
    """The user's class lists in their order, the data's other names, then learned classes: teaching renumbers none."""
    headers = sorted(labelling.records.headers, key=lambda header: header.format != format)
    listed = [name for header in headers for name in header.classes.values() if name is not None]
    own = sorted(pc.unique(scenes.objects["name"]).drop_null().to_pylist())
    return pa.array(dict.fromkeys([*listed, *own, *labelling.classes]).keys(), pa.string())


def _by_row(name: str, ranking: Ranking) -> tuple[str, Ranking]:
    order = np.argsort(ranking.objects[:, 0], kind="stable")
    objects = np.asfortranarray(ranking.objects[order], dtype=np.int32)
    return name, Ranking(objects, ranking.probabilities[order], ranking.sources.take(order))


def _between(rankings: list[tuple[str, Ranking]], start: int, stop: int) -> pa.Table:
    parts = []
    for name, ranking in rankings:
        part = slice(*np.searchsorted(ranking.objects[:, 0], np.array([start, stop], np.int32)))
        rows, others = ranking.objects[part, 0] - start, ranking.objects[part, -1]
        values = ranking.probabilities[part], ranking.sources[part].dictionary_decode()
        parts.append(pa.record_batch([rows, pa.repeat(name, len(rows)), others, *values], schema=_LINKS))
    return pa.Table.from_batches(parts, _LINKS).sort_by([("row", "ascending"), ("probability", "descending")])
