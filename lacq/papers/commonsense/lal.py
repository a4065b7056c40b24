"""Learning Active Learning (Konyushkova et al., 2017): a regressor predicts how much a label would help a forest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sklearn
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from kgstore.graph import Floats, Mask
from lacq.papers.commonsense.network import Labelled


@dataclass(frozen=True)
class Practice:
    """How the regressor's training data is simulated, and how large the forests are."""

    episodes: int = 40
    labels_tried: int = 8  # in each episode
    trees: int = 12
    leaf: int = 10  # the regressor's smallest leaf


class Forest:
    """A binary random forest, and the features of its state that LAL reads."""

    def __init__(self, inputs: Floats, is_member: Mask, trees: int, seed: int) -> None:
        self._inputs, self._is_member = inputs, is_member
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            self._forest = RandomForestClassifier(trees, random_state=seed).fit(inputs, is_member)

    def votes(self, inputs: Floats) -> Floats:
        """The share of the trees that say yes."""
        votes = [tree.tree_.value[:, 0, 1][tree.tree_.apply(inputs)] for tree in self._forest.estimators_]
        return np.asarray(np.mean(votes, axis=0))

    def features(self, votes: Floats, pool_votes: Floats) -> Floats:
        """A row for each candidate: its vote and the trees' variance on it, then the forest's own state."""
        trees = self._forest.estimators_
        state = [
            self._is_member.mean(),
            len(self._is_member),
            self._out_of_bag_accuracy(),
            np.mean([tree.tree_.compute_feature_importances() for tree in trees], axis=0).std(),
            np.mean(pool_votes * (1 - pool_votes)),
            np.mean([tree.get_depth() for tree in trees]),
        ]
        return np.column_stack([votes, votes * (1 - votes), np.tile(state, (len(votes), 1))])

    def _out_of_bag_accuracy(self) -> float:
        """scikit-learn's own warns for every item that so few trees have all seen."""
        lead = np.zeros(len(self._inputs))
        for tree, seen in zip(self._forest.estimators_, self._forest.estimators_samples_, strict=True):
            vote = tree.predict(self._inputs, check_input=False) - 0.5
            vote[seen] = 0
            lead += vote
        return float(np.mean((lead > 0) == self._is_member))


class Policy:
    """Trained by Monte Carlo on the known classes, in pools where `share` of the items are members."""

    def __init__(self, known: Labelled, share: float, practice: Practice, random: np.random.Generator) -> None:
        self._practice, self._random = practice, random
        trials = [trial for _ in range(practice.episodes) for trial in self._episode(known, share)]
        features, gains = zip(*trials, strict=True)
        self._regressor = RandomForestRegressor(30, min_samples_leaf=practice.leaf, random_state=0).fit(features, gains)

    def gains(self, inputs: Floats, is_member: Mask, candidates: Floats) -> Floats:
        """The predicted fall in error from labelling each candidate, for a forest trained on these inputs."""
        forest = Forest(inputs, is_member, self._practice.trees, 0)
        votes = forest.votes(candidates)
        distinct, index = np.unique_inverse(votes)
        return np.asarray(self._regressor.predict(forest.features(distinct, votes))[index])

    def _episode(self, known: Labelled, share: float) -> Iterator[tuple[Floats, float]]:
        """Label candidates of each strength of vote in turn, and see how the error on held-out items falls."""
        random, trees = self._random, self._practice.trees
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
        held_out, truth = draw(200, 200)
        forest = Forest(inputs, labels, trees, 0)
        votes = forest.votes(pool)
        tried = [
            random.choice(np.flatnonzero(votes == vote))
            for vote in random.choice(np.unique(votes), self._practice.labels_tried)
        ]
        before = np.mean((forest.votes(held_out) - truth) ** 2)
        for row, features in zip(tried, forest.features(votes[tried], votes), strict=True):
            grown = Forest(np.vstack([inputs, pool[row]]), np.append(labels, pool_labels[row]), trees, 0)
            yield features, float(before - np.mean((grown.votes(held_out) - truth) ** 2))
