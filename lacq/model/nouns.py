"""How the everyday nouns lie in the pool, and how people would answer about each."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from kgstore.graph import Floats, Mask, Rows
from lacq.core.looks import HOLDS, RARELY, SOMETIMES, USUALLY, LookTable, noun_probabilities
from lacq.core.maths import TINY, single, unit
from lacq.model.likelihoods import recall_chances
from lacq.model.pool_model import CONTEXT
from lacq.model.sample import PoolSample

# A person's reply, from "never" to "always", where the table says RARELY, SOMETIMES or USUALLY
_REPLIES = single([[0.78, 0.12, 0.07, 0.02, 0.01], [0.08, 0.15, 0.45, 0.24, 0.08], [0.025, 0.025, 0.08, 0.25, 0.62]])
_SLIP = 0.03  # the chance of each reply to a comparison, whatever is true


@dataclass(frozen=True, eq=False)
class NounEvidence:
    """What answers about looks add to each class's side score: weight * log(p(n | x) @ nouns + rest)."""

    nouns: Floats  # (classes, nouns): pi(n) / p(n)
    rests: Floats  # (classes,)
    weights: Floats  # (classes,): 0 without such an answer

    @classmethod
    def none(cls, n_nouns: int) -> "NounEvidence":
        """For one class."""
        return cls(np.zeros((1, n_nouns), np.float32), single([1]), single([0]))

    def scores(self, probabilities: Floats, has_features: Mask) -> Floats:
        """Shaped (items, classes), from the items' `noun_probabilities`."""
        return single(self.weights * np.log(probabilities @ self.nouns.T + self.rests) * has_features[:, None])


class SampleNouns:
    """How the nouns lie in the sample. All classes share it, and each part is worked out on first use."""

    def __init__(self, sample: PoolSample, vocabulary: Floats, table: LookTable) -> None:
        self.sample, self.vocabulary, self.table = sample, vocabulary, table

    def probabilities(self, rows: Rows) -> Floats:
        """Shaped (rows, nouns): p(n | x)."""
        assert self.sample.items.appearance
        return noun_probabilities(self.sample.items.appearance, rows, self.vocabulary)

    @cached_property
    def of_sample(self) -> Floats:
        return self.probabilities(self.sample.rows)

    @cached_property
    def shares(self) -> Floats:
        """Shaped (nouns,): p(n) in the pool."""
        return single(self._weights @ self.of_sample + TINY)

    @cached_property
    def centres(self) -> Floats:
        """Shaped (nouns, dimensions): the mean appearance and context of the pool items that look like each."""
        vectors = self.sample.embeddings.vectors[:, : self.sample.model.blocks[CONTEXT].stop]
        return self.sample.kept(f"noun-centres-{self._key}", lambda: self._means(vectors))

    @cached_property
    def common_sense_replies(self) -> Floats:
        """Shaped (levels, nouns, phrases), from "never" up: the chance of each reply about a noun, by the table."""
        return np.moveaxis(_REPLIES[np.searchsorted([RARELY, SOMETIMES, USUALLY], self.table.rates)], -1, 0)

    @cached_property
    def replies(self) -> Floats:
        """The same for a noun that is recognised here. The class may be whatever the encoder takes for that noun."""
        settings = self.sample.settings
        rates = self.sample.kept(f"noun-looks-{self._key}", lambda: self._means(self._holds))
        seen = recall_chances(rates, 1.0, settings.recall_noise, settings)
        return single(self.common_sense_replies + settings.nouns.as_encoded * (seen - self.common_sense_replies))

    def comparison_replies(self, nouns: Rows | slice, firsts: Rows, seconds: Rows) -> Floats:
        """Shaped (3, nouns, pairs): the chance of "the first", "the second" and "neither", about each of the nouns."""
        settings, meanings = self.sample.settings.nouns, self._meanings
        to_first, to_second = (meanings[nouns] @ meanings[each].T for each in (firsts, seconds))
        options = np.stack([to_first, to_second, np.full_like(to_first, settings.neither)])
        return single(_SLIP + (1 - 3 * _SLIP) * softmax(settings.comparison_sharpness * options, axis=0))

    @cached_property
    def is_in_pool(self) -> Mask:
        """Which phrases hold for an item of the sample's pool."""
        return np.asarray(self._weights @ self._holds > 0)

    @cached_property
    def _meanings(self) -> Floats:
        """Rows of length 1, whose products say how alike people find two nouns: by their looks, and by their text."""
        return unit(np.hstack([unit(part - part.mean(axis=0)) for part in (self.table.rates, self.vocabulary)]))

    @cached_property
    def _holds(self) -> Floats:
        return single(self.of_sample @ self.table.rates > HOLDS)

    @cached_property
    def _weights(self) -> Floats:
        is_seen = self.sample.in_pool & self.sample.embeddings.has_appearance
        return single(is_seen / max(is_seen.sum(), 1))

    @cached_property
    def _key(self) -> str:
        return f"{zlib.crc32(self.vocabulary.tobytes() + self.table.rates.tobytes()):x}"

    def _means(self, values: Floats) -> Floats:
        return single(self.of_sample.T @ (values * self._weights[:, None]) / self.shares[:, None])
