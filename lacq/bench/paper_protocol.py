"""The first paper's protocol on one trial: its filter, its validation set, its pools and its oracle."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from kgstore.graph import Graph, Mask, Rows, Snapshot
from kgstore.rules import join
from kgstore.rules.rule import Rule
from lacq.bench.papers.commonsense.trainer import AcquiredLabels
from lacq.bench.trial import Corpus, Trial
from lacq.core.draws import draw_examples, generator
from lacq.core.ground_truth import GroundTruth
from rulelearn.task import Target

Pool = Literal["natural", "balanced", "connected"]
"""`connected` is the balanced pool without isolated objects, which the test set then lacks too."""

POOLS: tuple[Pool, ...] = ("natural", "balanced", "connected")

RARE_BELOW, GQA_IMAGES = 1500, 85_638  # the paper's threshold, and the images with public scene graphs


def common_relations(graph: Graph) -> set[str]:
    counts = np.bincount(graph.edges[:, 1], minlength=len(graph.relations))
    is_common = counts >= RARE_BELOW * len(graph.image_ids) / GQA_IMAGES
    return {graph.relations[index] for index in np.flatnonzero(is_common)}


def filtered(snapshot: Snapshot, relations: set[str], *, keep_isolated: bool) -> Snapshot:
    """Only the edges of these relations and, unless isolated objects stay, only the objects that they touch."""
    graph = snapshot.nameless
    is_common = np.array([name in relations for name in graph.relations], dtype=bool)
    subjects, relation_of, objects = graph.edges[is_common[graph.edges[:, 1]]].T
    is_kept = np.full(len(graph), keep_isolated)
    is_kept[subjects] = is_kept[objects] = True
    rows, new_row, new_relation = np.flatnonzero(is_kept), _renumbering(is_kept), _renumbering(is_common)
    smaller = replace(
        graph,
        object_ids=graph.object_ids.take(rows),
        image_of=graph.image_of[rows],
        boxes=graph.boxes[rows],
        members=graph.members[rows],
        bearers=graph.bearers[rows],
        relations=tuple(name for name in graph.relations if name in relations),
        edges=np.column_stack([new_row[subjects], new_relation[relation_of], new_row[objects]]),
    )
    return replace(snapshot, nameless=smaller, name_of=snapshot.name_of[rows])


def filtered_trial(trial: Trial, corpus: Corpus, pool: Pool) -> Trial:
    relations = common_relations(trial.items.graph)
    learned, labelled, test = (
        filtered(part, relations, keep_isolated=pool != "connected")
        for part in (trial.pool_truth, trial.ground_truth.labelled, trial.test_truth)
    )
    return Trial.of_parts(corpus, trial.seed, learned, GroundTruth(labelled, learned, corpus.known), test)


@dataclass(frozen=True, eq=False)
class PaperProtocol:
    """What the paper's methods are given for each target of a filtered trial, and who answers them."""

    trial: Trial
    targets: tuple[Target, ...]
    is_balanced: bool

    @cached_property
    def validation(self) -> dict[str, Rows]:
        """As many further members as there are examples, but at most half of those that are left."""
        drawn = {}
        for target in self.targets:
            left = np.setdiff1d(np.flatnonzero(self._truth[target.name]), target.examples)
            count = min(len(target.examples), len(left) // 2)
            drawn[target.name] = draw_examples(left, self.trial.items.image_of, count, self.trial.seed, target.name)
        return drawn

    @cached_property
    def hidden(self) -> dict[str, Rows]:
        """What each target's questions may label. A balanced pool has as many objects of other targets as members."""
        is_free = self.trial.items.pool.copy()
        is_free[np.concatenate([*self.validation.values(), *(target.examples for target in self.targets)])] = False
        if not self.is_balanced:
            return dict.fromkeys(self._truth, np.flatnonzero(is_free))
        is_free &= self._of_any_target(self.trial.pool_truth)
        pools = {}
        for name, is_member in self._truth.items():
            members = np.flatnonzero(is_free & is_member)
            others = generator(self.trial.seed, "balance", name).permutation(np.flatnonzero(is_free & ~is_member))
            pools[name] = np.union1d(members, others[: len(members)])
        return pools

    def answers(self, name: str, asked: Rows) -> AcquiredLabels:
        """The oracle's replies to "is this one?" about some rows."""
        is_member = self._truth[name][asked]
        return AcquiredLabels(np.sort(asked[is_member]), np.sort(asked[~is_member]))

    def precision(self, rule: Rule) -> float:
        """The rule's exact precision in the oracle's images, in a pool built like the learner's; 0 if it is unseen."""
        graph, is_in_pool = self._oracle
        is_member = self.trial.ground_truth.labelled.named(rule.head)
        is_other = is_in_pool & ~is_member
        covered = join.covered(graph, rule)
        right, wrong = is_member[covered].sum(), is_other[covered].sum()
        if self.is_balanced:
            wrong *= is_member.sum() / max(1, is_other.sum())
        return float(right / (right + wrong)) if right else 0.0

    @cached_property
    def _truth(self) -> dict[str, Mask]:
        return {target.name: self.trial.pool_truth.named(target.name) for target in self.targets}

    @cached_property
    def _oracle(self) -> tuple[Graph, Mask]:
        ground_truth = self.trial.ground_truth
        graph = ground_truth.labelled.showing(ground_truth.known)
        return graph, self._of_any_target(ground_truth.labelled) if self.is_balanced else graph.members.sum(axis=1) == 0

    def _of_any_target(self, snapshot: Snapshot) -> Mask:
        return np.isin(snapshot.name_of, [index for index, name in enumerate(snapshot.names) if name in self._truth])


def _renumbering(is_kept: Mask) -> Rows:
    return np.cumsum(is_kept, dtype=np.int32) - 1
