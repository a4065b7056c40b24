"""One class's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kgstore.graph import Floats, Graph, Rows
from kgstore.records import LABELS
from lacq.core.items import Items
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.core.query import AggregatedAnswer
from rulelearn.task import Target

SOURCES = ("model", "answer", "example")
MODEL, ANSWER, EXAMPLE = range(len(SOURCES))
TIE = 0.5  # the share of "yes" when people are evenly split
_AFTER_TIE = 0.49  # just short of a label


@dataclass(frozen=True, eq=False)
class Labels:
    """A probability for each example, each answered object and each object of the pool."""

    objects: Rows  # (labels, arity): rows of the graph, sorted
    probabilities: Floats
    sources: Rows  # indexes into SOURCES

    @classmethod
    def of(
        cls, items: Items, target: Target, probabilities: Floats, aggregates: Sequence[AggregatedAnswer]
    ) -> "Labels":
        """From the model's probabilities, shaped (items,), after `override`."""
        probabilities = probabilities.astype(np.float32)
        sources = override(items, target, probabilities, aggregates)
        rows = np.flatnonzero(sources >= 0)
        return cls(items.objects[rows].astype(np.int32), probabilities[rows], sources[rows])

    @property
    def labelled(self) -> int:
        """How many objects, examples aside, are more likely than not to be of the class."""
        return int(np.count_nonzero((self.probabilities >= LABEL_THRESHOLD) & (self.sources != EXAMPLE)))

    def at_least(self, probability: float) -> "Labels":
        kept = np.flatnonzero(self.probabilities >= probability)
        return Labels(self.objects[kept], self.probabilities[kept], self.sources[kept])

    def table(self, graph: Graph, min_probability: float = LABEL_THRESHOLD) -> pa.Table:
        """The labels at or above a probability, likeliest first, in the `LABELS` schema."""
        kept = np.flatnonzero(self.probabilities >= min_probability)
        kept = kept[np.argsort(-self.probabilities[kept], kind="stable")]
        ids, *others = (graph.object_ids.take(rows) for rows in self.objects[kept].T)
        other_ids = others[0] if others else pa.nulls(len(kept), pa.string())
        sources = pa.array(SOURCES).take(self.sources[kept])
        return pa.table([ids, other_ids, self.probabilities[kept].astype(np.float64), sources], schema=LABELS)


def override(items: Items, target: Target, probabilities: Floats, aggregates: Sequence[AggregatedAnswer]) -> Rows:
    """Put a person's word in place of the model's, in `probabilities`, which are shaped (items,).

    An example gets 1, and an answered item its share of "yes". A tie is no label. Answers about other targets are
    ignored. Returns each item's index into SOURCES, or -1 where it has no label.
    """
    sources = np.where(items.pool, np.int8(MODEL), np.int8(-1))
    probabilities[target.examples], sources[target.examples] = 1, EXAMPLE
    own = [each for each in aggregates if each.query.kind == "object" and each.query.target == target.name]
    for row, each in zip(items.rows_of([each.query.subject for each in own]), own, strict=True):
        share = (each.low + each.high) / 2
        if row >= 0 and (sources[row] != EXAMPLE or share < 1):
            probabilities[row], sources[row] = _AFTER_TIE if share == TIE else share, ANSWER
    return sources
