"""Twenty questions: each answer about a look, or comparison with two nouns, narrows down the noun that a class is like.

A hypothesis is a noun n, and whether the encoder recognises the class's members as that noun. The posterior pi(n) of
those that it does recognise scores an item log(sum over n of pi(n) p(n | x) / p(n) + the rest), as a name would.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import softmax

from kgstore.graph import Floats, Mask, Rows
from kgstore.rules.rule import Atom, Kind, Rule
from lacq.core.looks import RARELY, USUALLY, LookTable
from lacq.core.maths import TINY, single
from lacq.core.query import AggregatedAnswer, Query
from lacq.core.strategy import Proposal
from lacq.model.nouns import NounEvidence, SampleNouns
from lacq.model.regions import centre_moves
from lacq.questions.rules import LEVELS, RecallQuery, level_at
from lacq.questions.similarity import SimilarityQuery

_ALWAYS, _NEVER = len(LEVELS) - 1, 0
_FLOOR = 0.05  # the share of a class's members, examples included, that do not look like its noun
_LIKELIEST, _COMPARED = 64, 12  # nouns by which a question is chosen, and that a comparison may name


def look_asked(query: Query) -> str | None:
    """The phrase of a question such as "How often does a puffin have wings?"."""
    if isinstance(query, RecallQuery) and [atom.kind for atom in query.rule.body] == [Kind.LOOK]:
        return query.rule.body[0].name
    return None


def is_about_nouns(query: Query, table: LookTable, known: Collection[str]) -> bool:
    if isinstance(query, SimilarityQuery):
        return table.is_noun_comparison(query.subject, known)
    return look_asked(query) in table.phrases


class NounPosterior:
    """Which noun one class is like, given its examples, its name and its answers that are `is_about_nouns`."""

    def __init__(
        self,
        nouns: SampleNouns,
        examples: Rows,
        members: Floats,  # (sample,): each item's chance of being in the class, before any answer
        name: Floats,  # (text dimensions,), of length 1
        name_trust: float,
        aggregates: Sequence[AggregatedAnswer],
    ) -> None:
        self._nouns, self._table, self._settings = nouns, nouns.table, nouns.sample.settings.nouns
        self._name_trust, self._examples, self._aggregates = name_trust, max(len(examples), 1), aggregates
        self._doubt = float(members @ (1 - members) / (members.sum() + TINY))  # a likely member's chance of being none
        seen = single(members / (members.sum() + TINY)) @ nouns.of_sample
        if len(examples):
            seen += (1 - self._settings.members) * (nouns.probabilities(examples).mean(axis=0) - seen)
        recognised = (seen + _FLOOR * nouns.shares) / (1 + _FLOOR) * (1 - self._settings.unrecognised)
        chances = np.stack([recognised, np.full(len(seen), self._settings.unrecognised / len(seen))]).astype(float)
        cosines = nouns.vocabulary @ name / np.linalg.norm(nouns.vocabulary[0])
        chances *= 1 + name_trust * len(seen) * softmax(self._settings.name_sharpness * cosines)
        for aggregate in aggregates:
            chances *= self._likelihood(aggregate)
            chances /= chances.sum()
        self.recognised = single(chances[0] / chances.sum())  # pi(n)

    @cached_property
    def evidence(self) -> NounEvidence:
        """A name that is trusted says much the same, and many examples say more."""
        shown = (1 - _FLOOR) * self.recognised
        weight = (1 - self._name_trust / 2) / self._examples**self._settings.example_power
        return NounEvidence(single(shown / self._nouns.shares)[None], single([1 - shown.sum()]), single([weight]))

    def look_proposals(self, target: str, shown: int) -> Iterator[Proposal]:
        """Best first. `shown` counts the items that were answered, each of which tells as much as an example."""
        gains = self._gains(self._nouns.replies[:, self._likeliest], shown)
        for at in np.argsort(-gains, kind="stable"):
            phrase = self._table.phrases[at]
            if self._is_open[at] and not _repeats(phrase, target):
                yield Proposal(RecallQuery(target, Rule(target, (Atom(Kind.LOOK, phrase, (0,)),))), float(gains[at]))

    def comparison_proposals(self, target: str, shown: int) -> Iterator[Proposal]:
        """Likewise. No noun is named in two questions, since the second answer would repeat the first's mistakes."""
        words = self._table.nouns
        used = {*self._nouns.sample.items.known, *(word for each in self._aggregates for word in each.query.subject)}
        fresh = [at for at in self._likeliest if words[at] not in used and not _repeats(words[at], target)]
        firsts, seconds = np.array([*combinations(sorted(fresh[:_COMPARED]), 2)], int).reshape(-1, 2).T
        gains = self._gains(self._nouns.comparison_replies(self._likeliest, firsts, seconds), shown)
        for at in np.argsort(-gains, kind="stable"):
            yield Proposal(SimilarityQuery(target, words[firsts[at]], words[seconds[at]]), float(gains[at]))

    def _gains(self, replies: Floats, shown: int) -> Floats:
        """The expected move of the class's centre, as for a rule about the scene.

        It changes few labels where they are sure already, or where a trusted name has said the same.
        """
        moves = centre_moves(self.recognised[self._likeliest] + TINY, self._nouns.centres[self._likeliest], replies)
        worth = self._settings.gain * self._doubt**2 * (1 - 0.95 * self._name_trust)
        return single(worth * self.recognised.sum() * moves / max(self._examples, shown) ** 0.5)

    def _likelihood(self, aggregate: AggregatedAnswer) -> Floats:
        """Of the answer, shaped (2, nouns) where it matters whether the noun is recognised, and otherwise (nouns,)."""
        if phrase := look_asked(aggregate.query):
            at = _level(aggregate), slice(None), self._table.phrases.index(phrase)
            return np.stack([self._nouns.replies[at], self._nouns.common_sense_replies[at]])
        first, second = (np.array([self._table.nouns.index(word)]) for word in aggregate.query.subject)
        reply = 0 if aggregate.low > 0.5 else 1 if aggregate.low < 0.5 else 2
        return single(self._nouns.comparison_replies(slice(None), first, second)[reply, :, 0])

    @cached_property
    def _likeliest(self) -> Rows:
        return np.argsort(-self.recognised, kind="stable")[:_LIKELIEST]

    @cached_property
    def _is_open(self) -> Mask:
        """An answer of "always" or "never" implies a phrase's if the nouns that it leaves all agree on that."""
        rates, is_open = self._table.rates, self._nouns.is_in_pool.copy()
        for aggregate in self._aggregates:
            if (phrase := look_asked(aggregate.query)) and (level := _level(aggregate)) in (_ALWAYS, _NEVER):
                left = rates[rates[:, self._table.phrases.index(phrase)] == (USUALLY if level == _ALWAYS else RARELY)]
                is_open &= (left != left[:1]).any(axis=0)
        return is_open


def _level(aggregate: AggregatedAnswer) -> int:
    """From 0 for "never"."""
    return _ALWAYS - LEVELS.index(level_at((aggregate.low + aggregate.high) / 2))


def _repeats(words: str, name: str) -> bool:
    """As in "How often is a bird a bird?"."""
    own = {word.removesuffix("s") for word in re.split(r"[\W_]+", name.casefold())}
    return words.rpartition(" ")[2].removesuffix("s") in own
