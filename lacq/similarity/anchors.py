"""The prior of a new class's centre and of its similarity to each known class, or *anchor*."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Rows
from lacq.core.maths import unit
from lacq.similarity.settings import SimilaritySettings


@dataclass(frozen=True, eq=False)
class Anchors:
    """Known classes, in a space whose origin is their mean and in which a class has a variance of 1 on each axis.

    A new class has a centre c, with coordinates z = axes @ c, and a latent similarity s to each anchor:

        z ~ N(0, diag(variances))
        s ~ N(link @ z + offsets, noise)
    """

    centres: Floats  # (anchors, dimensions)
    counts: Rows  # (anchors,): how many points each centre is the mean of
    settings: SimilaritySettings = field(default_factory=SimilaritySettings)

    def __len__(self) -> int:
        return len(self.centres)

    @cached_property
    def axes(self) -> Floats:
        """Shaped (axes, dimensions): an orthonormal basis in which the anchors' centres are uncorrelated."""
        return np.asarray(np.linalg.svd(self.centres.astype(np.float64), full_matrices=False)[2])

    @cached_property
    def variances(self) -> Floats:
        """Shaped (axes,): along * the anchors' variance on each axis + across."""
        of_anchors = (self._coordinates**2).sum(axis=0) / max(len(self), 1)
        return np.asarray(self.settings.along * of_anchors + self.settings.across)

    @cached_property
    def link(self) -> Floats:
        """Shaped (anchors, axes), and scaled so that appearance gives s a mean variance of 1."""
        weighted = self._coordinates * self.variances**-0.15  # people weigh the axes more evenly than appearance does
        variance = (weighted**2 @ self.variances).sum() / max(len(self), 1)
        return np.asarray(weighted / np.sqrt(variance + 1e-12))

    @cached_property
    def offsets(self) -> Floats:
        """Shaped (anchors,). It lowers s for outlying anchors, at 0.15 where a squared distance would give 0.5."""
        return np.asarray(-0.15 * (self.link * self._coordinates).sum(axis=1))

    @cached_property
    def directions(self) -> Floats:
        return unit(self.centres)

    def noise(self, anchors: Rows) -> Floats:
        """Some columns of the noise covariance of s, shaped (all anchors, these anchors).

        Entry (a, b) is (noise / 3)^2 cos(a, b), plus noise^2 + 1 / counts[a] on the diagonal.
        """
        columns = (self.settings.noise / 3) ** 2 * (self.directions @ self.directions[anchors].T).astype(np.float64)
        columns[anchors, np.arange(len(anchors))] += self.settings.noise**2 + 1 / self.counts[anchors]
        return columns

    @cached_property
    def _coordinates(self) -> Floats:
        return np.asarray(self.centres @ self.axes.T)


def class_means(points: Floats, class_of: Rows) -> Floats:
    """The mean of each class's points, shaped (classes, dimensions)."""
    counts = np.bincount(class_of)
    weights = (1 / counts[class_of]).astype(points.dtype)
    shares = sparse.csr_array((weights, (class_of, np.arange(len(points)))), shape=(len(counts), len(points)))
    return np.asarray(shares @ points)
