"""The settings of similarity questions. They are part of the model's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SimilaritySettings:
    """Noise is relative to the likeness that appearance explains. A dataset cannot say how people compare classes."""

    along: float = 0.3  # a new class's centre varies by this times the covariance of the anchors' centres,
    across: float = 0.05  # plus this on any axis
    noise: float = 0.6  # likeness to one anchor that appearance does not show
    slip: float = 0.08  # the chance of a wrong answer, however plain the question
    pull: float = 0.7  # a class takes after the anchor that it is most like, by more than the link accounts for
