"""What is believed about classes, and the cues by which a point matches them. A score is a weighted sum of cues."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import matmul

import numpy as np

from kgstore.graph import Floats
from lacq.maths import single, unit
from lacq.model.chart import Placed
from lacq.model.outlines import MIN_EXAMPLES
from lacq.model.sample import WorkingSample
from lacq.model.space import Points

FLOOR = 0.02  # no item is taken to be rarer in a class than this, relative to the pool
MODESTY = 1.5  # the log-odds above which they grow only by their logarithm
CHANCE_COUNT = 0.5  # added to every count of a pattern, seen or expected
BOTH, LOOK_ALONE, CONTEXT_ALONE = range(VIEWS := 3)  # what is known of an item; each has its own weights

# Where practice starts from. The traits cancel the densities, so a class may be of any size.
USUAL_WEIGHTS = single(
    [
        *(2, 1, 1),  # look, context and kin, against the examples
        *(2, 0.5, 1),  # against the clusters
        *(0, 0, 0),  # against the neighbourhoods
        *(0, 0, 0),  # against the likely members
        *(0.5, 0),  # the patterns, against the examples and the likely members
        *(0, 0),  # the density in each atlas by the examples
        *(0.6, 0.5),  # and by the answers too
        *(-0.6, -0.5, -2.5),  # the traits
    ]
)
PATTERN_CUES = [12, -1]  # the patterns against the examples, and the constant


@dataclass(frozen=True, eq=False)
class RegionBelief:
    """The chance that a class is each region, by its examples and then by the answers too."""

    examples: Points
    prior: Floats
    posterior: Floats

    @classmethod
    def of_examples(cls, sample: WorkingSample, examples: Placed, eligible: Floats | float = 1.0) -> "RegionBelief":
        """Each example has an equal vote, so that a wrong one can mislead only by its share."""
        prior = sample.chart.normalised((examples.shares.sum(axis=0) + 0.01 * sample.sizes) * eligible)
        return cls(examples.points, prior, prior)

    def given(self, sample: WorkingSample, likelihood: Floats) -> "RegionBelief":
        return replace(self, posterior=sample.chart.normalised(self.posterior * likelihood + 1e-20))


@dataclass(frozen=True, eq=False)
class Sketches:
    """Every array has a row per class, and a class's row does not depend on the others."""

    centres: Floats  # (classes, 4, look + context): of the examples, by each atlas, and of the likely members
    facts: Floats  # (classes, 2, patterns): what each says for the class, by the examples and by the likely members
    densities: Floats  # (classes, 2, regions): the prior and the posterior, relative to each region's size
    traits: Floats  # (classes, 3): how concentrated the posterior is in each atlas, and 1

    @classmethod
    def of(cls, sample: WorkingSample, beliefs: Sequence[RegionBelief]) -> "Sketches":
        """Without likely members, which `with_members` adds."""
        spans = sample.chart.spans
        weights = single([(belief.prior, belief.posterior) for belief in beliefs])
        shown = single([np.hstack([b.examples.look, b.examples.context]).sum(axis=0) for b in beliefs])
        charted = [weights[:, 1, span] @ sample.centres[span] for span in spans]
        counts = single([(belief.examples.facts > 0).sum(axis=0) for belief in beliefs])
        totals = single([len(belief.examples) for belief in beliefs])
        facts = _telling(sample, counts, totals)
        if sample.items.arity == 1 and not sample.has_looks:
            for row in np.flatnonzero(totals >= MIN_EXAMPLES).tolist():
                facts[row] = _sharpened(sample, beliefs[row].examples, facts[row], counts[row])
        densities = weights / sample.sizes
        focus = [np.log((weights * densities)[:, 1, span].sum(axis=1)) for span in spans]
        return cls(
            _directions(sample, np.stack([shown, *charted, 0 * shown], axis=1)),
            np.stack([facts, 0 * facts], axis=1),
            densities,
            single(np.column_stack([*focus, np.ones(len(beliefs))])),
        )

    def with_members(self, sample: WorkingSample, chances: Floats) -> "Sketches":
        """One round of self-training from chances shaped (sample, classes). More rounds drift to look-alikes."""
        points, centres, sure = sample.points, self.centres.copy(), chances.T**2
        centres[:, -1] = _directions(sample, np.hstack([sure @ points.look, sure @ points.context]))
        facts = self.facts.copy()
        facts[:, -1] = _telling(sample, ((points.facts > 0).T @ chances).T, chances.sum(axis=0))
        return replace(self, centres=centres, facts=facts)

    @classmethod
    def joined(cls, parts: Sequence["Sketches"]) -> "Sketches":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, classes: slice) -> "Sketches":
        return Sketches(*(array[classes] for array in vars(self).values()))

    def cues(self, placed: Placed) -> Iterator[Callable[[], Floats]]:
        """In the order of USUAL_WEIGHTS. Each is worked out when it is called, shaped (points, classes)."""
        points, size = placed.points, placed.points.look.shape[1]
        for centres in self.centres.transpose(1, 2, 0):
            look, context = np.ascontiguousarray(centres[:size]), np.ascontiguousarray(centres[size:])
            for vectors, centre in ((points.look, look), (points.context, context), (points.kin, look)):
                yield partial(matmul, vectors, centre)
        for facts in self.facts.transpose(1, 2, 0):
            yield partial(matmul, points.facts, facts)
        for densities in self.densities.transpose(1, 0, 2):
            for span in placed.chart.spans:
                yield partial(_log_density, placed, densities, span)
        for trait in self.traits.T:
            yield partial(np.broadcast_to, trait, (len(points), len(trait)))

    def scores(self, placed: Placed, weights: Floats) -> Floats:
        """Log-odds shaped (points, classes), by weights shaped (classes, cues)."""
        total = np.zeros((len(placed.points), len(self.traits)), np.float32)
        for cue, weight in zip(self.cues(placed), weights.T, strict=True):
            if weight.any():
                total += cue() * weight
        return total

    def log_odds(self, placed: Placed, weights: Floats, view: int = BOTH) -> Floats:
        """Like `scores`, by weights shaped (classes, views, cues). A point without a look is judged by its context."""
        unseen = np.flatnonzero(~placed.points.seen)
        if len(unseen) == len(placed.points):
            return tempered(self.scores(placed, weights[:, CONTEXT_ALONE]))
        scores = self.scores(placed, weights[:, view])
        if len(unseen):
            scores[unseen] = self.scores(placed[unseen], weights[:, CONTEXT_ALONE])
        return tempered(scores)


def _log_density(placed: Placed, densities: Floats, span: slice) -> Floats:
    return single(np.log(placed.shares[:, span] @ densities[:, span].T + FLOOR))


def tempered(log_odds: Floats) -> Floats:
    """The pool may hold a closer look-alike than practice met, so certainty grows slowly and answers can undo it."""
    return single(np.minimum(log_odds, 0) + MODESTY * np.log1p(np.maximum(log_odds, 0) / MODESTY))


def _telling(sample: WorkingSample, counts: Floats, totals: Floats, chance: float = CHANCE_COUNT) -> Floats:
    """The log of how much commoner each pattern is in a class than in the sample, shrunk where it is rare."""
    span = sample.chart.spans[0]
    expected = totals[:, None] * (sample.sizes[span] @ sample.fact_rates[span])
    return single(np.log((counts + chance) / (expected + chance)))


def _sharpened(sample: WorkingSample, examples: Points, telling: Floats, counts: Floats) -> Floats:
    """Counting credits common patterns that repeat each other many times over. A linear discriminant does not."""
    (common,) = _telling(sample, counts[None], single([len(examples)]), 4 * CHANCE_COUNT)
    mean, covariance, inverse = sample.fact_moments
    discriminant = inverse @ (examples.facts.mean(axis=0) - mean)
    discriminant /= np.sqrt(discriminant @ covariance @ discriminant + 1e-6)
    return single(telling - common + 0.3 * discriminant)


def _directions(sample: WorkingSample, centres: Floats) -> Floats:
    size = sample.points.look.shape[1]
    return np.concatenate([unit(centres[..., :size]), unit(centres[..., size:])], axis=-1)
