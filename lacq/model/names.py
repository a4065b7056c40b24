"""A class's name as evidence, where the features come from an image-text model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logsumexp

from kgstore.graph import Floats, Rows
from lacq.core.items import Items
from lacq.core.maths import single, unit
from lacq.core.strategy import TextVectors
from lacq.model.settings import Settings

_ROWS_AT_ONCE = 2048
_FLOOR = 0.007  # some members of any class do not look like its name


@dataclass(frozen=True, eq=False)
class NameEvidence:
    """With z the name's log-odds against the vocabulary, an item scores log(trust exp(power z - offset) + rest).

    That is log p(item | class) / p(item), if the name describes the class with the chance `trust`.
    Every array but the first has a row per class. Without text vectors, they have no columns and all scores are 0.
    """

    vocabulary: Floats  # (words, text dimensions), times the model's temperature
    names: Floats  # (classes, text dimensions), likewise
    rivals: Floats  # (classes, words): 0 for a word that means much the same as the name, and otherwise 1
    powers: Floats
    offsets: Floats
    trusts: Floats
    rests: Floats

    @classmethod
    def of(cls, text: TextVectors | None, targets: Sequence[str], settings: Settings) -> "NameEvidence":
        """With no trust yet; see `trusted`."""
        zeros = np.zeros(len(targets), np.float32)
        vocabulary, names = single(np.zeros((0, 0))), single(np.zeros((len(targets), 0)))
        if text:
            vocabulary, names = text.vocabulary, np.array([text.names[target] for target in targets])
        rivals = names @ vocabulary.T < settings.synonym_cosine
        vocabulary, names = (single(each * (text.temperature if text else 1)) for each in (vocabulary, names))
        return cls(vocabulary, names, single(rivals), zeros + settings.name_power, zeros, zeros, zeros + 1)

    def trusted(self, of_pool: Floats, of_examples: Sequence[Floats], settings: Settings) -> "NameEvidence":
        """From `log_odds` of the pool, and of each class's own examples: a name must describe them to be believed."""
        if not self.names.size or not (is_seen := ~np.isnan(of_pool[:, 0])).any():
            return self
        offsets = logsumexp(self.powers * of_pool[is_seen], axis=0) - np.log(is_seen.sum())
        trusts = np.ones(len(offsets), np.float32)
        for index, log_odds in enumerate(of_examples):
            if len(ratios := self.powers[index] * log_odds[~np.isnan(log_odds)] - offsets[index]):
                trusts[index] = expit(settings.name_trust + ratios.sum() / np.sqrt(len(ratios)))
        return replace(self, offsets=single(offsets), trusts=trusts, rests=1 - trusts + _FLOOR)

    def log_odds(self, items: Items, rows: Rows) -> Floats:
        """Shaped (rows, classes): z. NaN for an item without features."""
        table = np.full((len(rows), len(self.names)), np.nan, np.float32)
        if items.appearance is None or not self.names.size:
            return table
        seen = np.flatnonzero(items.appearance.present[rows])
        for some in np.array_split(seen, 1 + len(seen) // _ROWS_AT_ONCE):
            vectors = unit(items.appearance.at(rows[some])[:, : self.names.shape[1]])  # others may be joined on
            words = vectors @ self.vocabulary.T
            best = words.max(axis=1, keepdims=True, initial=0)
            against = np.exp(np.maximum(words - best, -60)) @ self.rivals.T + 1e-30
            table[some] = vectors @ self.names.T - best - np.log(against)
        return table

    def scores(self, log_odds: Floats) -> Floats:
        ratios = np.exp(np.minimum(self.powers * log_odds - self.offsets, 30))
        return single(np.nan_to_num(np.log(self.trusts * ratios + self.rests)))
