"""What a class is compared with, and the scores by which an item matches it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kgstore.graph import Floats
from lacq.core.maths import single, unit
from lacq.model.pool_model import Embeddings
from lacq.model.sample import PoolSample
from lacq.model.scorer import DENSITY_FLOOR, Scorer, log_density


@dataclass(frozen=True, eq=False)
class ClassPrototypes:
    """Every array has a row per class. A pair is of the examples, and of the likely members in the pool."""

    sample: PoolSample
    centres: Floats  # (classes, 2, dimensions), of length 1 in each block of `Embeddings.vectors`
    similarity_centres: Floats  # (classes, dimensions), of length 1
    patterns: Floats  # (classes, 3, patterns): the weights of the three scores that read patterns
    densities: Floats  # (classes, regions)

    @classmethod
    def of(
        cls, sample: PoolSample, examples: Sequence[Embeddings], regions: Floats, similarity_centres: Floats
    ) -> "ClassPrototypes":
        """Without members. `regions` are the chances that each class is each region."""
        centres = _directions(sample, single([each.vectors.sum(axis=0) for each in examples]))
        counts = single([(each.patterns > 0).sum(axis=0) for each in examples])
        patterns = _log_ratios(sample, counts, single([len(each) for each in examples]))
        densities = single(regions / sample.region_sizes)
        means = single([each.patterns.sum(axis=0) / max(len(each), 1) for each in examples])
        differences = (means - sample.pattern_means) * single([bool(len(each)) for each in examples])[:, None]
        discriminant = differences @ sample.pattern_precision
        discriminant /= np.sqrt(np.abs((discriminant * differences).sum(axis=1, keepdims=True)) + 1e-6)
        centres, patterns = (
            np.stack([centres, 0 * centres], axis=1),
            np.stack([patterns, discriminant, 0 * means], axis=1),
        )
        return cls(sample, centres, similarity_centres, patterns, densities * (densities > 5 * DENSITY_FLOOR))

    def with_members(self, chances: Floats) -> "ClassPrototypes":
        """One round of self-training, from chances shaped (sample, classes). More rounds drift to look-alikes."""
        sample, centres, patterns = self.sample, self.centres.copy(), self.patterns.copy()
        weights = np.square(np.maximum(chances / (chances.max(axis=0) + 1e-30), 1e-6))  # denormal numbers are slow
        # In a pool too small for a neighbour graph, the likeliest item would only vouch for itself.
        examples = centres[:, 0] * max(0, sample.settings.neighbours**2 / len(sample.rows) - 1)
        centres[:, 1] = _directions(sample, weights.T @ sample.embeddings.vectors + examples)
        patterns[:, 2] = _log_ratios(sample, (sample.has_pattern @ chances).T, chances.sum(axis=0))
        return replace(self, centres=centres, patterns=patterns)

    def scores(self, embeddings: Embeddings) -> list[Floats]:
        """In the order of `ScoreWeights`, each shaped (items, classes)."""
        model, vectors = self.sample.model, embeddings.vectors
        return [
            *(vectors[:, block] @ self.centres[:, at, block].T for at in (0, 1) for block in model.blocks),
            vectors @ self.similarity_centres.T,
            *(embeddings.patterns @ self.patterns[:, at].T for at in (0, 1, 2)),
            *(log_density(embeddings, self.densities, regions) for regions in model.mixtures),
            np.ones((len(embeddings), len(self.centres)), np.float32),
        ]

    def scorer(self, weights: Floats, side_weight: float = 0.0) -> Scorer:
        """The sum of `scores` by these weights."""
        model, count = self.sample.model, len(self.centres)
        of_centres, of_similarity, of_patterns, of_densities, constant = np.split(weights, [8, 9, 12, 14])
        by_column = np.repeat(of_centres.reshape(2, -1), [block.stop - block.start for block in model.blocks], axis=1)
        return Scorer(
            directions=(self.centres * by_column).sum(axis=1) + of_similarity * self.similarity_centres,
            patterns=of_patterns @ self.patterns,
            clusters=np.zeros((count, model.mixtures[0].stop), np.float32),
            densities=self.densities,
            density_weights=np.tile(of_densities, (count, 1)),
            side_weights=np.full(count, side_weight, np.float32),
            biases=np.repeat(constant, count),
        )


def _log_ratios(sample: PoolSample, counts: Floats, totals: Floats) -> Floats:
    """How much commoner each pattern is in each class than in the sample, shrunk where it is rare."""
    expected = totals[:, None] * np.diff(sample.has_pattern.indptr) / len(sample.rows)
    return single(np.log((counts + 0.5) / (expected + 0.5)))


def _directions(sample: PoolSample, centres: Floats) -> Floats:
    return np.hstack([unit(centres[:, block]) for block in sample.model.blocks])
