"""How likely each answer is, were the class a given region, and what a rule's answer says beyond that."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, logit, softmax

from kgstore.graph import Floats, Mask
from lacq.core.maths import TINY, single
from lacq.model.sample import PoolSample
from lacq.model.settings import Settings
from lacq.questions.rules import LEVELS

BOUNDS = (*(level.low for level in reversed(LEVELS)), 1.0)

_SLIP = 0.01  # the chance of each level, whatever is true


def recall_chances(
    rates: Floats, ceilings: Floats | float, noise: float, settings: Settings, bounds: Sequence[float] = BOUNDS
) -> Floats:
    """Shaped (intervals, *rates): the chance of a reply in each interval, for a class with these annotated rates.

    People speak of the world, of which annotations record an unknown part. So "always" may mean no more than
    the pattern's ceiling, the rate of the regions that have it most.
    """
    cuts = np.arcsin(np.sqrt(bounds))
    annotated, real = (
        interval_chances(np.arcsin(np.sqrt(np.minimum(share, 1))), cuts, bounds, noise)
        for share in (rates, rates / ceilings)
    )
    return (1 - settings.unannotated) * annotated + settings.unannotated * real


def precision_chances(shares: Floats, settings: Settings, bounds: Sequence[float] = BOUNDS) -> Floats:
    """Like `recall_chances`. The error is a factor, since it comes from the class's unknown size."""
    cuts = np.log(np.add(bounds, TINY))
    return interval_chances(np.log(np.clip(shares, 1e-4, 1.5)), cuts, bounds, settings.precision_noise)


def ceilings_of(rates: Floats) -> Floats:
    """For rates shaped (regions, rules)."""
    return single(np.clip(rates.max(axis=0), 0.05, 1))


def object_log_likelihood(sample: PoolSample, responsibilities: Floats, is_yes: Mask) -> Floats:
    """Of some answers about objects, for each region."""
    outside, inside = sample.settings.region_purity
    chances = outside + (inside - outside) * np.tanh(responsibilities * (2 * sample.usual_share / sample.region_sizes))
    return single(np.log(np.where(is_yes[:, None], chances, 1 - chances)).sum(axis=0))


def recall_shift(rate: float, deviation: float, likelihood: Callable[[Floats], Floats]) -> float:
    """The posterior mean of what a rule adds to its items' log-odds, where it holds for this share of the class.

    `likelihood` gives the answer's chance at some rates. One time in ten the shift is large, as when a
    look-alike is mixed in.
    """
    shifts = single(np.linspace(-4, 4, 41))
    prior = 0.9 / deviation * np.exp(-0.5 * (shifts / deviation) ** 2) + 0.1 / 3 * np.exp(-0.5 * (shifts / 3) ** 2)
    rates = rate * np.exp(shifts) / (1 + rate * np.expm1(shifts))
    return float(np.average(shifts, weights=prior * likelihood(rates)))


def precision_shift(log_odds: Floats, low: float, high: float) -> float:
    """The least shift that brings some items' mean chance to within a level of an answer about their share.

    That is the posterior mode under a flat likelihood. Only "usually" and "always" may move them far.
    """
    shifts = single(np.linspace(-40, 40, 401))
    means = expit(log_odds + shifts[:, None]).mean(axis=1)
    least, most = np.interp(expit(logit([low, min(high, 1)]) + np.array([-1, 1])), means, shifts)
    if low > 0.5:  # then at least that share is to be labelled
        least = max(least, logit(low) - np.quantile(log_odds, 1 - low, method="lower"))
    return float(np.clip(np.clip(0, least, max(least, most)), -2, np.inf if low > 0.4 else 1))


def size_correction(of_examples: Floats, of_pool: Floats, settings: Settings) -> tuple[float, float]:
    """The posterior mean of a slope and a shift for the log-odds, given that the examples are typical members.

    p(example) = p(member | example) / mean p(member | item). Examples that rank low among the pool mean a large
    class. They can hardly show that it is small, since halving every chance leaves that ratio as it is.
    The pool is shaped (items, folds), and example i, like fold i modulo their number, is scored without itself.
    """
    ranks = np.unique(np.geomspace(1, len(of_pool) + 1, 60).astype(int)) - 1
    pool = -np.sort(-of_pool, axis=0)[(ranks[1:] + ranks[:-1] - 1) // 2]
    steps = np.stack(np.meshgrid(np.linspace(0, 3, 7), np.arange(-3, 25) / 6)).reshape(2, -1, 1)
    slopes, shifts = np.exp(0.4 * steps[0]), settings.class_size_deviation * steps[1]
    sizes = np.einsum("gif,i->gf", expit(slopes[..., None] * (pool + shifts[..., None])), np.diff(ranks) / len(of_pool))
    ratios = expit(slopes * (of_examples + shifts)) / (sizes[:, np.arange(len(of_examples)) % pool.shape[1]] + TINY)
    prior = softmax(-0.5 * (steps**2).sum(axis=0).ravel())
    prior[~steps.any(axis=0).ravel()] += 9  # nine classes in ten need no correction
    posterior = softmax(np.log(ratios + 0.15).sum(axis=1) + np.log(prior))
    return float(posterior @ slopes.ravel()), float(posterior @ shifts.ravel())


def interval_chances(values: Floats, cuts: Floats, bounds: Sequence[float], noise: Floats | float) -> Floats:
    """The chance that a value with logistic noise falls between each two cuts. The ends of the scale are open."""
    steep = single(0.9 / noise)
    below = [
        np.tanh((np.float32(cut) - values) * steep) if 0 < bound < 1 else np.full_like(values, 2 * bound - 1)
        for cut, bound in zip(cuts, bounds, strict=True)
    ]
    return single(np.diff(below, axis=0) * np.float32(0.5 - len(LEVELS) * _SLIP / 2) + _SLIP)
