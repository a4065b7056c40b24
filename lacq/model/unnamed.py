"""Where only some objects have a name, the pool holds members of the known classes too. This estimates which."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.maths import single
from lacq.model.chart import Placed
from lacq.model.sample import WorkingSample
from lacq.model.sketch import USUAL_WEIGHTS, RegionBelief, Sketches

DISTINCT = 0.2  # the share of known classes that is taken to have no look-alike without a name
NAMED_SAMPLE = 8000
_BANDS = 4  # of a class's scores, each with equally many of its members


@dataclass(frozen=True, eq=False)
class Unnamed:
    ratio: float  # how many members the pool holds for each one that is named
    chances: Floats  # (sample, classes): that an item of the pool is one

    @classmethod
    def of(cls, sample: WorkingSample, classes: Rows) -> "Unnamed":
        """Names are taken to be missing at one rate, whatever the class. Without looks, none is made out."""
        items, chances = sample.items, np.zeros((len(sample.rows), len(classes)), np.float32)
        named, pool = np.flatnonzero((items.known_of >= 0) & ~items.pool), np.flatnonzero(sample.in_pool)
        if not (items.may_hide_known and sample.has_looks and len(classes) and len(named) and len(pool)):
            return cls(0.0, chances)
        banded, stride = _banding(sample, classes), 1 + len(named) // NAMED_SAMPLE
        bands = banded(sample.placed)[pool]
        in_pool, in_named = _tally(bands) * sample.scale, _tally(banded(sample.locate(named[::stride]))) * stride
        # Unnamed look-alikes raise this rate among what scores like a class's better half, so the lowest are truest.
        rates = in_pool[:, _BANDS // 2 :].sum(axis=1) / np.maximum(in_named[:, _BANDS // 2 :].sum(axis=1), 1)
        ratio = float(np.quantile(rates, DISTINCT))
        in_each_band = ratio * np.bincount(items.known_of[named], minlength=len(items.known))[classes] / _BANDS
        chances[pool] = np.minimum(in_each_band[:, None] / np.maximum(in_pool, 1), 1)[np.arange(len(classes)), bands]
        return cls(ratio, single(chances))


def _banding(sample: WorkingSample, classes: Rows) -> Callable[[Placed], Rows]:
    """Gives each point's band in each class, which is sketched from half of its members and banded by the others."""
    known_of = sample.items.known_of[sample.rows]
    halves = [np.array_split(np.flatnonzero(known_of == index), 2) for index in classes]  # rows are sorted by image
    sketches = Sketches.of(sample, [RegionBelief.of_examples(sample, sample.placed[shown]) for shown, _ in halves])
    held_out = (sketches.scores(sample.placed[held], USUAL_WEIGHTS[None])[:, at] for at, (_, held) in enumerate(halves))
    cuts = np.array([np.quantile(scores, np.arange(1, _BANDS) / _BANDS) for scores in held_out])
    return lambda placed: (sketches.scores(placed, USUAL_WEIGHTS[None])[..., None] > cuts).sum(axis=2)


def _tally(bands: Rows) -> Rows:
    """Shaped (classes, bands)."""
    return np.array([np.bincount(own, minlength=_BANDS) for own in bands.T])
