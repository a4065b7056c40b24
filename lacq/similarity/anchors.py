"""What the known classes say about a new one before anything is seen of it."""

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

    A class's *likeness* to each anchor is `link @ (axes @ centre) + offsets`, plus noise.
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
        """Of a new class's centre, on each of `axes`."""
        of_anchors = (self._coordinates**2).sum(axis=0) / max(len(self), 1)
        return np.asarray(self.settings.along * of_anchors + self.settings.across)

    @cached_property
    def link(self) -> Floats:
        """Shaped (anchors, axes), and scaled so that appearance gives likeness a variance of 1."""
        weighted = self._coordinates * self.variances**-0.15  # people weigh the axes more evenly than appearance does
        variance = (weighted**2 @ self.variances).sum() / max(len(self), 1)
        return np.asarray(weighted / np.sqrt(variance + 1e-12))

    @cached_property
    def offsets(self) -> Floats:
        """An anchor far from all others is seldom the answer, though less seldom than plain distance would have it."""
        return np.asarray(-0.15 * (self.link * self._coordinates).sum(axis=1))

    @cached_property
    def directions(self) -> Floats:
        return unit(self.centres)

    def noise(self, anchors: Rows) -> Floats:
        """Some columns of the covariance of likeness about the link. Anchors that look alike share some of it."""
        columns = (self.settings.noise / 3) ** 2 * (self.directions @ self.directions[anchors].T).astype(np.float64)
        columns[anchors, np.arange(len(anchors))] += self.settings.noise**2 + 1 / self.counts[anchors]
        return columns

    @cached_property
    def _coordinates(self) -> Floats:
        return np.asarray(self.centres @ self.axes.T)


def class_means(points: Floats, class_of: Rows) -> Floats:
    counts = np.bincount(class_of)
    weights = (1 / counts[class_of]).astype(points.dtype)
    shares = sparse.csr_array((weights, (class_of, np.arange(len(points)))), shape=(len(counts), len(points)))
    return np.asarray(shares @ points)
