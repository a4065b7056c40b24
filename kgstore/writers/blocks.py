"""Scenes with their labels, a few whole images at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column, mask
from kgstore.graph import Rows, positions
from kgstore.scenes import Scenes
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
    """Each `row` is that of one of this block's objects, and each table is sorted by it."""

    first_image: int  # rows of the graph
    first_object: int
    images: pa.Table
    objects: pa.Table
    image_of: Rows
    edges: pa.Table  # row, name, object
    labels: pa.Table  # row, class, probability, source; likeliest first
    learned_edges: pa.Table  # row, name, object, probability, source

    def listed(self, table: pa.Table) -> Column:
        """Each object's rows of a table, as a JSON array."""
        return json_arrays(json_rows(table.drop_columns("row")), table["row"].to_numpy(), len(self.objects))

    def learned(self) -> Column:
        """Everything that lacq says about each object, as JSON, or null where that is nothing."""
        tables = {"labels": self.labels, "relations": self.learned_edges}
        return unless(json_objects({key: unless(self.listed(table), "[]") for key, table in tables.items()}), "{}")

    def verdicts(self) -> pa.Table:
        """Each object's `class`, `probability` and `source`: its own name, or else its likeliest label, or null."""
        labels, names = self._affirmed(), self.objects["name"]
        best = labels.take(pc.index_in(pa.array(np.arange(len(names), dtype=np.int32)), value_set=labels["row"]))
        is_named = names.is_valid()
        own = {"class": names, "probability": None, "source": USER}
        return pa.table({key: pc.if_else(is_named, value, best[key]) for key, value in own.items()})

    def boxes(self) -> pa.Table:
        """`verdicts` that have a class, and for a named object also its likeliest other label, each with a `row`."""
        labels = self._affirmed()
        labels = labels.filter(~mask(pc.equal(labels["class"], self.objects["name"].take(labels["row"]))))
        best = labels.take(np.unique(labels["row"].to_numpy(), return_index=True)[1])
        named = np.flatnonzero(mask(self.objects["name"].is_valid())).astype(np.int32)
        own = [named, self.objects["name"].take(named), pa.nulls(len(named), pa.float64()), pa.repeat(USER, len(named))]
        return pa.concat_tables([pa.table(own, schema=best.schema), best]).sort_by("row")

    def _affirmed(self) -> pa.Table:
        """A low threshold lets through what a person has denied, which must not become the object's class."""
        probabilities = self.labels["probability"].to_numpy()
        is_model = mask(pc.equal(self.labels["source"], "model"))
        return self.labels.filter(np.where(is_model, probabilities > 0, probabilities >= LIKELY))


class Blocks:
    """Images and objects come in the graph's order, so the same data gives the same file from either store."""

    def __init__(self, labelling: Labelling) -> None:
        graph, scenes = labelling.graph, labelling.scenes()
        self._graph = graph
        self.images = scenes.images.take(positions(graph.image_ids, scenes.images["id"]))
        self._objects = scenes.objects.combine_chunks()
        self._object_at = positions(graph.object_ids, scenes.objects["id"])
        self._edges = graph.edges[np.argsort(graph.edges[:, 0], kind="stable")]
        self._labels = [_by_row(name, labelling.ranking(name)) for name in labelling.classes]
        self._learned_edges = [_by_row(name, labelling.ranking(name)) for name in labelling.relations]
        self.classes = _classes(scenes, labelling.classes)

    def __iter__(self) -> Iterator[Block]:
        starts = self._graph.image_starts
        weights = (starts + np.arange(len(starts)) + np.searchsorted(self._edges[:, 0], starts)) // ROWS_PER_BLOCK
        cuts = np.unique([0, *np.flatnonzero(np.diff(weights)) + 1, len(self.images)])
        for first, last in pairwise(cuts.tolist()):
            yield self._block(first, last, int(starts[first]), int(starts[last]))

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
        )


def _classes(scenes: Scenes, learned: tuple[str, ...]) -> pa.Array:
    """Learned classes follow the data's own, so that teaching one renumbers nothing."""
    own = sorted(pc.unique(scenes.objects["name"]).drop_null().to_pylist())
    return pa.array(dict.fromkeys([*own, *learned]).keys(), pa.string())


def _by_row(name: str, ranking: Ranking) -> tuple[str, Ranking]:
    order = np.argsort(ranking.objects[:, 0], kind="stable")
    objects = np.asfortranarray(ranking.objects[order], dtype=np.int32)
    return name, Ranking(objects, ranking.probabilities[order], ranking.sources.take(order))


def _between(rankings: list[tuple[str, Ranking]], start: int, stop: int) -> pa.Table:
    parts = []
    for name, ranking in rankings:
        part = slice(*np.searchsorted(ranking.objects[:, 0], np.array([start, stop], np.int32)))
        rows, others = ranking.objects[part, 0] - start, ranking.objects[part, -1]
        verdicts = ranking.probabilities[part], ranking.sources[part].dictionary_decode()
        parts.append(pa.record_batch([rows, pa.repeat(name, len(rows)), others, *verdicts], schema=_LINKS))
    return pa.Table.from_batches(parts, _LINKS).sort_by([("row", "ascending"), ("probability", "descending")])
