"""Similarity questions and verdicts, which name classes, in terms of the anchors' indices."""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce

from kgstore.errors import InputError
from kgstore.graph import Floats
from lacq.questions.query import Query, Verdict
from lacq.questions.similarity import SimilarityQuery
from lacq.similarity.anchors import Anchors
from lacq.similarity.belief import Belief, Comparison, believe
from lacq.similarity.pairs import Indices, best_pair

RESEMBLANCES = 5


class Comparer:
    """All that a model needs in order to ask similarity questions. Other kinds of question are passed over."""

    def __init__(self, names: Sequence[str], anchors: Anchors) -> None:
        self.anchors = anchors
        self._names = names
        self._index = {name: index for index, name in enumerate(names)}
        self._latest: tuple[bytes, list[Comparison], Belief] | None = None  # the loop adds one verdict at a time

    def belief(self, examples: Floats, verdicts: Iterable[Verdict]) -> Belief:
        """From one target's examples and the verdicts about it."""
        comparisons = [
            Comparison(*pair, (verdict.low + verdict.high) / 2, verdict.voices)
            for verdict in verdicts
            if (pair := self._indices(verdict.query))
        ]
        key, latest = examples.tobytes(), self._latest
        if latest and latest[0] == key and latest[1] == comparisons[: len(latest[1])]:
            belief = reduce(Belief.given, comparisons[len(latest[1]) :], latest[2])
        else:
            belief = believe(self.anchors, examples, comparisons)
        self._latest = key, comparisons, belief
        return belief

    def next_query(
        self, target: str, belief: Belief, verdicts: Iterable[Verdict], asked: Collection[Query]
    ) -> tuple[SimilarityQuery, Floats] | None:
        """The best query that is not in `asked`, and the `shift` of its `Pair`."""
        answered = {verdict.query for verdict in verdicts}
        pairs = {query: pair for query in asked if (pair := self._indices(query))}
        best = best_pair(belief, pairs.values(), [pair for query, pair in pairs.items() if query not in answered])
        if best is None:
            return None
        return SimilarityQuery(target, self._names[best.first], self._names[best.second]), best.shift

    def resembles(self, belief: Belief) -> tuple[tuple[str, float], ...]:
        return tuple((self._names[anchor], similarity) for anchor, similarity in belief.nearest(RESEMBLANCES))

    def require_two_anchors(self) -> None:
        if len(self._names) < 2:
            raise InputError(
                "similarity questions need at least two known classes whose objects have features; "
                "ingest more named objects, or use --questions objects"
            )

    def _indices(self, query: Query) -> Indices | None:
        """None too for a query about a class that is no longer known."""
        if isinstance(query, SimilarityQuery) and query.first != query.second:
            first, second = self._index.get(query.first), self._index.get(query.second)
            return None if first is None or second is None else (first, second)
        return None
