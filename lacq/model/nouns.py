"""Questions about looks, as twenty questions: each answer narrows down which everyday noun a class is like.

A hypothesis is a noun n, and whether the encoder recognises the class's members as that noun. The posterior pi(n) of
those that it does recognise scores an item log(sum over n of pi(n) p(n | x) / p(n) + the rest), as a name would.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from kgstore.graph import Floats, Mask, Rows
from kgstore.rules.nouns import spaced
from kgstore.rules.rule import Atom, Kind, Rule
from lacq.core.looks import HOLDS, RARELY, SOMETIMES, USUALLY, LookTable, noun_probabilities
from lacq.core.maths import TINY, single
from lacq.core.query import AggregatedAnswer, Query
from lacq.core.strategy import Proposal
from lacq.model.likelihoods import recall_chances
from lacq.model.pool_model import CONTEXT
from lacq.model.regions import centre_moves
from lacq.model.sample import PoolSample
from lacq.questions.rules import LEVELS, RecallQuery, level_at

# A person's reply, from "never" to "always", where the table says RARELY, SOMETIMES or USUALLY
_REPLIES = single([[0.78, 0.12, 0.07, 0.02, 0.01], [0.08, 0.15, 0.45, 0.24, 0.08], [0.025, 0.025, 0.08, 0.25, 0.62]])
_ALWAYS, _NEVER = len(LEVELS) - 1, 0
_FLOOR = 0.05  # the share of a class's members, examples included, that do not look like its noun
_LIKELIEST = 64  # nouns by which a question is chosen


def look_asked(query: Query) -> str | None:
    """The phrase of a question such as "How often does a puffin have wings?"."""
    if isinstance(query, RecallQuery) and [atom.kind for atom in query.rule.body] == [Kind.LOOK]:
        return query.rule.body[0].name
    return None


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

    @classmethod
    def stacked(cls, parts: Sequence["NounEvidence"]) -> "NounEvidence":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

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

    @cached_property
    def is_in_pool(self) -> Mask:
        """Which phrases hold for an item of the sample's pool."""
        return np.asarray(self._weights @ self._holds > 0)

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


class NounPosterior:
    """Which noun one class is like, given its examples, its name and its answers about looks."""

    def __init__(
        self,
        nouns: SampleNouns,
        examples: Rows,
        members: Floats,  # (sample,): each item's chance of being in the class, before any answer
        name: Floats,  # (text dimensions,), of length 1
        name_trust: float,
        aggregates: Sequence[AggregatedAnswer],
    ) -> None:
        self._nouns, self._name_trust, self._examples = nouns, name_trust, max(len(examples), 1)
        settings, phrases = nouns.sample.settings.nouns, nouns.table.phrases
        self._said = {
            phrases.index(phrase): _ALWAYS - LEVELS.index(level_at((each.low + each.high) / 2))
            for each in aggregates
            if (phrase := look_asked(each.query)) in phrases
        }
        seen = single(members / (members.sum() + TINY)) @ nouns.of_sample
        if len(examples):
            seen = settings.members * seen + (1 - settings.members) * nouns.probabilities(examples).mean(axis=0)
        recognised = (seen + _FLOOR * nouns.shares) / (1 + _FLOOR) * (1 - settings.unrecognised)
        chances = np.stack([recognised, np.full(len(seen), settings.unrecognised / len(seen))]).astype(float)
        cosines = nouns.vocabulary @ name / np.linalg.norm(nouns.vocabulary[0])
        chances *= 1 + name_trust * len(seen) * softmax(settings.name_sharpness * cosines)
        for at, level in self._said.items():
            chances *= np.stack([nouns.replies[level, :, at], nouns.common_sense_replies[level, :, at]])
            chances /= chances.sum()
        self.recognised = single(chances[0] / chances.sum())  # pi(n)

    @cached_property
    def evidence(self) -> NounEvidence:
        """A name that is trusted says much the same, and many examples say more."""
        if not self._said:
            return NounEvidence.none(len(self.recognised))
        shown = (1 - _FLOOR) * self.recognised
        weight = (1 - self._name_trust / 2) / self._examples**self._nouns.sample.settings.nouns.example_power
        return NounEvidence(single(shown / self._nouns.shares)[None], single([1 - shown.sum()]), single([weight]))

    def proposals(self, target: str, shown: int) -> Iterator[Proposal]:
        """Best first. The gain is the expected move of the class's centre, as for a rule about the scene.

        `shown` counts the items that were answered, each of which tells as much as an example.
        """
        nouns, top = self._nouns, np.argsort(-self.recognised, kind="stable")[:_LIKELIEST]
        gains = centre_moves(self.recognised[top] + TINY, nouns.centres[top], nouns.replies[:, top])
        gains *= nouns.sample.settings.nouns.gain * self.recognised.sum() / max(self._examples, shown) ** 0.5
        own_words = set(spaced(target).casefold().replace("-", " ").split())
        for at in np.argsort(-gains, kind="stable"):
            phrase = nouns.table.phrases[at]
            if self._is_open[at] and phrase.rpartition(" ")[2] not in own_words:  # not "Is a bird a bird?"
                yield Proposal(RecallQuery(target, Rule(target, (Atom(Kind.LOOK, phrase, (0,)),))), float(gains[at]))

    @cached_property
    def _is_open(self) -> Mask:
        """An answer of "always" or "never" implies a phrase's if the nouns that it leaves all agree on that."""
        rates, is_open = self._nouns.table.rates, self._nouns.is_in_pool.copy()
        for phrase, level in self._said.items():
            if level in (_ALWAYS, _NEVER):
                left = rates[rates[:, phrase] == (USUALLY if level == _ALWAYS else RARELY)]
                is_open &= (left != left[:1]).any(axis=0)
        return is_open
