"""Smoothing embeddings over a nearest-neighbour graph, so that items of one dense group end up close together."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Rows
from lacq.core.maths import main_axes, single, unit
from lacq.model.settings import Settings

_CACHED_ROWS = 256  # their cosines stay in the processor's cache
_STEPS = 6  # of diffusion


@dataclass(frozen=True, eq=False)
class NeighbourGraph:
    """Some items of the pool, the landmarks. Any item's smoothed embedding is the mean of its nearest landmarks'."""

    landmarks: Floats  # (landmarks, dimensions)
    smoothed: Floats  # (landmarks, smoothed dimensions)
    neighbours: Floats  # (1,): how many are averaged

    @classmethod
    def fit(cls, landmarks: Floats, settings: Settings, random: np.random.Generator) -> "NeighbourGraph":
        """Diffuse S = (1 - a) X + a A S over the landmarks, where A averages each one's neighbours."""
        averaging = _averaging(landmarks, landmarks, settings.neighbours)
        smoothed = landmarks
        for _ in range(_STEPS):
            smoothed = (1 - settings.diffusion) * landmarks + settings.diffusion * (averaging @ smoothed)
        smoothed = smoothed @ main_axes(smoothed, settings.smoothed_dimensions, random)
        return cls(landmarks, single(smoothed), single([settings.neighbours]))

    def smooth(self, vectors: Floats) -> Floats:
        """Rows of length 1."""
        return unit(_averaging(vectors, self.landmarks, int(self.neighbours[0])) @ self.smoothed)


def nearest_in_groups(vectors: Floats, among: Floats, groups: int, images: tuple[Rows, Rows] | None = None) -> Rows:
    """Shaped (vectors, groups): each one's nearest in each equal part of `among`, which is in random order.

    That is close to its nearest neighbours, and several times quicker. `images`, of both, rules out a shared one.
    """
    groups = min(groups, max(1, len(among) // groups))
    size = len(among) // groups
    among = np.ascontiguousarray(among[: groups * size].T)
    nearest = np.empty((len(vectors), groups), np.int32)
    for start in range(0, len(vectors), _CACHED_ROWS):
        some = slice(start, start + _CACHED_ROWS)
        cosines = vectors[some] @ among
        if images:
            cosines[images[0][some, None] == images[1][: groups * size]] = -2
        nearest[some] = cosines.reshape(-1, groups, size).argmax(axis=2)
    return nearest + size * np.arange(groups, dtype=np.int32)


def _averaging(vectors: Floats, landmarks: Floats, neighbours: int) -> sparse.csr_array:
    nearest = nearest_in_groups(vectors, landmarks, neighbours)
    weights = np.full(nearest.size, 1 / nearest.shape[1], np.float32)
    starts = np.arange(0, nearest.size + 1, nearest.shape[1])
    return sparse.csr_array((weights, nearest.ravel(), starts), shape=(len(vectors), len(landmarks)))
