"""Fitting the weights of the scores on episodes, in which known classes are learned as if they were new."""

from functools import cache, cached_property

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Mask, Rows
from lacq.core.draws import draw_examples, generator
from lacq.core.maths import fit_logistic, single
from lacq.model.known_classes import KnownClasses
from lacq.model.likelihoods import BOUNDS, ceilings_of, recall_chances
from lacq.model.pool_model import Embeddings
from lacq.model.projection_fitting import known_class_weight
from lacq.model.prototypes import ClassPrototypes
from lacq.model.regions import expected_moves, region_posterior, region_prior
from lacq.model.sample import PoolSample, commonest_classes
from lacq.model.settings import ScoreWeights

INITIAL, FINAL, WITHOUT_FEATURES = range(3)

_EPISODES, _FOLDS = 100, 4
_PATTERN_SCORES = [*map(ScoreWeights._fields.index, ("example_patterns", "pattern_discriminant", "constant"))]
_NO_SIDE_SCORE = np.zeros((1, 1), np.float32)


class EpisodicCalibration:
    """The weights depend on the number of a class's examples, and never on its answers."""

    def __init__(self, sample: PoolSample, known: KnownClasses) -> None:
        self._sample, self._known = sample, known
        self._classes = commonest_classes(sample.known_of)
        self._kept = cache(lambda count: sample.kept(f"weights-{count}", lambda: self._fit(count)))
        settings = sample.settings
        self._usual = single([*settings.score_weights, settings.score_weights[FINAL]])
        self.weight = known_class_weight(sample.known_of, settings) if sample.in_pool.any() else 0.0

    def weights(self, examples: int, weight: float) -> Floats:
        """Shaped (3, scores): INITIAL for self-training, then FINAL, and the same for items WITHOUT_FEATURES.

        `weight` is that of the fitted ones, beside the usual ones.
        """
        if weight < 0.25:
            return self._usual
        fitted = self._kept(2 ** round(np.log2(np.clip(examples, 1, 32))))
        return single(self._usual + weight * (fitted - self._usual))

    def _fit(self, count: int) -> Floats:
        sample, model = self._sample, self._sample.model
        classes = np.resize(self._classes, _EPISODES)
        is_member = np.asarray(classes[:, None] == sample.known_of).T
        is_judged = is_member | sample.in_pool[:, None]  # other known classes will be no rivals
        examples, regions, random = [], [], generator(sample.seed, "episodes")
        for episode, members in enumerate(map(np.flatnonzero, is_member.T)):
            images, most = sample.items.image_of[sample.rows], min(count, len(members) // 2)
            shown = draw_examples(members, images, most, sample.seed, f"episode {episode}")
            is_judged[shown, episode] = False
            examples.append(sample.embeddings[shown])
            regions.append(region_prior(sample, examples[-1]))
            if (episode + episode // len(self._classes)) % 2:  # one set of weights serves before and after answers
                regions[-1] = self._answered(regions[-1], members, random)
        prototypes = ClassPrototypes.of(sample, examples, single(regions), self._similarity_centres(examples, classes))
        rows = self._scored[0]
        # Known classes lie well in a context that is made of patterns about them alone, and new ones do not.
        used = _PATTERN_SCORES if count >= 8 and not sample.has_appearance else slice(None)

        def fitted(embeddings: Embeddings, stage: int) -> Floats:
            return self._regress(
                prototypes.scores(embeddings), embeddings, is_member[rows], is_judged[rows], stage, used
            )

        initial = fitted(sample.embeddings[rows], INITIAL)
        chances = expit(prototypes.scorer(initial).log_odds(model, sample.embeddings, _NO_SIDE_SCORE))
        prototypes = prototypes.with_members(chances * is_judged)
        context_alone = model.embed(model.projection.of_items(sample.items, sample.rows[rows]).context_alone())
        return single([initial, fitted(sample.embeddings[rows], FINAL), fitted(context_alone, WITHOUT_FEATURES)])

    def _similarity_centres(self, examples: list[Embeddings], classes: Rows) -> Floats:
        """An episode's class is not among its anchors."""
        names, size = [self._sample.items.known[index] for index in self._classes], examples[0].vectors.shape[1]
        folds = [self._known.without(names[fold::_FOLDS]) for fold in range(_FOLDS)]
        others = (folds[episode % len(names) % _FOLDS] for episode in range(len(classes)))
        return single([known.direction(known.belief(own), size) for known, own in zip(others, examples, strict=True)])

    def _answered(self, regions: Floats, members: Rows, random: np.random.Generator) -> Floats:
        """After five recall questions that the class's own members answer, one time in five off by a level."""
        sample, replies = self._sample, self._replies
        rates = (sample.embeddings.patterns[members] > 0).mean(axis=0)[: replies.shape[2]]
        is_open = np.ones(len(rates), dtype=bool)
        for slip in random.choice([-1, 0, 1], min(5, len(rates)), p=[0.1, 0.8, 0.1]):
            pattern = np.argmax(np.where(is_open, expected_moves(sample, regions, lambda top: replies[:, top], 24), -1))
            level = np.clip(np.searchsorted(BOUNDS[1:-1], rates[pattern], side="right") + slip, 0, len(replies) - 1)
            regions, is_open[pattern] = region_posterior(sample, regions, np.log(replies[level, :, pattern])), False
        return regions

    def _regress(
        self,
        scores: list[Floats],
        embeddings: Embeddings,
        is_member: Mask,
        is_judged: Mask,
        stage: int,
        used: list[int] | slice,
    ) -> Floats:
        """Logistic regression on the members, the likeliest of the others, and one in twenty of the rest."""
        rough = np.sum(scores[:2], axis=0) + scores[-2] + scores[-3]
        kept = np.where(is_member | (rough > np.quantile(rough[::7], 0.96)), 1, 0.05) * is_judged
        if (kept * is_member)[embeddings.has_appearance].any():  # the others have weights of their own
            kept *= embeddings.has_appearance[:, None]
        at = np.nonzero(generator(self._sample.seed, "kept").random(kept.shape) < kept)
        weights = single(self._scored[1][at[0]] / kept[at])
        weights[is_member[at]] *= self._thinning
        weights /= weights[is_member[at]].mean()
        inputs = np.column_stack([score[at] for score in scores])
        fitted, usual = np.zeros(len(scores), np.float32), self._usual[stage, used]
        fitted[used] = fit_logistic(inputs[:, used], single(is_member[at]), prior=usual, precision=10, weights=weights)
        return fitted

    @cached_property
    def _scored(self) -> tuple[Rows, Floats]:
        """Some positions in the sample, rich in the episodes' classes, and how many each stands for."""
        random, known_of = generator(self._sample.seed, "scored"), self._sample.known_of
        groups = [(np.flatnonzero(known_of == index), 30) for index in self._classes]
        groups.append((np.flatnonzero(~np.isin(known_of, self._classes)), 2500))
        chosen = [random.permutation(rows)[:limit] for rows, limit in groups]
        counts = [max(1, len(rows) / limit) for rows, limit in groups]
        return np.concatenate(chosen), single(np.repeat(counts, [len(rows) for rows in chosen]))

    @cached_property
    def _thinning(self) -> float:
        """How much commoner a new class is than those of the episodes. It is taken to be like the rarest known ones."""
        sample = self._sample
        whole, sampled = (np.bincount(of + 1)[self._classes + 1] for of in (sample.items.known_of, sample.known_of))
        by_known = float(np.clip(np.quantile(whole, 0.1) / sample.scale / sampled.mean(), 1, 4))
        if sample.model.projection.bodies or not self._known.names:  # in scenes, the pool differs by its context too
            return by_known
        return max(
            by_known,
            self._known.class_share(sample.embeddings[np.flatnonzero(sample.in_pool)])
            * sample.in_pool.sum()
            / sampled.mean(),
        )

    @cached_property
    def _replies(self) -> Floats:
        sample, settings = self._sample, self._sample.settings
        rates = sample.region_pattern_rates[:, : min(120, len(sample.model.projection.bodies))]
        return recall_chances(rates, ceilings_of(rates), settings.recall_noise, settings)
