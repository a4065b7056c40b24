"""A Gaussian belief about a class's centre and its likeness to each anchor, from examples and comparisons."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from kgstore.graph import Floats, Rows
from lacq.similarity.anchors import Anchors

WAVER = 0.25  # a difference in likeness too small to be judged reliably
KIN_SHARPNESS = 2.5  # of the softmax that picks the anchor that a class is most like

_MOST_VOICES = 3  # people share their views, so more of them agreeing add nothing
_GRID = np.linspace(-5, 5, 101)  # in standard deviations
_DENSITY = np.exp(-0.5 * _GRID**2)


class Comparison(NamedTuple):
    """A answer about two anchors. `for_first` is the share of `voices` who chose the first; "neither" is 0.5."""

    first: int
    second: int
    for_first: float
    voices: int = 1


@dataclass(frozen=True, eq=False)
class Belief:
    """The state is the centre's coordinates on the anchors' axes, followed by the likeness to each anchor.

    Its covariance is never formed: it is that given the examples, less one outer product for each comparison.
    """

    anchors: Anchors
    examples: int
    beyond: Floats  # (dimensions,): the part of the centre that lies outside the anchors' axes
    state: Floats
    steps: Floats  # (comparisons, state)
    strengths: Floats  # (comparisons,); negative for an answer that raised doubt
    compared: tuple[tuple[int, int], ...] = ()

    @property
    def likeness(self) -> Floats:
        return self.state[self._rank :]

    @cached_property
    def kinship(self) -> Floats:
        """A weight for each anchor, most of it on the one that the class is most like."""
        return np.asarray(softmax(KIN_SHARPNESS * self.likeness)) if len(self.anchors) else self.likeness

    @cached_property
    def centre(self) -> Floats:
        """The mean of the centre, shaped (dimensions,)."""
        return self.beyond + self.centre_of(self.state[: self._rank], self.kinship)

    @cached_property
    def variance(self) -> Floats:
        """The variance of the centre on each dimension."""
        axes, across = self.anchors.axes, 1 / (1 / self.anchors.settings.across + self.examples)
        given_examples = across + (self._variances - across) @ axes**2
        return np.asarray(given_examples - self.strengths @ (self.steps[:, : self._rank] @ axes) ** 2)

    def centre_of(self, coordinates: Floats, kinship: Floats) -> Floats:
        """The linear map from coordinates and kinship to a centre. Kin count for less as examples accumulate."""
        axes = self.anchors.axes
        kin = (kinship @ self.anchors.centres) @ axes.T * (self._variances / self.anchors.variances)
        return np.asarray((coordinates + self.anchors.settings.pull * self.anchors.settings.along**0.5 * kin) @ axes)

    def covariance(self, anchors: Rows) -> Floats:
        """Shaped (state, anchors): how the state varies with the likeness to some anchors."""
        link = self.anchors.link
        of_centre = (link[anchors] * self._variances).T
        given_examples = np.vstack([of_centre, link @ of_centre + self.anchors.noise(anchors)])
        return np.asarray(given_examples - (self.steps.T * self.strengths) @ self.steps[:, self._rank + anchors])

    def given(self, comparison: Comparison) -> "Belief":
        """The Gaussian with the same mean and covariance as the posterior after one more comparison."""
        first, second, for_first, voices = comparison
        column = self.covariance(np.array([first, second])) @ [1, -1]
        deviation = np.sqrt(column[self._rank + first] - column[self._rank + second])
        lead = (self.likeness[first] - self.likeness[second] + deviation * _GRID) / WAVER
        chance = chance_of_first(lead, self.anchors.settings.slip)
        weights = _DENSITY * (chance**for_first * (1 - chance) ** (1 - for_first)) ** min(voices, _MOST_VOICES)
        mean = weights @ _GRID / weights.sum()
        variance = weights @ (_GRID - mean) ** 2 / weights.sum()
        step = column / deviation
        return replace(
            self,
            state=self.state + mean * step,
            steps=np.vstack([self.steps, step]),
            strengths=np.append(self.strengths, 1 - variance),
            compared=(*self.compared, (first, second)),
        )

    def nearest(self, count: int) -> list[tuple[int, float]]:
        """The anchors that the class is most like, nearest first, each with a similarity between 0 and 1.

        The similarity is the chance that someone picks this anchor over an average one.
        """
        anchors = np.argsort(-self.likeness, kind="stable")[:count]
        if not len(anchors):
            return []
        scale = np.sqrt(1 + self.likeness.var())
        return [(int(at), float(ndtr((self.likeness[at] - self.likeness.mean()) / scale))) for at in anchors]

    @property
    def is_informed(self) -> bool:
        return bool(self.examples or self.compared)

    @property
    def _rank(self) -> int:
        return len(self.anchors.axes)

    @cached_property
    def _variances(self) -> Floats:
        return 1 / (1 / self.anchors.variances + self.examples)


def believe(anchors: Anchors, examples: Floats, comparisons: Iterable[Comparison] = ()) -> Belief:
    """The belief about a class with these examples, shaped (examples, dimensions). There may be none."""
    count, total = len(examples), examples.sum(axis=0, dtype=np.float64)
    along = anchors.axes @ total
    coordinates = along / (1 / anchors.variances + count)
    beyond = (total - along @ anchors.axes) / (1 / anchors.settings.across + count)
    state = np.concatenate([coordinates, anchors.link @ coordinates + anchors.offsets])
    unasked = Belief(anchors, count, beyond, state, np.zeros((0, len(state))), np.zeros(0))
    return reduce(Belief.given, comparisons, unasked)


def chance_of_first(lead: Floats, slip: float) -> Floats:
    """The chance that the first of two anchors is chosen, when it leads by this many standard deviations."""
    return np.asarray(slip + (1 - 2 * slip) * ndtr(lead))
