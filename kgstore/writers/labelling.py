"""What a writer is given."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from kgstore.graph import Floats, Graph, Rows
from kgstore.scenes import Scenes

ROWS_PER_BLOCK = 1 << 15

_VERDICT = [("probability", pa.float64()), ("source", pa.string())]
CLASS_LABELS = pa.schema([("object_id", pa.string()), ("image_id", pa.string()), ("class", pa.string()), *_VERDICT])
RELATION_LABELS = pa.schema(
    [("subject_id", pa.string()), ("relation", pa.string()), ("object_id", pa.string()), *_VERDICT]
)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The labels of one class or relation, likeliest first."""

    objects: Rows  # (labels, arity): rows of the graph
    probabilities: Floats
    sources: pa.DictionaryArray

    def __len__(self) -> int:
        return len(self.objects)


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

    def one_kind(self) -> tuple[tuple[str, ...], pa.Schema]:
        """What fits under one header: the classes, or the relations where there is no class."""
        if self.relations and not self.classes:
            return self.relations, RELATION_LABELS
        self.left_out["learned relations, which need a table of their own"] += len(self.relations)
        return self.classes, CLASS_LABELS

    def rows(self, names: tuple[str, ...]) -> Iterator[pa.RecordBatch]:
        """A row per label, in `CLASS_LABELS` or `RELATION_LABELS`."""
        for name in names:
            ranking = self.ranking(name)
            for start in range(0, len(ranking), ROWS_PER_BLOCK):
                block = slice(start, start + ROWS_PER_BLOCK)
                first, *others = ranking.objects[block].T
                ids, word = self.graph.object_ids.take(first), pa.repeat(name, len(first))
                verdicts = [ranking.probabilities[block], ranking.sources[block].dictionary_decode()]
                if others:
                    other_ids = self.graph.object_ids.take(others[0])
                    yield pa.record_batch([ids, word, other_ids, *verdicts], schema=RELATION_LABELS)
                else:
                    image_ids = self.graph.image_ids.take(self.graph.image_of[first])
                    yield pa.record_batch([ids, image_ids, word, *verdicts], schema=CLASS_LABELS)
