"""A Gaussian belief about a class's centre and its similarity to each anchor, from examples and comparisons."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from kgstore.graph import Floats, Rows
from lacq.similarity.anchors import Anchors

JUDGEMENT_NOISE = 0.25  # the standard deviation with which a person perceives a difference in similarity
INVERSE_TEMPERATURE = 2.5  # of the softmax in `anchor_weights`

_MAX_RESPONDENTS = 3  # people's errors are correlated, so more agreeing answers add nothing
_GRID = np.linspace(-5, 5, 101)  # in standard deviations
_DENSITY = np.exp(-0.5 * _GRID**2)


class Comparison(NamedTuple):
    """The answers about two anchors. Of `voices` people, the share `for_first` chose the first; "neither" is 0.5."""

    first: int
    second: int
    for_first: float
    voices: int = 1


@dataclass(frozen=True, eq=False)
class Belief:
    """A Gaussian over the state [z, s] that `Anchors` defines, updated by assumed density filtering.

    Its covariance is never formed. It is C - updates.T @ diag(update_weights) @ updates, where C is the covariance
    given only the examples.
    """

    anchors: Anchors
    examples: int
    residual: Floats  # (dimensions,): the part of the centre that lies outside the anchors' axes
    state: Floats  # (axes + anchors,): the mean
    updates: Floats  # (comparisons, state)
    update_weights: Floats  # (comparisons,); negative for an answer that raised the variance
    compared: tuple[tuple[int, int], ...] = ()

    @property
    def similarity(self) -> Floats:
        """The mean of s, shaped (anchors,)."""
        return self.state[self._rank :]

    @cached_property
    def anchor_weights(self) -> Floats:
        """softmax(INVERSE_TEMPERATURE * s), shaped (anchors,)."""
        return np.asarray(softmax(INVERSE_TEMPERATURE * self.similarity)) if len(self.anchors) else self.similarity

    @cached_property
    def centre(self) -> Floats:
        """The mean of the centre, shaped (dimensions,)."""
        return self.residual + self.centre_of(self.state[: self._rank], self.anchor_weights)

    @cached_property
    def variance(self) -> Floats:
        """The variance of the centre on each dimension."""
        axes, across = self.anchors.axes, 1 / (1 / self.anchors.settings.across + self.examples)
        given_examples = across + (self._variances - across) @ axes**2
        return np.asarray(given_examples - self.update_weights @ (self.updates[:, : self._rank] @ axes) ** 2)

    def centre_of(self, coordinates: Floats, anchor_weights: Floats) -> Floats:
        """The centre at these coordinates, moved toward the weighted anchors. The move shrinks with more examples."""
        axes = self.anchors.axes
        nearest = (anchor_weights @ self.anchors.centres) @ axes.T * (self._variances / self.anchors.variances)
        return np.asarray(
            (coordinates + self.anchors.settings.pull * self.anchors.settings.along**0.5 * nearest) @ axes
        )

    def covariance(self, anchors: Rows) -> Floats:
        """Shaped (state, anchors): how the state varies with the similarity to some anchors."""
        link = self.anchors.link
        of_centre = (link[anchors] * self._variances).T
        given_examples = np.vstack([of_centre, link @ of_centre + self.anchors.noise(anchors)])
        return np.asarray(
            given_examples - (self.updates.T * self.update_weights) @ self.updates[:, self._rank + anchors]
        )

    def given(self, comparison: Comparison) -> "Belief":
        """The Gaussian with the posterior's mean and covariance after one more comparison, by quadrature.

        The first anchor is chosen with probability chance_of_first((s[first] - s[second]) / JUDGEMENT_NOISE).
        """
        first, second, for_first, voices = comparison
        column = self.covariance(np.array([first, second])) @ [1, -1]
        deviation = np.sqrt(column[self._rank + first] - column[self._rank + second])
        difference = (self.similarity[first] - self.similarity[second] + deviation * _GRID) / JUDGEMENT_NOISE
        chance = chance_of_first(difference, self.anchors.settings.slip)
        weights = _DENSITY * (chance**for_first * (1 - chance) ** (1 - for_first)) ** min(voices, _MAX_RESPONDENTS)
        mean = weights @ _GRID / weights.sum()
        variance = weights @ (_GRID - mean) ** 2 / weights.sum()
        update = column / deviation
        return replace(
            self,
            state=self.state + mean * update,
            updates=np.vstack([self.updates, update]),
            update_weights=np.append(self.update_weights, 1 - variance),
            compared=(*self.compared, (first, second)),
        )

    def nearest(self, count: int) -> list[tuple[int, float]]:
        """The anchors that the class is most like, nearest first, each with a similarity between 0 and 1.

        The similarity is the chance that someone picks this anchor over an average one.
        """
        anchors = np.argsort(-self.similarity, kind="stable")[:count]
        if not len(anchors):
            return []
        scale = np.sqrt(1 + self.similarity.var())
        return [(int(at), float(ndtr((self.similarity[at] - self.similarity.mean()) / scale))) for at in anchors]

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
    residual = (total - along @ anchors.axes) / (1 / anchors.settings.across + count)
    state = np.concatenate([coordinates, anchors.link @ coordinates + anchors.offsets])
    from_examples = Belief(anchors, count, residual, state, np.zeros((0, len(state))), np.zeros(0))
    return reduce(Belief.given, comparisons, from_examples)


def chance_of_first(difference: Floats, slip: float) -> Floats:
    """slip + (1 - 2 slip) Phi(difference): a probit likelihood with a lapse rate."""
    return np.asarray(slip + (1 - 2 * slip) * ndtr(difference))
