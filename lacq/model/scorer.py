"""An item's log-odds of a class, from its embeddings. Questions, training and `predict` all use this one function."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kgstore.graph import Floats
from lacq.core.maths import single
from lacq.model.pool_model import Embeddings, PoolModel

DENSITY_FLOOR = 0.02  # no item is taken to be rarer in a class than this, relative to the pool


@dataclass(frozen=True, eq=False)
class Scorer:
    """Every array has a row per class, or per variant of one."""

    directions: Floats  # (rows, dimensions), over `Embeddings.vectors`
    patterns: Floats  # (rows, patterns)
    clusters: Floats  # (rows, clusters), over their responsibilities
    densities: Floats  # (rows, regions): the chance that the class is each region, over the region's size
    density_weights: Floats  # (rows, mixtures)
    side_weights: Floats  # (rows,): of the name's score, or without features that of the examples' scenes
    biases: Floats  # (rows,)

    def __getitem__(self, rows: slice) -> "Scorer":
        return Scorer(*(np.ascontiguousarray(array[rows]) for array in vars(self).values()))

    def scaled(self, factor: float, shift: float = 0.0) -> "Scorer":
        """The scorer of factor * log-odds + shift."""
        weights = {name: single(factor * array) for name, array in vars(self).items() if name != "densities"}
        weights["biases"] += shift
        return replace(self, **weights)

    def log_odds(self, model: PoolModel, embeddings: Embeddings, side_scores: Floats) -> Floats:
        """Shaped (items, rows), as `side_scores` are or can be broadcast to."""
        total = embeddings.vectors @ self.directions.T + self.biases + side_scores * self.side_weights
        if self.patterns.any():
            total += embeddings.patterns @ self.patterns.T
        if self.clusters.any():
            total += _product(embeddings.responsibilities[:, model.mixtures[0]], self.clusters)
        for regions, weights in zip(model.mixtures, self.density_weights.T, strict=True):
            if weights.any():
                total += weights * log_density(embeddings, self.densities, regions)
        return single(total)

    def paired_log_odds(self, model: PoolModel, embeddings: Embeddings, side_scores: Floats) -> Floats:
        """Shaped (items, classes), where a class has two rows: for items with features, and for those without."""
        lacking = np.flatnonzero(~embeddings.has_appearance)
        if len(lacking) == len(embeddings):
            return self[1::2].log_odds(model, embeddings, side_scores)
        total = self[::2].log_odds(model, embeddings, side_scores)
        if len(lacking):
            total[lacking] = self[1::2].log_odds(model, embeddings[lacking], side_scores[lacking])
        return total


def log_density(embeddings: Embeddings, densities: Floats, regions: slice) -> Floats:
    """Shaped (items, rows): log p(item | class) / p(item) under one mixture."""
    return single(np.log(_product(embeddings.responsibilities[:, regions], densities[:, regions]) + DENSITY_FLOOR))


def _product(table: Floats, weights: Floats) -> Floats:
    """table @ weights.T. One class has few regions, and a table that is stored by column need not be read whole."""
    if len(weights) == 1 and table.flags.f_contiguous and table.size:
        return single(sparse.csr_array(weights) @ table.T).T
    return table @ weights.T
