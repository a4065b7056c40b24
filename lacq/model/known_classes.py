"""The known classes as anchors, which say where a new class is likely to lie and what it can be compared with."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.core.draws import generator
from lacq.core.maths import TINY, residuals, single, unit
from lacq.core.query import AggregatedAnswer, Query
from lacq.model.pool_model import CONTEXT, Embeddings
from lacq.model.sample import PoolSample
from lacq.questions.similarity import SimilarityQuery
from lacq.similarity.anchors import Anchors, class_means
from lacq.similarity.belief import Belief, Comparison, believe


@dataclass(frozen=True, eq=False)
class KnownClasses:
    """The anchors' space is (appearance and context - origin) / scale, in which a class has a variance of 1."""

    names: tuple[str, ...]
    anchors: Anchors
    origin: Floats
    scale: Floats

    @classmethod
    def of(cls, sample: PoolSample, targets: Collection[str]) -> "KnownClasses":
        items, size = sample.items, sample.model.blocks[CONTEXT].stop
        is_anchor = np.array([name not in targets for name in items.known] + [False])[items.known_of]
        if items.appearance and sample.has_appearance:
            is_anchor &= items.appearance.present
        named = generator(sample.seed, "anchors").permutation(np.flatnonzero(is_anchor))
        rows = np.sort(named[_first_of_each(items.known_of[named], max(20, 6000 // max(len(items.known), 1)))])
        classes, class_of = np.unique(items.known_of[rows], return_inverse=True)
        if len(classes) < 2 or not size:
            nobody = Anchors(np.zeros((0, size)), classes[:0], sample.settings.similarity)
            return cls((), nobody, np.zeros(size, np.float32), np.ones(size, np.float32))
        projected = sample.model.projection.without_siblings(items, rows)
        blocks = [block for block in (projected.appearance, projected.context) if block.size]
        scale = np.concatenate([np.full(b.shape[1], residuals(b, class_of).std() + 1e-4) for b in blocks])
        origin = np.hstack(blocks).mean(axis=0)
        centres = class_means((np.hstack(blocks) - origin) / scale, class_of)
        anchors = Anchors(centres, np.bincount(class_of), sample.settings.similarity)
        return cls(tuple(items.known[index] for index in classes), anchors, origin, single(scale))

    def without(self, names: Collection[str]) -> "KnownClasses":
        kept = [index for index, name in enumerate(self.names) if name not in names]
        anchors = replace(self.anchors, centres=self.anchors.centres[kept], counts=self.anchors.counts[kept])
        return replace(self, names=tuple(self.names[index] for index in kept), anchors=anchors)

    def belief(self, examples: Embeddings, aggregates: Iterable[AggregatedAnswer] = ()) -> Belief:
        """Answers of other kinds, or about a class that is no longer known, are passed over."""
        comparisons = (
            Comparison(*pair, (aggregate.low + aggregate.high) / 2, aggregate.voices)
            for aggregate in aggregates
            if (pair := self.indices(aggregate.query))
        )
        return believe(self.anchors, (examples.vectors[:, : len(self.origin)] - self.origin) / self.scale, comparisons)

    def direction(self, belief: Belief, dimensions: int) -> Floats:
        """The believed centre as weights of length 1 over `Embeddings.vectors`."""
        direction = unit((belief.centre + self.origin / self.scale) / self.scale)
        return np.pad(direction, (0, dimensions - len(direction)))

    def class_share(self, pool: Embeddings) -> float:
        """A class's share of the pool. The mean of K equal classes strays by 1 / K of a centre's squared length."""
        mean = (pool.vectors[:, : len(self.origin)].mean(axis=0) - self.origin) / self.scale
        stray = (mean @ mean - len(mean) / len(pool)) / (np.square(self.anchors.centres).sum(axis=1).mean() + TINY)
        return float(np.clip(stray - 1 / len(self.anchors), 0, 0.5))

    def nearest(self, belief: Belief) -> tuple[tuple[str, float], ...]:
        return tuple((self.names[anchor], similarity) for anchor, similarity in belief.nearest(5))

    def indices(self, query: Query) -> tuple[int, int] | None:
        if isinstance(query, SimilarityQuery) and query.first != query.second and {*query.subject} <= {*self.names}:
            return self.names.index(query.first), self.names.index(query.second)
        return None


def _first_of_each(class_of: Rows, count: int) -> Rows:
    order = np.argsort(class_of, kind="stable")
    place = np.arange(len(order)) - np.searchsorted(class_of[order], class_of[order])
    return order[place < count]
