"""The classifiers of many runs, working as one."""

from collections.abc import Sequence

import numpy as np

from kgstore.graph import Floats
from lacq.model.classifier import ChartClassifier, log_odds_of
from lacq.strategy import Classifier
from lacq.tables.items import Items

_ROWS_AT_ONCE = 100_000


class Panel:
    """Scores the pool of one table. Classifiers that share a chart take one pass over it together."""

    def __init__(self, items: Items, classifiers: Sequence[Classifier]) -> None:
        self.items, self.rows = items, np.flatnonzero(items.pool)
        self._log_odds: dict[Classifier, Floats] = {}
        left = [each for each in classifiers if isinstance(each, ChartClassifier)]
        while left:
            alike = [each for each in left if each.chart.is_same(left[0].chart)]
            self._log_odds |= zip(alike, log_odds_of(alike, items, self.rows), strict=True)
            left = [each for each in left if each not in alike]

    def probabilities(self, classifier: Classifier, items: Items) -> Floats:
        """Ask once for each classifier. `items` is the table with the labels that its rules may mention."""
        if isinstance(classifier, ChartClassifier):
            return classifier.concluded(items, self.rows, self._log_odds.pop(classifier))
        table = np.empty((len(self.rows), len(classifier.classes)), np.float32)
        for some in np.array_split(np.arange(len(self.rows)), 1 + len(self.rows) // _ROWS_AT_ONCE):
            table[some] = classifier.probabilities(items, self.rows[some])
        return table
