"""The known classes as points, and how like each of them every region is."""

from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats
from lacq.maths import one_hot, single, unit
from lacq.model.sample import WorkingSample
from lacq.model.sketch import RegionBelief
from lacq.simulating.draws import generator

MOST_ANCHORS, MEMBERS = 64, 40
RESEMBLANCES = 5
CONTEXT_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class RegionAnchors:
    """The commonest known classes."""

    names: tuple[str, ...]
    likeness: Floats  # (regions, anchors): a mean of the cosines in look and in context

    @classmethod
    def of(cls, sample: WorkingSample) -> "RegionAnchors":
        items, random = sample.items, generator(sample.seed, "anchors")
        sizes = np.bincount(items.known_of[items.known_of >= 0])
        classes = np.argsort(-sizes, kind="stable")[: min(MOST_ANCHORS, np.count_nonzero(sizes))]
        if not len(classes):
            return cls((), np.zeros((len(sample.centres), 0), np.float32))
        members = [random.permutation(np.flatnonzero(items.known_of == index))[:MEMBERS] for index in classes]
        rows = np.sort(np.concatenate(members))
        points = sample.chart.space.points(items, rows)
        sums = one_hot(items.known_of[rows], len(sizes))[:, classes].T
        size = points.look.shape[1]
        in_look = unit(sample.centres[:, :size]) @ unit(sums @ points.look).T
        in_context = unit(sample.centres[:, size:]) @ unit(sums @ points.context).T
        likeness = (1 - CONTEXT_WEIGHT) * in_look + CONTEXT_WEIGHT * in_context
        return cls(tuple(items.known[index] for index in classes), single(likeness))

    def expected(self, belief: RegionBelief) -> Floats:
        """How like each anchor the class is believed to be."""
        return single(belief.posterior @ self.likeness / belief.posterior.sum())

    def nearest(self, belief: RegionBelief) -> tuple[tuple[str, float], ...]:
        likeness = self.expected(belief)
        return tuple(
            (self.names[at], float(likeness[at])) for at in np.argsort(-likeness, kind="stable")[:RESEMBLANCES]
        )
