"""What all targets share. Each part is worked out when a question or a fit first needs it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from kgstore.graph import Floats
from kgstore.rules.rule import Body
from lacq.maths import single
from lacq.model.anchors import RegionAnchors
from lacq.model.practice import Practice
from lacq.model.replies import ceilings_of
from lacq.model.sample import WorkingSample

COMMON_PATTERNS = 500


@dataclass(frozen=True, eq=False)
class Menu:
    """Rule bodies, and how they lie on the chart."""

    bodies: tuple[Body, ...]
    covers: sparse.csr_array  # (bodies, the sample's items)
    rates: Floats  # (regions, bodies)
    coverages: Floats  # (bodies,): estimated over all items, in the pool or not

    @cached_property
    def ceilings(self) -> Floats:
        return ceilings_of(self.rates)

    @cached_property
    def place_of(self) -> dict[Body, int]:
        return {body: place for place, body in enumerate(self.bodies)}


@dataclass(frozen=True, eq=False)
class Groundwork:
    sample: WorkingSample

    @cached_property
    def practice(self) -> Practice:
        return Practice(self.sample)

    @cached_property
    def anchors(self) -> RegionAnchors:
        return RegionAnchors.of(self.sample)

    @cached_property
    def common_menu(self) -> Menu:
        """The commonest patterns, which every target may ask about."""
        sample = self.sample
        patterns, bodies = sample.items.patterns, sample.chart.space.bodies[:COMMON_PATTERNS]
        counts = np.bincount(patterns.matrix[sample.excerpt.rows].indices, minlength=len(patterns.bodies))
        coverages = counts[[patterns.column_of[body] for body in bodies]] * sample.excerpt.scale
        covers = sparse.csr_array(sample.points.facts[:, : len(bodies)].T > 0, dtype=np.float32)
        return Menu(bodies, covers, np.ascontiguousarray(sample.fact_rates[:, : len(bodies)]), single(coverages))
