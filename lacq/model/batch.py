"""The classifiers of many runs, applied to one pool."""

from collections.abc import Sequence

import numpy as np

from kgstore.graph import Floats
from lacq.core.items import Items
from lacq.core.strategy import Predictor
from lacq.model.classifier import PoolClassifier, log_odds_of

_ROWS_AT_ONCE = 100_000


class ClassifierBatch:
    """Classifiers that share an unsupervised model take one pass over the pool together."""

    def __init__(self, items: Items, classifiers: Sequence[Predictor]) -> None:
        self.items, self.rows = items, np.flatnonzero(items.pool)
        self._log_odds: dict[Predictor, Floats] = {}
        left = [each for each in classifiers if isinstance(each, PoolClassifier)]
        while left:
            alike = [each for each in left if each.model.is_same(left[0].model)]
            self._log_odds |= zip(alike, log_odds_of(alike, items, self.rows), strict=True)
            left = [each for each in left if each not in alike]

    def probabilities(self, classifier: Predictor, items: Items) -> Floats:
        """Ask once for each classifier. `items` is the table with the labels that its rules may mention."""
        if isinstance(classifier, PoolClassifier):
            return classifier.concluded(items, self.rows, self._log_odds.pop(classifier))
        table = np.empty((len(self.rows), len(classifier.classes)), np.float32)
        for some in np.array_split(np.arange(len(self.rows)), 1 + len(self.rows) // _ROWS_AT_ONCE):
            table[some] = classifier.probabilities(items, self.rows[some])
        return table
