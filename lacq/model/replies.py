"""How likely each reply to a rule question is in each region, and what asking is worth."""

from collections.abc import Callable, Sequence

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.maths import TINY, single
from lacq.model.sample import WorkingSample
from lacq.model.sketch import RegionBelief
from lacq.questions.rules import LEVELS

BOUNDS = (*(level.low for level in reversed(LEVELS)), 1.0)
SLIP = 0.01  # the chance of each reply whatever is true
RECALL_NOISE = 0.15  # in the arcsine of the root of a share, where a level is about 0.3 wide
PRECISION_NOISE = 1.8  # in the log of a share
WORLD = 0.25  # the chance that a recall answer is about more than what is annotated
REGIONS = 64  # of each atlas, when choosing a question


def recall_chances(
    rates: Floats, ceilings: Floats | float, bounds: Sequence[float] = BOUNDS, noise: float = RECALL_NOISE
) -> Floats:
    """Shaped (intervals, *rates): the chance of a reply in each interval, for a class with these annotated rates.

    People speak of the world, of which annotations record an unknown part. So "always" may mean no more than
    the pattern's ceiling, the rate of the regions that have it most.
    """
    cuts = np.arcsin(np.sqrt(bounds))
    annotated, real = (
        _between(np.arcsin(np.sqrt(np.minimum(share, 1))), cuts, bounds, noise) for share in (rates, rates / ceilings)
    )
    return (1 - WORLD) * annotated + WORLD * real


def precision_chances(shares: Floats, bounds: Sequence[float] = BOUNDS) -> Floats:
    """Like `recall_chances`. The error is a factor, since it comes from the class's unknown size."""
    return _between(np.log(np.clip(shares, 1e-4, 1.5)), np.log(np.add(bounds, TINY)), bounds, PRECISION_NOISE)


def ceilings_of(rates: Floats) -> Floats:
    """For rates shaped (regions, rules)."""
    return single(np.clip(rates.max(axis=0), 0.05, 1))


def gains_of(sample: WorkingSample, belief: RegionBelief, chances: Callable[[Rows], Floats]) -> Floats:
    """The worth of some questions over all atlases. With more examples regions decide less, above all without looks."""
    worths = [worth(sample, belief, regions, chances(regions)) for regions in likeliest(sample, belief)]
    return single(np.mean(worths, axis=0) / max(len(belief.examples), 1) ** (0.5 if sample.has_looks else 2))


def likeliest(sample: WorkingSample, belief: RegionBelief, count: int = REGIONS) -> list[Rows]:
    """The regions of each atlas that are worth telling apart."""
    return [span.start + np.argsort(-belief.posterior[span], kind="stable")[:count] for span in sample.chart.spans]


def worth(sample: WorkingSample, belief: RegionBelief, regions: Rows, chances: Floats) -> Floats:
    """How far each question is expected to move the class's centre, squared, relative to a region's own length.

    `chances` is shaped (replies, regions, questions), for regions of one atlas.
    """
    weights = belief.posterior[regions] / belief.posterior[regions].sum()
    centres = sample.centres[regions]
    moves = (centres - weights @ centres) * weights[:, None]
    moved = ((moves @ moves.T @ chances) * chances).sum(axis=1)
    return single((moved / (weights @ chances)).sum(axis=0) / (weights @ (centres**2).sum(axis=1) + TINY))


def _between(values: Floats, cuts: Floats, bounds: Sequence[float], noise: float) -> Floats:
    """The chance that a value with logistic noise falls between each two cuts. The ends of the scale are open."""
    steep = np.float32(0.9 / noise)
    below = [
        np.tanh((np.float32(cut) - values) * steep) if 0 < bound < 1 else np.full_like(values, 2 * bound - 1)
        for cut, bound in zip(cuts, bounds, strict=True)
    ]
    return single(np.diff(below, axis=0) * np.float32(0.5 - len(LEVELS) * SLIP / 2) + SLIP)
