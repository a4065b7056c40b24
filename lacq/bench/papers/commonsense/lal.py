"""Learning Active Learning (Konyushkova et al., 2017): a regressor predicts how much a label would help a forest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sklearn
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from kgstore.graph import Floats, Mask
from lacq.bench.papers.commonsense.network import Labelled


@dataclass(frozen=True)
class LalSettings:
    """How the regressor's training data is simulated, and how large the forests are."""

    episodes: int = 80
    labels_tried: int = 8  # in each episode
    trees: int = 12
    leaf: int = 30  # the regressor's smallest leaf


class Forest:
    """A binary random forest, and the features of its state that LAL reads.

    An item's count in each bootstrap sample depends only on its position. One more item then changes nothing else,
    whereas scikit-learn's forest would draw every sample anew, and that noise drowns the item's effect.
    """

    def __init__(self, inputs: Floats, is_member: Mask, trees: int) -> None:
        self._inputs, self._is_member = inputs, is_member
        self._counts = np.random.default_rng(0).poisson(1, (len(inputs), trees)).T.astype(float, order="C")
        self._counts[~self._counts.any(axis=1)] = 1
        with sklearn.config_context(skip_parameter_validation=True):
            self._trees = [
                DecisionTreeRegressor(max_features="sqrt", random_state=seed)
                .fit(inputs, is_member, counts, False)
                .tree_
                for seed, counts in enumerate(self._counts)
            ]

    def votes(self, inputs: Floats) -> Floats:
        """The share of the trees that say yes."""
        return np.asarray(self._each_vote(inputs).mean(axis=0))

    def features(self, votes: Floats, pool_votes: Floats) -> Floats:
        """A row for each candidate: its vote and the trees' variance on it, then the forest's own state."""
        out_of_bag = np.sum((self._each_vote(self._inputs) - 0.5) * (self._counts == 0), axis=0) > 0
        state = [
            self._is_member.mean(),
            len(self._is_member),
            np.mean(out_of_bag == self._is_member),
            np.mean([tree.compute_feature_importances() for tree in self._trees], axis=0).std(),
            np.mean(pool_votes * (1 - pool_votes)),
            np.mean([tree.max_depth for tree in self._trees]),
        ]
        return np.column_stack([votes, votes * (1 - votes), np.tile(np.array(state), (len(votes), 1))])

    def _each_vote(self, inputs: Floats) -> Floats:
        return np.array([tree.predict(inputs)[:, 0] for tree in self._trees])


class Policy:
    """Trained by Monte Carlo on the known classes, in pools where `share` of the items are members."""

    def __init__(self, known: Labelled, share: float, settings: LalSettings, random: np.random.Generator) -> None:
        self._settings, self._random = settings, random
        trials = [trial for _ in range(settings.episodes) for trial in self._episode(known, share)]
        features, gains = zip(*trials, strict=True)
        self._regressor = RandomForestRegressor(30, min_samples_leaf=settings.leaf, random_state=0).fit(features, gains)

    def gains(self, inputs: Floats, is_member: Mask, candidates: Floats) -> Floats:
        """The predicted fall in error from labelling each candidate, for a forest trained on these inputs."""
        forest = Forest(inputs, is_member, self._settings.trees)
        votes = forest.votes(candidates)
        distinct, index = np.unique_inverse(votes)
        return np.asarray(self._regressor.predict(forest.features(distinct, votes))[index])

    def _episode(self, known: Labelled, share: float) -> Iterator[tuple[Floats, float]]:
        """Label candidates of each strength of vote in turn, and see how the error on held-out items falls."""
        random, trees = self._random, self._settings.trees
        is_member = known.classes == random.choice(known.classes)

        def draw(members: int, others: int) -> tuple[Floats, Mask]:
            rows = [
                random.choice(np.flatnonzero(side), count)
                for side, count in ((is_member, members), (~is_member, others))
            ]
            return known.inputs[np.concatenate(rows)], is_member[np.concatenate(rows)]

        size = int(2 ** random.uniform(0, 6))
        inputs, labels = draw(size, int(size * 2 ** random.uniform(0, 2)))
        pool, pool_labels = draw(round(2000 * share), round(2000 * (1 - share)))
        held_out, truth = draw(200, 400)
        weights = np.where(truth, share / 200, (1 - share) / 400)
        forest = Forest(inputs, labels, trees)
        votes = forest.votes(pool)
        tried = [
            random.choice(np.flatnonzero(votes == vote))
            for vote in random.choice(np.unique(votes), self._settings.labels_tried)
        ]
        grown = (Forest(np.vstack([inputs, pool[row]]), np.append(labels, pool_labels[row]), trees) for row in tried)
        errors = np.array([np.average((each.votes(held_out) - truth) ** 2, weights=weights) for each in grown])
        # Only the order within an episode matters, so take out what its candidates share.
        return zip(forest.features(votes[tried], votes), (errors.mean() - errors) * len(inputs) ** 0.5, strict=True)
