"""Every setting of the model. docs/method.md has the equations that they appear in."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lacq.similarity.settings import SimilaritySettings


class ScoreWeights(NamedTuple):
    """The weight of each score in an item's prior log-odds. The first eight are cosines to a class's prototypes."""

    example_appearance: float = 0
    example_context: float = 0
    example_siblings: float = 0
    example_smoothed: float = 0
    member_appearance: float = 0
    member_context: float = 0
    member_siblings: float = 0
    member_smoothed: float = 0
    similarity: float = 0  # the cosine to the centre that the known classes and similarity answers suggest
    example_patterns: float = 0  # naive Bayes
    pattern_discriminant: float = 0  # a linear discriminant, which does not credit repeated patterns twice
    member_patterns: float = 0
    cluster_density: float = 0
    neighbourhood_density: float = 0
    constant: float = 0


class PriorDeviations(NamedTuple):
    """How far a class with one example may depart from its prior log-odds: a standard deviation for each weight."""

    examples: float = 1.2  # of appearance and context, when they are fitted to several examples
    appearance: float = 1.8
    context: float = 0.5
    smoothed: float = 2.5
    clusters: float = 4.0
    slope: float = 0.3
    name: float = 0.45
    constant: float = 1.0


class NounSettings(NamedTuple):
    """Of the posterior over everyday nouns, which answers about looks narrow down."""

    members: float = 0.3  # the weight of the likely members in the prior, beside the examples
    unrecognised: float = 0.3  # the prior chance that the encoder takes the class for none of the nouns
    name_sharpness: float = 40  # times a noun's cosine to the name
    as_encoded: float = 0.3  # the chance that a reply follows the encoder's rates and not the table's
    comparison_sharpness: float = 8  # times the likeness of two nouns, which is at most 1
    neither: float = 0.25  # the likeness below which a comparison is answered "neither"
    example_power: float = 0.25  # the score's weight falls with this power of the number of examples
    gain: float = 10.0  # the worth of an answer, as in `Settings.gains`
    scene_gain: float = 0.03  # what is left of that of other rules and comparisons, beside image-text features


class SoftRuleSettings(NamedTuple):
    """The weights of the four rules of `soft_rules.py`, and the two changes that its benchmark makes."""

    looks: float = 0.3
    resembles: float = 0.5
    blends: float = -1.2
    repeats: float = 0.15
    steps: int = 10  # of training; with none, the attentions stay uniform and no predicate is invented
    is_thresholded: bool = False  # an item has its likeliest predicate alone, and is a member or is not


_INITIAL = ScoreWeights(
    example_appearance=0.5, similarity=1.0, example_patterns=0.1, neighbourhood_density=1.15, constant=-6.5
)
_FINAL = ScoreWeights(
    example_smoothed=0.2,
    member_appearance=0.7,
    member_smoothed=5.6,
    similarity=1.0,
    example_patterns=0.1,
    constant=-4.65,
)


@dataclass(frozen=True)
class Settings:
    # The unsupervised model
    sample_size: int = 44_000  # pool items that it is fitted to, and that questions are about
    appearance_dimensions: int = 384
    whitening_ridge: float = 0.2  # times the mean variance
    patterns: int = 1200  # the commonest are used
    context_dimensions: int = 48
    context_weight: float = 0.15  # in the neighbour graph, beside appearance's 1
    sibling_weights: tuple[float, float, float] = (3.0, 5.0, -6.0)  # see `sibling_likeness`
    landmarks: int = 4096
    neighbours: int = 12
    diffusion: float = 0.8
    smoothed_dimensions: int = 64
    clusters: int = 288  # in each of two clusterings, from different starts
    cluster_sharpness: float = 0.85  # at 1, the variation within a class would be enough to split it
    neighbourhoods: int = 384
    neighbourhood_breadth: float = 0.13  # the share of them that an item is spread over

    # The prior. A pair is for the initial log-odds, which choose the likely members, and for the final ones.
    score_weights: tuple[ScoreWeights, ScoreWeights] = (_INITIAL, _FINAL)
    calibration_classes: float = 10  # so many known classes count as much as `score_weights`
    class_size_deviation: float = 2.0  # in log-odds
    name_weights: tuple[float, float] = (2.2, 0.8)
    name_power: float = 0.54
    name_trust: float = -1.0  # the log-odds that a name describes its class, before the examples are seen
    synonym_cosine: float = 0.885  # a word of the vocabulary that is closer than this to the name is no rival

    # The likelihoods
    deviations: PriorDeviations = field(default_factory=PriorDeviations)
    answer_error: float = 0.01  # the chance that a yes or a no is wrong, however plain the item
    region_purity: tuple[float, float] = (0.03, 0.73)  # the chance of a yes far from the class's region, and in it
    recall_noise: float = 0.15  # in the arcsine of the root of a share, where a level is about 0.3 wide
    precision_noise: float = 1.8  # in the log of a share
    unannotated: float = 0.25  # the chance that a recall answer is about more than what is annotated
    about_the_world: float = 0.85  # the chance that a class's recall answers come from common sense, not from counts
    rule_deviation: float = 0.4  # in log-odds: how far a class's rate under a rule is from its region's
    nouns: NounSettings = field(default_factory=NounSettings)
    similarity: SimilaritySettings = field(default_factory=SimilaritySettings)
    soft_rules: SoftRuleSettings = field(default_factory=SoftRuleSettings)

    # Choosing questions: the worth of settling the item itself, of a rule's answer and of a comparison
    gains: tuple[float, float, float] = (2.0, 1.0, 0.3)


PARTS: dict[str, Callable[[Settings], Settings]] = {
    "name": lambda on: replace(on, name_weights=(0, 0), deviations=on.deviations._replace(name=0)),
    "context": lambda on: replace(on, patterns=0),
    "whitening": lambda on: replace(on, whitening_ridge=1e3),
    "smoothing": lambda on: replace(on, diffusion=0, neighbours=1),
    "clusters": lambda on: replace(on, clusters=0),
    "calibration": lambda on: replace(on, calibration_classes=1e6),
    "size": lambda on: replace(on, class_size_deviation=0, deviations=on.deviations._replace(constant=0, slope=0)),
    "regions": lambda on: replace(on, region_purity=(0.5, 0.5)),
    "regression": lambda on: replace(on, deviations=on.deviations._replace(appearance=0, context=0, smoothed=0)),
    "soft-rules": lambda on: replace(on, soft_rules=SoftRuleSettings(0, 0, 0, 0)),
    "soft-evidence": lambda on: replace(on, soft_rules=on.soft_rules._replace(is_thresholded=True)),
    "training": lambda on: replace(on, soft_rules=on.soft_rules._replace(steps=0)),
}
"""How `lacq bench labels --without` switches each part off."""
