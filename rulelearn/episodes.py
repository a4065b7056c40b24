"""What the differentiable learner trains on: the examples' own scenes, beside a sample of the pool's."""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Graph, Mask, Rows
from kgstore.rules.join import equal_keys, spans
from kgstore.rules.rule import Atom, Kind
from rulelearn.box_patterns import BOX_LINKS, holding
from rulelearn.chains import evenly
from rulelearn.evidence import Evidence, Pool
from rulelearn.walks import ANYTHING, NO_HOP, HopIndex, Hops, distinct_groups

VOCABULARY = 40  # kinds of hop, and terminals, that one target attends to

_MOST_EXAMPLES = 50
_CONTRAST_IMAGES, _CONTRAST_HOPS = 1_000, 5_000


@dataclass(frozen=True, eq=False)
class Episode:
    """One target's scenes as sparse matrices. A pair is two objects with a hop from the first to the second."""

    seed: tuple[int, ...]
    kinds_of_pair: sparse.csr_array  # (pairs, VOCABULARY)
    first: sparse.csr_array  # (pairs, objects)
    second: sparse.csr_array  # (pairs, objects)
    reverse: sparse.csr_array  # (pairs, pairs)
    is_terminal: sparse.csr_array  # (objects, VOCABULARY)
    anything: Mask  # (VOCABULARY,): the terminal that holds for every object, if it is in use
    examples: sparse.csr_array  # (examples, objects)
    contrast: sparse.csr_array  # (1, objects): the mean over the sample of the pool
    weights: Floats  # (examples,): each image counts once


@dataclass(frozen=True, eq=False)
class Groundings:
    """The chains that hold for the examples, which are what attentions can be rounded to."""

    chains: Rows  # (chains, MAX_HOPS + 1), in the hop index's numbers
    tokens: Rows  # the same, as positions in the episode's vocabulary
    support: Rows  # (chains,), in images
    example: Rows  # example `example[i]` satisfies chain `chain[i]`
    chain: Rows


class EpisodeBuilder:
    """A choice of hops and terminals: annotated edges and classes, and with `boxes` geometry and attributes too."""

    def __init__(self, pool: Pool, hop_index: HopIndex, edges: Hops, seed: int, *, boxes: bool) -> None:
        self._pool, self._edges, self._seed, self._boxes = pool, edges, seed, boxes
        self.hop_index = _with_boxes_and_attributes(hop_index, pool.graph) if boxes else hop_index
        in_pool = np.bincount(pool.graph.image_of[pool.first_objects], minlength=len(pool.graph.image_ids))
        images = np.random.default_rng(seed).permutation(np.flatnonzero(in_pool))[:_CONTRAST_IMAGES]
        hops_in = np.bincount(pool.graph.image_of[self._hops(images).source], minlength=len(in_pool))[images]
        self._contrast_images = images[: np.cumsum(hops_in).searchsorted(_CONTRAST_HOPS) + 1]
        self._contrast = pool.first_objects[np.isin(pool.graph.image_of[pool.first_objects], self._contrast_images)]

    def episode(self, evidence: Evidence) -> tuple[Episode, Groundings] | None:
        """None when no chain leads from any example."""
        starts = evenly(evidence.objects, _MOST_EXAMPLES)
        images, image_of, sharing = np.unique(
            self._pool.graph.image_of[starts], return_inverse=True, return_counts=True
        )
        hops = self._hops(np.union1d(images, self._contrast_images))
        example, chains = self.hop_index.chains(hops, starts)
        image = image_of[example]
        allowed = [evidence.allows((atom,)) if atom else not self._boxes for atom in self.hop_index.terminals]
        kinds = _commonest(chains[:, :-1], image, np.ones(len(self.hop_index.links), dtype=bool))
        terminals = _commonest(chains[:, -1:], image, np.array(allowed))
        tokens = np.column_stack([kinds[chains[:, :-1]], terminals[chains[:, -1]]])
        kept = np.flatnonzero(((tokens != NO_HOP) == (chains != NO_HOP)).all(axis=1))
        if not len(kept):
            return None
        _, first, chain = np.unique(self.hop_index.keys(chains[kept]), return_index=True, return_inverse=True)
        support = distinct_groups(chain, image[kept], len(first))
        groundings = Groundings(chains[kept[first]], tokens[kept[first]], support, example[kept], chain)
        seed = (self._seed, self._boxes, zlib.crc32(evidence.name.encode()))
        weights = 1 / (sharing[image_of] * len(images))
        return self._matrices(seed, hops, kinds, terminals, starts, weights), groundings

    def _matrices(
        self, seed: tuple[int, ...], hops: Hops, kinds: Rows, terminals: Rows, starts: Rows, weights: Floats
    ) -> Episode:
        used = kinds[hops.kind] != NO_HOP
        nodes = np.unique(np.concatenate([hops.source[used], hops.target[used], starts]))
        size = len(nodes)
        source, target = nodes.searchsorted(hops.source[used]), nodes.searchsorted(hops.target[used])
        pairs, pair_of = np.unique_inverse(source * size + target)
        first, second = np.divmod(pairs, size)
        _, forth, back = np.intersect1d(pairs, second * size + first, assume_unique=True, return_indices=True)
        rows, terminal = self.hop_index.is_terminal[nodes].nonzero()
        known = terminals[terminal] != NO_HOP
        contrast = np.isin(nodes, self._contrast)
        every_pair = np.arange(len(pairs))
        return Episode(
            seed,
            kinds_of_pair=_ones(pair_of, kinds[hops.kind[used]], (len(pairs), VOCABULARY)),
            first=_ones(every_pair, first, (len(pairs), size)),
            second=_ones(every_pair, second, (len(pairs), size)),
            reverse=_ones(forth, back, (len(pairs), len(pairs))),
            is_terminal=_ones(rows[known], terminals[terminal[known]], (size, VOCABULARY)),
            anything=np.arange(VOCABULARY) == terminals[ANYTHING],
            examples=_ones(np.arange(len(starts)), nodes.searchsorted(starts), (len(starts), size)),
            contrast=sparse.csr_array(contrast[None] / max(len(self._contrast), 1)),
            weights=weights,
        )

    def _hops(self, images: Rows) -> Hops:
        graph, edges = self._pool.graph, self._edges
        starts, stops = graph.image_starts[images], graph.image_starts[images + 1]
        ranges = spans(edges.source.searchsorted(starts), edges.source.searchsorted(stops))
        parts = [(edges.source[hop], edges.kind[hop], edges.target[hop]) for _, hop in ranges]
        if self._boxes:
            rows = np.sort(np.concatenate([row for _, row in spans(starts, stops)]))
            parts += _box_hops(graph, rows, len(self.hop_index.links) - len(BOX_LINKS))
        return Hops.of(parts)


def _with_boxes_and_attributes(hop_index: HopIndex, graph: Graph) -> HopIndex:
    attributes = tuple(Atom(Kind.ATTRIBUTE, name, (0,)) for name in graph.attributes)
    is_terminal = sparse.hstack([hop_index.is_terminal, graph.bearers.tocsr()], format="csr")
    return HopIndex(hop_index.links + BOX_LINKS, hop_index.terminals + attributes, is_terminal)


def _box_hops(graph: Graph, rows: Rows, first_kind: int) -> list[tuple[Rows, Rows, Rows]]:
    parts = []
    for here, there in equal_keys(graph.image_of[rows], graph.image_of[rows]):
        ends = rows[here], rows[there]
        for kind, pairs in enumerate(holding(*(graph.boxes[end].T for end in ends)), first_kind):
            parts.append((ends[0][pairs], np.full(len(pairs), kind), ends[1][pairs]))
    return parts


def _commonest(symbols: Rows, image: Rows, allowed: Mask) -> Rows:
    """A token for each of the symbols that most images' chains use, and NO_HOP for the others and for NO_HOP."""
    walk, place = np.nonzero(symbols != NO_HOP)
    support = distinct_groups(symbols[walk, place], image[walk], len(allowed)) * allowed
    best = np.argsort(-support, kind="stable")[: min(VOCABULARY, np.count_nonzero(support))]
    tokens = np.full(len(allowed) + 1, NO_HOP)
    tokens[best] = np.arange(len(best))
    return tokens


def _ones(rows: Rows, columns: Rows, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
