"""The large-margin embedding (Eq. 1), its transfer to targets (Eq. 2) and the triplet regulariser (Eq. 4)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from kgstore.graph import Floats, Rows
from lacq.similarity.anchors import class_means

DIMENSIONS = 75
SMOOTHING = 0.25  # rho: the hinge is rounded this far to either side of its corner

NO_TRIPLETS: Rows = np.zeros((0, 3), dtype=np.int64)
"""A triplet is a row of (target, nearer anchor, farther anchor)."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Vectors and their classes, which are numbered from 0 with no gap."""

    vectors: Floats
    labels: Rows


@dataclass(frozen=True, eq=False)
class MarginEmbedding:
    """A vector belongs to the class whose prototype is nearest to its projection."""

    projection: Floats  # W, transposed: (features, DIMENSIONS)
    prototypes: Floats  # U, transposed: (classes, DIMENSIONS)

    def scores(self, vectors: Floats) -> Floats:
        """Shaped (vectors, classes): minus the squared distance, but for a term that is the same for all classes."""
        weights = (2 * self.projection @ self.prototypes.T).astype(vectors.dtype)
        return np.asarray(vectors @ weights - (self.prototypes**2).sum(axis=1))

    def accuracy(self, samples: Samples) -> float:
        return float((self.scores(samples.vectors).argmax(axis=1) == samples.labels).mean())


@dataclass(frozen=True)
class Penalties:
    """The weights of Eq. 2. Without the last two it is Eq. 1."""

    projection: float  # lambda 1
    prototypes: float  # lambda 2
    transfer: float = 0.0  # lambda 3
    triplets: float = 0.0  # gamma


@dataclass(frozen=True, eq=False)
class Reference:
    """The anchors' model, which stays fixed, and the samples that it was fitted to."""

    embedding: MarginEmbedding
    samples: Samples

    @cached_property
    def means(self) -> Floats:
        return class_means(self.samples.vectors, self.samples.labels) @ self.embedding.projection


@dataclass(frozen=True, eq=False)
class Objective:
    """Eq. 2, or Eq. 1 where there is no reference."""

    samples: Samples
    penalties: Penalties
    reference: Reference | None = None

    def start(self, random: np.random.Generator) -> MarginEmbedding:
        """The reference's projection, or a random one, with each prototype at its class's mean."""
        size = self.samples.vectors.shape[1]
        projection = (
            self._prior_projection if self.reference else random.normal(0, DIMENSIONS**-0.5, (size, DIMENSIONS))
        )
        return MarginEmbedding(projection, class_means(self.samples.vectors, self.samples.labels) @ projection)

    def solve(self, start: MarginEmbedding, triplets: Rows = NO_TRIPLETS, steps: int = 60) -> MarginEmbedding:
        """L-BFGS from `start`. W differs from `_prior_projection` only within the samples' span, so solve there."""
        penalties, basis = self.penalties, self._basis
        ridge = penalties.projection + penalties.transfer
        scale = (ridge + 1) ** -0.5  # evens out the curvature between W and U
        inputs, projected = self.samples.vectors @ basis * scale, self.samples.vectors @ self._prior_projection
        slopes, intercepts, weights = self.triplet_terms(triplets)
        of_target = np.eye(len(start.prototypes))[:, triplets[:, 0]]

        def value_and_gradient(flat: Floats) -> tuple[float, Floats]:
            change, prototypes = np.split(flat.reshape(-1, DIMENSIONS), [basis.shape[1]])
            scores = 2 * (inputs @ (change @ prototypes.T) + projected @ prototypes.T) - (prototypes**2).sum(axis=1)
            losses, of_scores = hinge(margins(scores, self.samples.labels))
            of_scores[np.arange(len(of_scores)), self.samples.labels] = -of_scores.sum(axis=1)
            violations, of_triplets = hinge((slopes * prototypes[triplets[:, 0]]).sum(axis=1) + intercepts)
            value = losses.sum() + weights @ violations
            value += ridge * scale**2 * (change**2).sum() + penalties.prototypes * (prototypes**2).sum()
            by_class = of_scores.T @ inputs
            of_change = 2 * by_class.T @ prototypes + 2 * ridge * scale**2 * change
            of_prototypes = (
                2 * (by_class @ change + of_scores.T @ projected) + (of_target * weights * of_triplets) @ slopes
            )
            of_prototypes += 2 * (penalties.prototypes - of_scores.sum(axis=0))[:, None] * prototypes
            return float(value), np.vstack([of_change, of_prototypes]).ravel()

        flat = np.vstack([basis.T @ (start.projection - self._prior_projection) / scale, start.prototypes]).ravel()
        found = minimize(value_and_gradient, flat, jac=True, method="L-BFGS-B", options={"maxiter": steps, "maxcor": 4})
        change, prototypes = np.split(found.x.reshape(-1, DIMENSIONS), [basis.shape[1]])
        return MarginEmbedding(self._prior_projection + scale * basis @ change, prototypes)

    def triplet_terms(self, triplets: Rows) -> tuple[Floats, Floats, Floats]:
        """Eq. 4 is `weight * hinge(slope @ prototype + intercept)`, since the target's squared length cancels."""
        if self.reference is None:
            return np.zeros((0, DIMENSIONS)), np.zeros(0), np.zeros(0)
        target, near, far = triplets.T
        anchors = self.reference.embedding.prototypes
        means = class_means(self.samples.vectors, self.samples.labels) @ self.reference.embedding.projection
        sigma = 1 / np.maximum(((means[target] - self.reference.means[near]) ** 2).sum(axis=1), 1e-9)
        lengths = (anchors**2).sum(axis=1)
        return 2 * (anchors[far] - anchors[near]), lengths[near] - lengths[far], self.penalties.triplets * sigma

    def moved_prototypes(self, embedding: MarginEmbedding, held: Rows, candidates: Rows) -> Floats:
        """For each candidate triplet, where its target's prototype would go if it alone were added to `held`.

        One Newton step from the present optimum, with all else fixed, takes the place of a refit for each.
        """
        slopes, intercepts, weights = self.triplet_terms(candidates)
        moved = embedding.prototypes[candidates[:, 0]]
        for target, curvature in enumerate(self._curvatures(embedding, held)):
            own = candidates[:, 0] == target
            steps = weights[own, None] * (slopes[own] @ np.linalg.inv(curvature))
            violation, reduction = (
                slopes[own] @ embedding.prototypes[target] + intercepts[own],
                (steps * slopes[own]).sum(1),
            )
            moved[own] -= np.clip((violation + SMOOTHING) / (reduction + 2 * SMOOTHING), 0, 1)[:, None] * steps
        return moved

    def _curvatures(self, embedding: MarginEmbedding, held: Rows) -> list[Floats]:
        """The Gauss-Newton Hessian of the objective in each prototype."""
        points, labels = self.samples.vectors @ embedding.projection, self.samples.labels
        curvature_terms = _hinge_curvature(margins(embedding.scores(self.samples.vectors), labels))
        curvature_terms[np.arange(len(curvature_terms)), labels] = curvature_terms.sum(axis=1)
        slopes, intercepts, weights = self.triplet_terms(held)
        held_terms = weights * _hinge_curvature((slopes * embedding.prototypes[held[:, 0]]).sum(axis=1) + intercepts)
        curvatures = []
        for target, prototype in enumerate(embedding.prototypes):
            own = held[:, 0] == target
            rows, terms = (
                np.vstack([2 * (points - prototype), slopes[own]]),
                np.append(curvature_terms[:, target], held_terms[own]),
            )
            curvatures.append((rows.T * terms) @ rows + 2 * self.penalties.prototypes * np.eye(DIMENSIONS))
        return curvatures

    @cached_property
    def _basis(self) -> Floats:
        return np.asarray(np.linalg.qr(self.samples.vectors.T.astype(np.float64))[0])

    @cached_property
    def _prior_projection(self) -> Floats:
        """The W that minimises its two penalties alone, shaped (features, DIMENSIONS)."""
        if self.reference is None:
            return np.zeros((self.samples.vectors.shape[1], DIMENSIONS))
        pull = self.penalties.transfer / (self.penalties.transfer + self.penalties.projection)
        return pull * self.reference.embedding.projection


def margins(scores: Floats, labels: Rows) -> Floats:
    """By how much each wrong class comes within a margin of 1 of the right one."""
    own = np.arange(len(labels)), labels
    violations = 1 + scores - scores[own][:, None]
    violations[own] = -1  # where the hinge is flat
    return np.asarray(violations)


def hinge(values: Floats) -> tuple[Floats, Floats]:
    """The rounded `max(values, 0)`, and its slope."""
    slopes = np.clip((values + SMOOTHING) / (2 * SMOOTHING), 0, 1)
    return slopes * (values + SMOOTHING - SMOOTHING * slopes), slopes


def _hinge_curvature(values: Floats) -> Floats:
    return np.asarray((np.abs(values) < SMOOTHING) / (2 * SMOOTHING))
