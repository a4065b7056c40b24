"""Which triplets to ask about: the pool of candidates (Eq. 6), and the scores that order it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, softmax

from kgstore.graph import Floats, Rows
from lacq.bench.papers.semantic.embedding import MarginEmbedding, Objective, Reference, Samples
from lacq.similarity.anchors import class_means

POOL_PER_TARGET = 120
REGRESSION_SHARE = 0.2  # of the candidates, whose accuracy is measured in order to predict that of all


@dataclass(frozen=True, eq=False)
class TargetModel:
    """The targets' model as it stands, with the triplets that were confirmed so far."""

    objective: Objective
    reference: Reference
    embedding: MarginEmbedding
    confirmed: Rows

    def mine(self, count: int, asked: Rows) -> tuple[Rows, Floats]:
        """For each target, the `count` triplets not yet asked that Eq. 6 scores highest, and their scores."""
        of_targets, of_anchors = self._entropies()
        least_confused = np.argsort(of_anchors, kind="stable")[: count + len(asked) + 1]
        near, far = (least_confused[side] for side in np.nonzero(~np.eye(len(least_confused), dtype=bool)))
        pairs = np.column_stack([near, far])[np.argsort(of_anchors[near] + of_anchors[far], kind="stable")]
        codes = [len(of_anchors), 1]
        pools = []
        for target in range(len(of_targets)):
            unasked = pairs[~np.isin(pairs @ codes, asked[asked[:, 0] == target, 1:] @ codes)][:count]
            pools.append(np.column_stack([np.full(len(unasked), target), unasked]))
        triplets = np.vstack(pools)
        return triplets, of_targets[triplets[:, 0]] - of_anchors[triplets[:, 1:]].sum(axis=1)

    def accuracies(self, candidates: Rows, judged_on: Samples) -> Floats:
        """The accuracy that each candidate would give if it were confirmed."""
        moved = self.objective.moved_prototypes(self.embedding, self.confirmed, candidates).astype(np.float32)
        points = judged_on.vectors @ self.embedding.projection.astype(np.float32)
        scores = self.embedding.scores(judged_on.vectors).astype(np.float32)
        right = np.zeros(len(candidates))
        for target in np.unique(candidates[:, 0]):
            own = candidates[:, 0] == target
            other_scores = np.where(np.arange(scores.shape[1]) == target, -np.inf, scores)
            otherwise_right = other_scores.argmax(axis=1) == judged_on.labels
            change = (judged_on.labels == target).astype(np.float32) - otherwise_right  # if this target wins
            matters = change != 0
            new_scores = 2 * moved[own] @ points[matters].T - (moved[own] ** 2).sum(axis=1, keepdims=True)
            right[own] = otherwise_right.sum() + (new_scores > other_scores[matters].max(axis=1)) @ change[matters]
        return right / len(points)

    def predicted_accuracies(self, candidates: Rows, judged_on: Samples, random: np.random.Generator) -> Floats:
        """A linear regression of `accuracies` on each triplet's entropies and geometry, fitted to a few of them."""
        of_targets, of_anchors = self._entropies()
        target, near, far = candidates.T
        own, anchors = self.embedding.prototypes[target], self.reference.embedding.prototypes
        to_near, to_far = ((own - anchors[near]) ** 2).sum(axis=1), ((own - anchors[far]) ** 2).sum(axis=1)
        apart, violation = ((anchors[near] - anchors[far]) ** 2).sum(axis=1), np.maximum(to_near - to_far, 0)
        entropies = of_targets[target], of_anchors[near], of_anchors[far]
        table = np.column_stack(
            [np.ones(len(own)), *entropies, to_near, to_far, apart, violation, violation**2, violation > 0]
        )
        measured = random.permutation(len(candidates))[: int(REGRESSION_SHARE * len(candidates)) + 1]
        return np.asarray(table @ np.linalg.lstsq(table[measured], self.accuracies(candidates[measured], judged_on))[0])

    def _entropies(self) -> tuple[Floats, Floats]:
        of_anchors = MarginEmbedding(self.embedding.projection, self.reference.embedding.prototypes)
        return _confusion(self.embedding, self.objective.samples), _confusion(of_anchors, self.reference.samples)


def _confusion(embedding: MarginEmbedding, samples: Samples) -> Floats:
    """For each class, the entropy of the labels that the model gives to its training samples."""
    given = class_means(softmax(embedding.scores(samples.vectors), axis=1), samples.labels)
    return np.asarray(entr(given).sum(axis=1))
