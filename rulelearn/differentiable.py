"""The differentiable learner: train attentions, round them to chains, and count those chains exactly."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats
from kgstore.rules import join
from kgstore.rules.rule import Body
from rulelearn import network
from rulelearn.episodes import EpisodeBuilder, Groundings
from rulelearn.evidence import Evidence, Finding, Pool
from rulelearn.scoring import chain_ease, ease, merit

_PROPOSALS = 50  # chains read from the attentions of each view
_TEMPER = 0.1  # a chain's attention is a product of several, and one faint factor should not rule it out
_EDGE_CHAINS, _BOX_CHAINS = 15, 6  # how many of each view's are counted on the whole graph
_SCREEN_IMAGES = 500
_CROWDED = 70  # objects in a typical object's image; past this, chains of box hops are too slow to count
_BATCH_ON_CPU, _BATCH_ON_GPU = 1, 128  # targets


@dataclass(frozen=True)
class Proposals:
    """One target's chains, each with its support, as the attentions order them."""

    of_edges: dict[Body, int]
    with_boxes: dict[Body, int]
    votes: Counter[Body]  # for how many examples each is the most attended chain of annotated edges


class DifferentiableLearner:
    """Learns each target twice: on annotated edges, as the paper does, and with box hops and attributes too."""

    def __init__(self, pool: Pool, seed: int, device: str | None) -> None:
        self._device = device or network.default_device()
        hop_index, edges = pool.hop_index
        self._plain = EpisodeBuilder(pool, hop_index, edges, seed, boxes=False)
        is_crowded = (np.diff(pool.graph.image_starts) ** 3.0).sum() > _CROWDED**2 * len(pool.graph)
        self._rich = None if is_crowded else EpisodeBuilder(pool, hop_index, edges, seed, boxes=True)
        images = len(pool.graph.image_ids)
        self._screen, rows = pool.graph.of_images(np.random.default_rng(seed).permutation(images) < _SCREEN_IMAGES)
        self._screen_pool = np.isin(rows, pool.first_objects)

    def propose(self, targets: Sequence[Evidence]) -> Iterator[Proposals]:
        """Trains a batch of targets at a time, as they are asked for."""
        size = _BATCH_ON_CPU if self._device == "cpu" else _BATCH_ON_GPU
        for start in range(0, len(targets), size):
            batch = targets[start : start + size]
            plain, rich = self._attend(self._plain, batch), self._attend(self._rich, batch) if self._rich else {}
            for evidence in batch:
                yield Proposals(
                    _proposals(self._plain, *plain[evidence]) if evidence in plain else {},
                    _proposals(self._rich, *rich[evidence]) if self._rich and evidence in rich else {},
                    Counter(_votes(self._plain, *plain[evidence]) if evidence in plain else ()),
                )

    def of_edges(self, evidence: Evidence, proposals: Proposals) -> list[Finding]:
        """The most promising chains of annotated edges, and all that have votes, with their exact counts."""
        bodies = self._screened(evidence, proposals.of_edges)[:_EDGE_CHAINS]
        return evidence.joined(list(dict.fromkeys([*bodies, *proposals.votes])))

    def with_boxes(self, evidence: Evidence, proposals: Proposals) -> list[Finding]:
        return evidence.joined(self._screened(evidence, proposals.with_boxes)[:_BOX_CHAINS])

    def _attend(self, builder: EpisodeBuilder, batch: Sequence[Evidence]) -> dict[Evidence, tuple[Groundings, Floats]]:
        prepared = {evidence: pair for evidence in batch if (pair := builder.episode(evidence))}
        attentions = network.train([episode for episode, _ in prepared.values()], self._device) if prepared else []
        return {
            evidence: (groundings, attention.on(groundings.tokens))
            for (evidence, (_, groundings)), attention in zip(prepared.items(), attentions, strict=True)
        }

    def _screened(self, evidence: Evidence, support: dict[Body, int]) -> list[Body]:
        """Best first, as a sample of the images suggests. Only the best deserve a count on the whole graph."""
        bodies = list(support)
        covered = np.array([np.count_nonzero(join.satisfying(self._screen, b) & self._screen_pool) for b in bodies])
        share = (covered + 0.5) / (self._screen_pool.sum() + 1)
        promise = merit(list(support.values()), len(evidence.images), share, list(map(ease, bodies)))
        return [bodies[row] for row in np.argsort(-promise, kind="stable")]


def _proposals(builder: EpisodeBuilder, groundings: Groundings, attention: Floats) -> dict[Body, int]:
    """The chains with the most attention over the examples that they hold for, and their support."""
    best = np.argsort(-(attention**_TEMPER) * groundings.support * chain_ease(groundings.chains), kind="stable")[
        :_PROPOSALS
    ]
    return {builder.hop_index.body(groundings.chains[row]): int(groundings.support[row]) for row in best}


def _votes(builder: EpisodeBuilder, groundings: Groundings, attention: Floats) -> list[Body]:
    order = np.argsort(-attention[groundings.chain], kind="stable")
    _, first = np.unique(groundings.example[order], return_index=True)
    return [builder.hop_index.body(chain) for chain in groundings.chains[groundings.chain[order[first]]]]
