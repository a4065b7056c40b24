"""The space in which every class is a round cluster with a variance of 1 on each axis."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from kgstore.graph import Floats, Rows
from lacq.maths import unit
from lacq.similarity.anchors import class_means

MOST_DIMENSIONS = 384
_LEAST_SCATTER = 0.01  # of a point's squared length, for classes whose points all coincide


@dataclass(frozen=True, eq=False)
class WhitenedSpace:
    """Centres, whitens and scales to a common length, so that no vector counts for more by being longer."""

    mean: Floats  # (features,)
    whitening: Floats  # (features, dimensions)
    origin: Floats  # (dimensions,)
    scale: Floats  # (1,)

    def points(self, vectors: Floats) -> Floats:
        return (unit((vectors.astype(np.float32) - self.mean) @ self.whitening) - self.origin) * self.scale


def principal_axes(vectors: Floats) -> Floats:
    """Shaped (features, dimensions): the axes that a `WhitenedSpace` keeps."""
    size = vectors.shape[1]
    if size <= MOST_DIMENSIONS:
        return np.eye(size, dtype=np.float32)
    centred = vectors - vectors.mean(axis=0)
    return np.asarray(linalg.eigh(centred.T @ centred, subset_by_index=(size - MOST_DIMENSIONS, size - 1))[1])


def fit_spaces(vectors: Floats, class_of: Rows, axes: Floats, shrinkages: tuple[float, ...]) -> list[WhitenedSpace]:
    """Whiten by the scatter within classes, drawn toward a sphere by each shrinkage in turn."""
    mean = vectors.mean(axis=0)
    within = _within(unit(vectors - mean) @ axes, class_of)
    variances, turn = np.linalg.eigh(within.T @ within / len(within))
    sphere = max(variances.mean(), 1e-9)
    spaces = []
    for shrinkage in shrinkages:
        whitening = (axes @ turn / np.sqrt((1 - shrinkage) * variances + shrinkage * sphere)).astype(np.float32)
        space = WhitenedSpace(mean, whitening, np.zeros(len(turn), np.float32), np.ones(1, np.float32))
        points = space.points(vectors)
        scatter = (_within(points, class_of) ** 2).sum() / max(len(points) - class_of.max() - 1, 1)
        scale = space.scale * (len(turn) / max(float(scatter), _LEAST_SCATTER)) ** 0.5
        spaces.append(replace(space, origin=points.mean(axis=0), scale=scale))
    return spaces


def _within(points: Floats, class_of: Rows) -> Floats:
    return points - class_means(points, class_of)[class_of]
