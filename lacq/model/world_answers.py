"""Reading a recall answer as a statement about the world, of which the annotations record only a part.

A rule's ceiling c is its rate in the known class, or the region, that has it most: what "always" looks like in this
data. Someone who is asked about a class with the annotated rate r answers with the level that sqrt(r / c) + noise
falls in. Where the levels lie on that scale depends on the words.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Mask
from kgstore.rules.concepts import setting_of
from kgstore.rules.rule import Body, Kind
from lacq.core.maths import one_hot, single
from lacq.model.likelihoods import BOUNDS, interval_chances
from lacq.model.projection_fitting import known_class_weight
from lacq.model.sample import PoolSample, commonest_classes


class LevelScale(NamedTuple):
    """Where "never" ends and "always" begins on sqrt(r / c), and the scale of the logistic noise."""

    never: float
    always: float
    noise: float


# Fitted to model-labelled answers about 40 GQA classes. Boxes also overlap by chance, which raises `never`.
# A class has a part or lacks it, however seldom that is annotated, which lowers `always`.
_SCALES = {
    "near": LevelScale(0.17, 0.9, 0.08),
    "on": LevelScale(0.34, 0.79, 0.11),
    "in": LevelScale(0.36, 0.9, 0.09),
    "part_of": LevelScale(0.54, 1.07, 0.12),
    "has": LevelScale(0.35, 0.49, 0.11),
    "worn_by": LevelScale(0.35, 0.48, 0.07),
}
_SETTING, _OTHER = LevelScale(0.29, 0.79, 0.08), LevelScale(0.18, 0.73, 0.1)
_OVERLAPS, _PLAIN_CEILING = ("on", "in", "part_of", "has"), 0.6
_LOCAL, _VARIED = ("near", "next_to"), 5  # known classes
_CUTS = (-0.2, 0, 0.35, 0.72, 1, 1.2)  # of BOUNDS, between `never` and `always`


def level_scales(sample: PoolSample, bodies: Sequence[Body]) -> Floats:
    """Shaped (3, bodies): a `LevelScale` for each. With few known classes the ceilings are unsure, which adds noise."""

    def scale(body: Body) -> LevelScale:
        if body[0].kind is not Kind.EVERYDAY:
            return _OTHER
        return _SETTING if setting_of(body[-1].names) else _SCALES.get(body[0].name, _OTHER)

    doubt = max(known_class_weight(sample.known_of, sample.settings), 0.01) ** -0.2
    return single([scale(body) for body in bodies]).reshape(-1, 3).T * single([[1], [1], [doubt]])


def says_something(sample: PoolSample, bodies: Sequence[Body], ceilings: Floats) -> Mask:
    """Shaped (bodies,): whether an honest answer bears on the annotations.

    A rare overlap of boxes may be thinly annotated or mere chance, and only many known classes can tell which. Very few
    suggest one kind of scene, such as a chess board, where nearness is not what a person expects.
    """
    is_narrow = len(commonest_classes(sample.known_of)) < _VARIED
    is_local = [body[0].kind is Kind.EVERYDAY and body[0].name in _LOCAL and is_narrow for body in bodies]
    is_overlap = [body[0].kind is Kind.EVERYDAY and body[0].name in _OVERLAPS for body in bodies]
    least = _PLAIN_CEILING * (1 - known_class_weight(sample.known_of, sample.settings))
    return np.asarray(((ceilings > least) | ~np.array(is_overlap, bool)) & ~np.array(is_local, bool))


def known_rates(sample: PoolSample, covers: sparse.csr_array) -> Floats:
    """Shaped (classes, rules): each rule's rate in the commonest known classes, from covers shaped (rules, sample)."""
    members = one_hot(sample.known_of, len(sample.items.known) + 1)[:, commonest_classes(sample.known_of)]
    return single((covers @ members).toarray() / (members.sum(axis=0) + 1)).T


def world_chances(rates: Floats, ceilings: Floats, scales: Floats, bounds: Sequence[float] = BOUNDS) -> Floats:
    """Shaped (intervals, ..., rules): the chance of a reply in each interval, for rates shaped (..., rules)."""
    never, always, noise = scales
    values = (np.sqrt(np.minimum(rates / ceilings, 1)) - never) / (always - never)
    return interval_chances(values, np.interp(bounds, BOUNDS, _CUTS), bounds, 1.8 * noise / (always - never))
