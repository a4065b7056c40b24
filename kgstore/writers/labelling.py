"""The input of every writer: a graph, its source records, and each class's labels."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.graph import Floats, Graph, Mask, Rows
from kgstore.readers.photo_paths import path_parts
from kgstore.scenes import Scenes
from kgstore.source_records import SourceRecords
from kgstore.splits import TEST, VAL, parts_of

ROWS_PER_BLOCK = 1 << 15

_VALUES = [("probability", pa.float64()), ("source", pa.string())]
CLASS_LABELS = pa.schema([("object_id", pa.string()), ("image_id", pa.string()), ("class", pa.string()), *_VALUES])
RELATION_LABELS = pa.schema(
    [("subject_id", pa.string()), ("relation", pa.string()), ("object_id", pa.string()), *_VALUES]
)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The labels of one class or relation, likeliest first."""

    objects: Rows  # (labels, arity): rows of the graph
    probabilities: Floats
    sources: pa.DictionaryArray

    def __len__(self) -> int:
        return len(self.objects)

    def filter(self, keep: Mask) -> "Ranking":
        return Ranking(self.objects[keep], self.probabilities[keep], self.sources.filter(keep))


@dataclass(frozen=True, eq=False)
class Labelling:
    """Labels and the scenes that they are about. Both come on demand, so a writer holds only what it needs."""

    graph: Graph
    classes: tuple[str, ...]
    relations: tuple[str, ...]
    ranking: Callable[[str], Ranking]
    scenes: Callable[[], Scenes]  # those of `graph`, in any order
    photograph: Callable[[str, str | None], Path | None]  # by an image's id and file
    for_training: bool = False  # guesses stand beside names as plain boxes, and nothing else is written
    left_out: Counter[str] = field(default_factory=Counter)  # what the format has no room for, by reason
    records: SourceRecords = field(default_factory=SourceRecords)
    rejected: Mapping[str, Ranking] = field(default_factory=dict)  # by name: the user's annotations that got a "no"
    unreviewed: Counter[str] = field(default_factory=Counter)  # for training: the guesses in `val` and in `test`
    notes: list[str] = field(default_factory=list)

    @cached_property
    def splits(self) -> list[str | None]:
        """Each image's split, in the graph's order."""
        return list(map(self.records.splits().get, self.graph.image_ids.to_pylist()))

    @cached_property
    def own_records(self) -> Callable[[str], SourceRecords]:
        """Gives the source records in one format."""
        return cache(self.records.of)

    def of_images(self, keep: Mask) -> "Labelling":
        """The part that is about some images. `keep` is shaped (images,)."""
        graph, _ = self.graph.of_images(keep)
        is_kept = keep[self.graph.image_of]
        new_row = np.cumsum(is_kept, dtype=np.int32) - 1

        def narrowed(ranking: Ranking) -> Ranking:
            part = ranking.filter(is_kept[ranking.objects[:, 0]])
            return replace(part, objects=new_row[part.objects])

        rejected = {name: narrowed(ranking) for name, ranking in self.rejected.items()}
        return replace(self, graph=graph, ranking=lambda name: narrowed(self.ranking(name)), rejected=rejected)

    def file_name(self, image_id: str, file: str | None) -> str:
        """What an image's photograph is called, or would be."""
        photograph = self.photograph(image_id, file)
        return photograph.name if photograph else "".join(path_parts(file or "")[-1:]) or f"{image_id}.jpg"

    def count_unreviewed(self, boxes: pa.Table, splits: Sequence[str | None]) -> None:
        """`boxes` has the `image` and the `source` of each box that is written."""
        guessed = boxes["image"].filter(pc.equal(boxes["source"], "model")).to_numpy()
        for split, count in zip(splits, np.bincount(guessed, minlength=len(splits)).tolist(), strict=True):
            self.unreviewed.update({part: count for part in parts_of(split) if part in (VAL, TEST)})

    def one_kind(self) -> tuple[tuple[str, ...], pa.Schema]:
        """The names and the schema of a single table: of the classes, or of the relations if there is no class."""
        if self.relations and not self.classes:
            return self.relations, RELATION_LABELS
        self.left_out["learned relations, which need a table of their own"] += len(self.relations)
        return self.classes, CLASS_LABELS

    def rows(self, names: tuple[str, ...]) -> Iterator[pa.RecordBatch]:
        """A row per label, in `CLASS_LABELS` or `RELATION_LABELS`. A rejected annotation has one at any threshold."""
        for name, ranking in self._rankings(names):
            for start in range(0, len(ranking), ROWS_PER_BLOCK):
                block = slice(start, start + ROWS_PER_BLOCK)
                first, *others = ranking.objects[block].T
                ids, word = self.graph.object_ids.take(first), pa.repeat(name, len(first))
                values = [ranking.probabilities[block], ranking.sources[block].dictionary_decode()]
                if others:
                    other_ids = self.graph.object_ids.take(others[0])
                    yield pa.record_batch([ids, word, other_ids, *values], schema=RELATION_LABELS)
                else:
                    image_ids = self.graph.image_ids.take(self.graph.image_of[first])
                    yield pa.record_batch([ids, image_ids, word, *values], schema=CLASS_LABELS)

    def _rankings(self, names: tuple[str, ...]) -> Iterator[tuple[str, Ranking]]:
        for name in names:
            yield name, (ranking := self.ranking(name))
            if name in self.rejected:
                yield name, self.rejected[name].filter(~np.isin(self.rejected[name].objects[:, 0], ranking.objects))
        if self.classes or not self.relations:  # or the rows would be of two kinds
            yield from ((name, ranking) for name, ranking in self.rejected.items() if name not in names)
