"""Every setting of the relation model. docs/relations.md has the equations that they appear in."""

from dataclasses import dataclass, field
from typing import NamedTuple


class FeatureDeviations(NamedTuple):
    """The prior standard deviation of a weight, for each block of features."""

    layout: float = 0.25
    fourier: float = 0.8
    edges: float = 1.8
    class_pair: float = 0.6
    name: float = 0.4
    concept: float = 0.5
    surroundings: float = 0.5
    roles: float = 0.8
    appearance: float = 0.75
    shape: float = 0.1


@dataclass(frozen=True)
class RelationSettings:
    deviations: FeatureDeviations = field(default_factory=FeatureDeviations)
    rule_deviations: tuple[float, float] = (0.6, 0.2)  # of the weight of a rule asked for its recall, or its precision

    size_per_object: float = 0.025  # the prior median of a relation's size
    size_deviation: float = 1.5  # in its logarithm
    size_factor: float = 1.3  # the posterior mode fits the examples closely, and misses the pairs that are unlike them

    # The scale of an answer's logistic noise, if it counts annotations and if it is a person's
    recall_noise: tuple[float, float] = (0.04, 0.08)  # in the arcsine of the root of a share
    precision_noise: tuple[float, float] = (0.25, 0.7)  # in the logit of a share
    answer_error: float = 0.01  # the chance that a yes or a no is wrong, however plain the pair

    first_sample: int = 200_000  # pairs, drawn by nearness. Every relation draws its own sample from these
    sample: int = 8000
    size_gain: float = 0.8  # the worth of knowing the size, beside that of knowing which pairs
