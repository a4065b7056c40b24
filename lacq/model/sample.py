"""An embedded sample of bounded size, with what each region holds. All classes share it."""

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
from lacq.core.array_cache import kept_array
from lacq.core.draws import generator
from lacq.core.image_subset import ImageSubset
from lacq.core.items import Items
from lacq.core.maths import TINY, moments, single
from lacq.model.pool_model import CONTEXT, Embeddings, PoolModel
from lacq.model.projection_fitting import fit_projection
from lacq.model.settings import Settings


@dataclass(frozen=True, eq=False)
class PoolSample:
    """Whole images of the pool, mixed with some members of known classes, which are modelled as if they had no name."""

    items: Items
    settings: Settings
    seed: int
    model: PoolModel
    rows: Rows  # sorted
    embeddings: Embeddings
    cache: Path | None

    @cached_property
    def in_pool(self) -> Mask:
        return self.items.pool[self.rows]

    @cached_property
    def known_of(self) -> Rows:
        return self.items.known_of[self.rows]

    @cached_property
    def has_appearance(self) -> bool:
        """Whether enough items have features to shape the model."""
        return bool(self.embeddings.has_appearance.mean() > 0.1)

    @cached_property
    def scale(self) -> float:
        """How many pool items one in the sample stands for."""
        return int(self.items.pool.sum()) / max(int(self.in_pool.sum()), 1)

    @cached_property
    def subset(self) -> ImageSubset:
        """The sample's images."""
        return ImageSubset(self.items, self.items.image_of[self.rows])

    @cached_property
    def region_sizes(self) -> Floats:
        """Each region's share of the sample."""
        return single(self.embeddings.responsibilities.mean(axis=0) + TINY)

    @cached_property
    def usual_share(self) -> float:
        """A first guess at a class's share of the sample: that of a typical region of the finest mixture."""
        clusters, neighbourhoods = (self.region_sizes[regions] for regions in self.model.mixtures)
        return float(np.median(len(self.model.clusters) * clusters if len(clusters) else neighbourhoods))

    @cached_property
    def region_centres(self) -> Floats:
        """Shaped (regions, dimensions): the mean appearance and context in each."""
        size = self.model.blocks[CONTEXT].stop
        return self.kept("centres", lambda: self.region_means(self.embeddings.vectors[:, :size].T))

    @cached_property
    def region_pool_shares(self) -> Floats:
        return single(self.region_means(single(self.in_pool)[None])[:, 0] + TINY)

    @cached_property
    def has_pattern(self) -> sparse.csr_array:
        """Shaped (the projection's bodies, sample)."""
        return sparse.csr_array(self.embeddings.patterns.T > 0, dtype=np.float32)

    @cached_property
    def region_pattern_rates(self) -> Floats:
        return self.kept("rates", lambda: self.region_means(self.has_pattern))

    @cached_property
    def pattern_means(self) -> Floats:
        return single(self.embeddings.patterns.astype(float).mean(axis=0))

    @cached_property
    def pattern_precision(self) -> Floats:
        """The inverse of the patterns' covariance, with a ridge."""

        def inverse() -> Floats:
            covariance = moments(self.embeddings.patterns)[1]
            return single(np.linalg.inv(covariance + 0.003 * np.eye(len(covariance))))

        return self.kept("precision", inverse)

    def region_means(self, values: Floats | sparse.csr_array) -> Floats:
        """Shaped (regions, quantities), from values shaped (quantities, sample)."""
        table = self.embeddings.responsibilities
        if sparse.issparse(values) and values.nnz < len(table):  # a sparse product would copy the whole table
            at = np.unique(values.indices)
            values, table = values[:, at], table[at]
        sums = values @ table
        return single(sums.T / (self.region_sizes[:, None] * len(self.rows)))

    def kept(self, name: str, compute: Callable[[], Floats]) -> Floats:
        """For what depends on the sample alone."""
        if name not in self._arrays:
            self._arrays[name] = kept_array(self.cache, name, compute)
        return self._arrays[name]

    def positions(self, rows: Rows) -> Rows:
        """Where some items stand in the sample, leaving out those that are not in it."""
        return self._position[rows][self._position[rows] >= 0]

    def embed(self, rows: Rows) -> Embeddings:
        """Any items, in the sample or not."""
        at = self.positions(rows)
        return self.embeddings[at] if len(at) == len(rows) else self.model.embed_items(self.items, rows)

    @cached_property
    def _arrays(self) -> dict[str, Floats]:
        return {}

    @cached_property
    def _position(self) -> Rows:
        position = np.full(len(self.items), -1, dtype=np.int32)
        position[self.rows] = np.arange(len(self.rows))
        return position


def sample_of(items: Items, settings: Settings, seed: int, cache: Path | None = None) -> PoolSample:
    """`cache` is a folder that belongs to these items, settings and seed."""
    random, size = generator(seed, "survey"), settings.sample_size
    order = np.argsort(random.random(items.image_of.max() + 1)[items.image_of], kind="stable")  # keeps images whole
    pool, known = order[items.pool[order]][:size], order[~items.pool[order]][: 2 * size // 3]
    rows = np.union1d(pool, _thinned(items.known_of, known, len(pool))) if len(pool) else np.sort(known)
    path = cache and cache / "pool-model.safetensors"
    model = _read(path, items) if path else None
    if model is None:
        projection = fit_projection(items, np.union1d(pool, known), settings, random)
        model = PoolModel.fit(projection, items, rows, settings, random)
        if path:
            _write(path, model, items)
    return PoolSample(
        items, settings, seed, model, rows, model.embed(model.projection.of_items(items, rows), "F"), cache
    )


def commonest_classes(known_of: Rows) -> Rows:
    """Up to 50 known classes with enough members among some items to be learned as if they were new."""
    sizes = np.bincount(known_of[known_of >= 0], minlength=1)
    commonest = np.argsort(-sizes, kind="stable")[:50]
    return commonest[sizes[commonest] >= 8]


def _thinned(known_of: Rows, known: Rows, pool_size: int) -> Rows:
    """Known classes are thinned to the rarity of a new one, some more than others."""
    members = [known[known_of[known] == index] for index in commonest_classes(known_of[known])]
    weights = np.sqrt([len(rows) for rows in members])
    wanted = max(0.15 * pool_size, 800) * weights / max(weights.sum(), 1) * min(1, len(members) / 10)
    kept = [rows[: max(24, int(count))] for rows, count in zip(members, wanted, strict=True)]
    return np.concatenate([known[:0], *kept])


def _read(path: Path, items: Items) -> PoolModel | None:
    try:
        arrays = load_file(path)
    except (OSError, SafetensorError):
        return None
    return PoolModel.of_arrays(arrays, tuple(items.patterns.bodies[column] for column in arrays["columns"]))


def _write(path: Path, model: PoolModel, items: Items) -> None:
    columns = np.array([items.patterns.column_of[body] for body in model.projection.bodies], dtype=np.int32)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as stream:
        stream.write(save({**model.arrays(), "columns": columns}))
