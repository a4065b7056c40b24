"""A class's log-odds before any answer about a single item: from its examples, its name and its likely regions."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Mask, Rows
from lacq.core.draws import generator
from lacq.core.maths import TINY, single, stacked_rows
from lacq.model.calibration import FINAL, INITIAL, WITHOUT_FEATURES, EpisodicCalibration
from lacq.model.known_classes import KnownClasses
from lacq.model.likelihoods import size_correction
from lacq.model.nouns import NounEvidence
from lacq.model.pool_model import CONTEXT, Embeddings
from lacq.model.prototypes import ClassPrototypes
from lacq.model.regions import region_prior
from lacq.model.sample import PoolSample
from lacq.model.scorer import Scorer
from lacq.similarity.belief import Belief

_FOLDS = 4
_GIVEN = 64  # labels of each kind


class ClassPrior:
    """Holds what depends on a class's examples, its name and its answers about looks."""

    def __init__(
        self,
        sample: PoolSample,
        known: KnownClasses,
        calibration: EpisodicCalibration,
        examples: Rows,
        side_scores: Callable[[Rows], Floats],  # of any items, shaped (items, 1)
        nouns: NounEvidence,  # the part of them that comes from answers about looks
    ) -> None:
        self.nouns = nouns
        self.sample, self.known, self.calibration = sample, known, calibration
        self.side_scores, self.sample_side_scores = side_scores, side_scores(sample.rows)
        self.example_rows, self.examples = examples, sample.embed(examples)
        self.is_open = sample.in_pool.copy()
        self.is_open[sample.positions(examples)] = False

    @cached_property
    def regions(self) -> Floats:
        """A region that a known class fills is unlikely to be a new one. Without examples, the name chooses."""
        sample, weights = self.sample, self.sample.region_pool_shares
        if not len(self.examples):
            weights = weights * sample.region_means(np.exp(2 * self.sample_side_scores.T))[:, 0]
        return region_prior(sample, self.examples, weights)

    @cached_property
    def is_partly_named(self) -> bool:
        """Whether the class has named members, beside which the pool may hold more. So may the known classes, then."""
        return self.sample.items.may_hide_known and not self.sample.items.pool[self.example_rows].all()

    @property
    def calibration_weight(self) -> float:
        """Episodes would count the unnamed members of known classes as mistakes."""
        return 0.0 if self.is_partly_named else self.calibration.weight

    @cached_property
    def given_labels(self) -> tuple[Rows, Mask]:
        """Items that count as if they had been answered, and whether each is a member.

        A lone example anchors its class. In partly named data, so do the named members and their named look-alikes.
        """
        sample, items, members = self.sample, self.sample.items, self.example_rows
        if not self.is_partly_named:
            return members[: len(members) == 1], np.ones(int(len(members) == 1), bool)
        random = generator(sample.seed, "named")
        others = np.setdiff1d(np.flatnonzero(~items.pool & (items.known_of >= 0)), members)
        others = np.sort(random.permutation(others)[:4000])
        scorer = self.scorer(self.regions, self.known.belief(self.examples))
        log_odds = scorer.paired_log_odds(sample.model, sample.embed(others), self.side_scores(others))[:, 0]
        members = random.permutation(members)[:_GIVEN]
        others = others[np.argsort(-log_odds, kind="stable")[: len(members)]]  # other classes may be named more fully
        return np.append(members, others), np.arange(len(members) + len(others)) < len(members)

    def scorer(self, regions: Floats, belief: Belief) -> Scorer:
        """The class's pair of rows, given the posterior over regions and over its centre."""
        prototypes = self._self_trained([self.examples], regions[None], [belief])
        name_weight, (slope, shift) = self.sample.settings.name_weights[FINAL], self._size
        with_features, without = (prototypes.scorer(self._weights[at], name_weight) for at in (FINAL, WITHOUT_FEATURES))
        return stacked_rows([self._tilted(with_features, self.examples), without]).scaled(slope, slope * shift)

    def _tilted(self, scorer: Scorer, examples: Embeddings) -> Scorer:
        """Toward what tells the examples from the likely members, such as a king from a queen.

        This is one Newton step on the examples' likelihood. Calibrated weights or given labels do that work too.
        """
        sample, count = self.sample, len(examples)
        if count < 2 or self.calibration_weight > 0.9 or self.is_partly_named or not self.is_open.any():
            return scorer
        chances = expit(scorer.log_odds(sample.model, sample.embeddings, self.sample_side_scores)[:, 0]) * self.is_open
        likely, block = np.argsort(-chances, kind="stable")[:3000], slice(sample.model.blocks[CONTEXT].stop)
        weights, vectors = (
            (chances[likely] + TINY) / (chances[likely] + TINY).sum(),
            sample.embeddings.vectors[likely, block],
        )
        mean, shown = weights @ vectors, examples.vectors[examples.has_appearance | (not sample.has_appearance), block]
        curvature = len(shown) * ((vectors - mean).T * weights) @ (vectors - mean)
        precision = np.eye(len(mean)) / (sample.settings.deviations.examples**2 + TINY)
        step = (1 - self.calibration_weight) * np.linalg.solve(curvature + precision, (shown - mean).sum(axis=0))
        scorer = scorer.scaled(1, -float(step @ mean))
        scorer.directions[:, block] += step
        return scorer

    def _self_trained(self, examples: Sequence[Embeddings], regions: Floats, beliefs: list[Belief]) -> ClassPrototypes:
        sample = self.sample
        centres = single([self.known.direction(belief, self.examples.vectors.shape[1]) for belief in beliefs])
        prototypes = ClassPrototypes.of(sample, examples, regions, centres * bool(beliefs[0].is_informed))
        initial = prototypes.scorer(self._weights[INITIAL], sample.settings.name_weights[INITIAL])
        chances = expit(initial.log_odds(sample.model, sample.embeddings, self.sample_side_scores))
        prototypes = prototypes.with_members(chances * self.is_open[:, None])
        if not len(self.examples):  # the likeliest stand in for examples, as far as a name or answers single them out
            informed = self.sample_side_scores.any() or beliefs[0].is_informed
            focus = np.square(regions).sum() / np.square(self.regions).sum()
            prototypes.centres[:] = prototypes.centres[:, 1:] * (1 if informed else max(0, 1 - 1 / focus))
        return prototypes

    @cached_property
    def _weights(self) -> Floats:
        return self.calibration.weights(len(self.examples), self.calibration_weight)

    @cached_property
    def _size(self) -> tuple[float, float]:
        """A slope and a shift, from how each fold of the examples ranks when the class is made of the others."""
        sample, count = self.sample, len(self.examples)
        if count < 2 or not self.is_open.any() or not sample.settings.class_size_deviation:
            return 1.0, 0.0
        fold_of = np.arange(count) % _FOLDS
        parts = [self.examples[np.flatnonzero(fold_of != fold)] for fold in range(min(count, _FOLDS))]
        regions = single([region_prior(sample, part, sample.region_pool_shares) for part in parts])
        prototypes = self._self_trained(parts, regions, [self.known.belief(part) for part in parts])
        scorer = prototypes.scorer(self._weights[FINAL], sample.settings.name_weights[FINAL])
        scorer = stacked_rows([self._tilted(scorer[at : at + 1], part) for at, part in enumerate(parts)])
        held_out = scorer.log_odds(sample.model, self.examples, self.side_scores(self.example_rows))
        pool = scorer.log_odds(sample.model, sample.embeddings, self.sample_side_scores)[self.is_open]
        return size_correction(held_out[np.arange(count), fold_of], pool, sample.settings)
