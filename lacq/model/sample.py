"""A working sample of bounded size, charted, with what each region holds. All targets share it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from scipy import sparse

from kgstore.files import atomic_write
from kgstore.graph import Floats, Mask, Rows
from lacq.maths import TINY, moments, single
from lacq.model.atlas import fit_clusters, fit_neighbourhoods
from lacq.model.chart import Chart, Placed
from lacq.model.space import Points, Space, fit_space
from lacq.simulating.draws import generator
from lacq.tables.array_cache import kept_array
from lacq.tables.excerpt import Excerpt
from lacq.tables.items import Items

POOL_SAMPLE, KNOWN_SAMPLE, THINNED = 44_000, 30_000, 3000
PRACTICE_CLASSES, MIN_PRACTICE_MEMBERS = 50, 8
PRACTICE_SHARE, MIN_PRACTICE = 0.15, 800  # of the pool's size, for all practice classes together
CACHE_FORMAT = 6


@dataclass(frozen=True, eq=False)
class WorkingSample:
    """Some of the pool, mixed with some members of known classes, which are charted as if they had no name."""

    items: Items
    seed: int
    chart: Chart
    rows: Rows  # sorted
    points: Points
    cache: Path | None

    @cached_property
    def in_pool(self) -> Mask:
        return self.items.pool[self.rows]

    @cached_property
    def has_looks(self) -> bool:
        """Whether features bear on enough items to shape the chart."""
        return bool(self.points.seen.mean() > 0.1)

    @cached_property
    def scale(self) -> float:
        """How many pool items one in the sample stands for."""
        return int(self.items.pool.sum()) / max(int(self.in_pool.sum()), 1)

    @cached_property
    def excerpt(self) -> Excerpt:
        """The sample's images."""
        return Excerpt(self.items, self.items.image_of[self.rows])

    @cached_property
    def placed(self) -> Placed:
        """With its shares at once, since those of a part would be rounded differently."""
        return Placed(self.chart, self.points, Placed(self.chart, self.points).shares)

    @cached_property
    def thinned_pool(self) -> Placed:
        pool = np.flatnonzero(self.in_pool)
        return self.placed[pool[:: 1 + len(pool) // THINNED]]

    @property
    def shares(self) -> Floats:
        return self.placed.shares

    @cached_property
    def sizes(self) -> Floats:
        """Each region's share of the sample."""
        return single(self.shares.mean(axis=0) + TINY)

    @cached_property
    def pool_parts(self) -> Floats:
        """How much of each region is in the pool."""
        return single(single(self.in_pool) @ self.shares / len(self.rows) / self.sizes + TINY)

    @cached_property
    def centres(self) -> Floats:
        """Each region's mean look and mean context, side by side."""
        sums = self.shares.T @ np.hstack([self.points.look, self.points.context])
        return single(sums / (self.sizes[:, None] * len(self.rows)))

    @cached_property
    def fact_rates(self) -> Floats:
        """Shaped (regions, the space's patterns)."""
        return self.kept("rates", lambda: self.rates((self.points.facts > 0).T))

    @cached_property
    def fact_moments(self) -> tuple[Floats, Floats, Floats]:
        """The patterns' mean and covariance, and the inverse of that with a ridge."""
        mean, covariance = moments(self.points.facts)
        return single(mean), single(covariance), single(np.linalg.inv(covariance + 0.01 * np.eye(len(mean))))

    def kept(self, name: str, compute: Callable[[], Floats]) -> Floats:
        """For what depends on the sample alone."""
        return kept_array(self.cache, f"{name}-{CACHE_FORMAT}-{self.seed}", compute)

    def rates(self, covered: sparse.csr_array | sparse.csc_array) -> Floats:
        """Shaped (regions, sets): how much of each region is in each of some sets, shaped (sets, sample)."""
        return single((covered.astype(np.float32) @ self.shares).T / (self.sizes[:, None] * len(self.rows)))

    def positions(self, rows: Rows) -> Rows:
        """Where some items stand in the sample, leaving out those that are not in it."""
        return self._position[rows][self._position[rows] >= 0]

    def locate(self, rows: Rows) -> Placed:
        """Any items, in the sample or not."""
        at = self.positions(rows)
        return (
            self.placed[at] if len(at) == len(rows) else Placed(self.chart, self.chart.space.points(self.items, rows))
        )

    @cached_property
    def _position(self) -> Rows:
        position = np.full(len(self.items), -1, dtype=np.int32)
        position[self.rows] = np.arange(len(self.rows))
        return position


def sample_of(items: Items, seed: int, cache: Path | None = None) -> WorkingSample:
    random = generator(seed, "survey")
    order = np.argsort(random.random(items.image_of.max() + 1)[items.image_of], kind="stable")  # keeps images whole
    pool, known = order[items.pool[order]][:POOL_SAMPLE], order[~items.pool[order]][:KNOWN_SAMPLE]
    rows = np.union1d(pool, _practice_rows(items.known_of, known, len(pool))) if len(pool) else np.sort(known)
    path = cache and cache / f"chart-{CACHE_FORMAT}-{seed}.safetensors"
    if path and (chart := _read(path, items)):
        return WorkingSample(items, seed, chart, rows, chart.space.points(items, rows), cache)
    space = fit_space(items, np.union1d(pool, known), random)
    points = space.points(items, rows)
    chart = _chart(space, points, items, rows, random)
    if path:
        _write(path, chart, items)
    return WorkingSample(items, seed, chart, rows, points, cache)


def practice_classes(known_of: Rows) -> Rows:
    """The commonest known classes among some items."""
    sizes = np.bincount(known_of[known_of >= 0], minlength=1)
    commonest = np.argsort(-sizes, kind="stable")[:PRACTICE_CLASSES]
    return commonest[sizes[commonest] >= MIN_PRACTICE_MEMBERS]


def _practice_rows(known_of: Rows, known: Rows, pool_size: int) -> Rows:
    """Known classes are thinned to the rarity of a new one, some more than others."""
    members = [known[known_of[known] == index] for index in practice_classes(known_of[known])]
    weights = np.sqrt([len(rows) for rows in members])
    wanted = max(PRACTICE_SHARE * pool_size, MIN_PRACTICE) * weights / max(weights.sum(), 1)
    kept = [rows[: max(3 * MIN_PRACTICE_MEMBERS, int(count))] for rows, count in zip(members, wanted, strict=True)]
    return np.concatenate([known[:0], *kept])


def _chart(space: Space, points: Points, items: Items, rows: Rows, random: np.random.Generator) -> Chart:
    neighbourhoods = fit_neighbourhoods(points, items.image_of[rows], random)
    if points.seen.any():  # clusters explain looks; without any, a second draw of neighbourhoods stands in
        return Chart(space, (fit_clusters(points, items.known_of[rows], random), neighbourhoods))
    return Chart(space, (fit_neighbourhoods(points, items.image_of[rows], random), neighbourhoods))


def _read(path: Path, items: Items) -> Chart | None:
    try:
        arrays = load_file(path)
    except (OSError, SafetensorError):
        return None
    return Chart.of_arrays(arrays, tuple(items.patterns.bodies[column] for column in arrays["columns"]))


def _write(path: Path, chart: Chart, items: Items) -> None:
    columns = np.array([items.patterns.column_of[body] for body in chart.space.bodies], dtype=np.int32)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as stream:
        stream.write(save({**chart.arrays(), "columns": columns}))
