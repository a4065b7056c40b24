"""The settings of similarity questions. They are part of the model's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SimilaritySettings:
    """Constants, since a dataset does not say how people compare its classes. `Anchors` has the formulas."""

    along: float = 0.3  # the prior covariance of a centre, as a multiple of that of the anchors' centres
    across: float = 0.05  # the prior variance that is added on every dimension
    noise: float = 0.6  # the standard deviation of the similarity to one anchor that appearance does not explain
    slip: float = 0.08  # the probability of a wrong answer, however easy the question
    pull: float = 0.7  # how far the centre is moved toward the most similar anchor, beyond the linear model
