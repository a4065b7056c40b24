"""Learning chains by gradient: train attentions, round them to chains, and count those chains exactly."""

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
from rulelearn.walks import HopIndex

_PROPOSALS = 50  # chains read from the attentions of each pass
_ATTENTION_POWER = 0.1  # a chain's attention is a product of several, and one faint factor should not rule it out
_EDGE_CHAINS, _BOX_CHAINS = 15, 6  # how many of each pass's are counted on the whole graph
_SAMPLED_IMAGES = 500
_CROWDED = 70  # objects in a typical object's image; past this, chains of box hops are too slow to count
_BATCH_ON_CPU, _BATCH_ON_GPU = 1, 128  # targets


@dataclass(frozen=True)
class Proposals:
    """One target's chains, each with its support, as the attentions order them."""

    of_edges: dict[Body, int]
    with_boxes: dict[Body, int]
    votes: Counter[Body]  # for how many examples each is the most attended chain of annotated edges


@dataclass(frozen=True, eq=False)
class _AttendedChains:
    """The chains that hold for a target's examples, to which its attentions are rounded."""

    hop_index: HopIndex
    groundings: Groundings
    attention: Floats  # (chains,)

    def best(self) -> dict[Body, int]:
        """Those with the most attention over the examples that they hold for, and their support."""
        chains, support = self.groundings.chains, self.groundings.support
        order = np.argsort(-(self.attention**_ATTENTION_POWER) * support * chain_ease(chains), kind="stable")
        return {self.hop_index.body(chains[row]): int(support[row]) for row in order[:_PROPOSALS]}

    def votes(self) -> Counter[Body]:
        """Each example votes for the most attended chain that it satisfies."""
        groundings = self.groundings
        order = np.argsort(-self.attention[groundings.chain], kind="stable")
        _, first = np.unique(groundings.example[order], return_index=True)
        return Counter(map(self.hop_index.body, groundings.chains[groundings.chain[order[first]]]))


class DifferentiableLearner:
    """Learns each target twice: on annotated edges, as the paper does, and with box hops and attributes too."""

    def __init__(self, pool: Pool, seed: int, device: str | None) -> None:
        self._device = device or network.default_device()
        hop_index, edges = pool.hop_index
        self._of_edges = EpisodeBuilder(pool, hop_index, edges, seed, boxes=False)
        is_crowded = (np.diff(pool.graph.image_starts) ** 3.0).sum() > _CROWDED**2 * len(pool.graph)
        self._with_boxes = None if is_crowded else EpisodeBuilder(pool, hop_index, edges, seed, boxes=True)
        images = len(pool.graph.image_ids)
        self._sampled, rows = pool.graph.of_images(np.random.default_rng(seed).permutation(images) < _SAMPLED_IMAGES)
        self._sampled_pool = np.isin(rows, pool.first_objects)

    def propose(self, targets: Sequence[Evidence]) -> Iterator[Proposals]:
        """Trains a batch of targets at a time, as they are asked for."""
        size = _BATCH_ON_CPU if self._device == "cpu" else _BATCH_ON_GPU
        for start in range(0, len(targets), size):
            batch = targets[start : start + size]
            of_edges, with_boxes = self._trained(self._of_edges, batch), self._trained(self._with_boxes, batch)
            for evidence in batch:
                edges, boxes = of_edges.get(evidence), with_boxes.get(evidence)
                yield Proposals(
                    edges.best() if edges else {}, boxes.best() if boxes else {}, edges.votes() if edges else Counter()
                )

    def of_edges(self, evidence: Evidence, proposals: Proposals) -> list[Finding]:
        """The most promising chains of annotated edges, and all that have votes, with their exact counts."""
        bodies = self._by_sampled_merit(evidence, proposals.of_edges)[:_EDGE_CHAINS]
        return evidence.joined(list(dict.fromkeys([*bodies, *proposals.votes])))

    def with_boxes(self, evidence: Evidence, proposals: Proposals) -> list[Finding]:
        return evidence.joined(self._by_sampled_merit(evidence, proposals.with_boxes)[:_BOX_CHAINS])

    def _trained(self, builder: EpisodeBuilder | None, batch: Sequence[Evidence]) -> dict[Evidence, _AttendedChains]:
        """Without the targets from whose examples no chain leads."""
        if builder is None or not (prepared := {each: pair for each in batch if (pair := builder.episode(each))}):
            return {}
        attentions = network.train([episode for episode, _ in prepared.values()], self._device)
        return {
            evidence: _AttendedChains(builder.hop_index, groundings, attention.on(groundings.tokens))
            for (evidence, (_, groundings)), attention in zip(prepared.items(), attentions, strict=True)
        }

    def _by_sampled_merit(self, evidence: Evidence, support: dict[Body, int]) -> list[Body]:
        """Best first, as a sample of the images suggests. Only the best deserve a count on the whole graph."""
        bodies = list(support)
        covered = np.array([np.count_nonzero(join.satisfying(self._sampled, b) & self._sampled_pool) for b in bodies])
        share = (covered + 0.5) / (self._sampled_pool.sum() + 1)
        merits = merit(list(support.values()), len(evidence.images), share, list(map(ease, bodies)))
        return [bodies[row] for row in np.argsort(-merits, kind="stable")]
