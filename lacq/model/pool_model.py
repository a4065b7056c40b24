"""The unsupervised model: all that is learned from the items alone, before any example or answer."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Mask, Rows
from kgstore.rules.rule import Body
from lacq.core.items import Items
from lacq.core.maths import single, unit
from lacq.model.mixture import cluster_inputs, fill_responsibilities, fit_clusters, fit_neighbourhoods
from lacq.model.neighbours import NeighbourGraph
from lacq.model.projection import Projected, Projection
from lacq.model.settings import Settings

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

APPEARANCE, CONTEXT, SIBLINGS, SMOOTHED = range(4)


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A row per item."""

    vectors: Floats  # (items, dimensions): `PoolModel.blocks` side by side
    patterns: sparse.csr_array  # (items, the projection's bodies)
    responsibilities: Floats  # (items, regions): they add up to 1 within each of `PoolModel.mixtures`
    has_appearance: Mask

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: Rows | slice) -> "Embeddings":
        return Embeddings(*(table[rows] for table in vars(self).values()))


@dataclass(frozen=True, eq=False)
class PoolModel:
    """It depends on the data and the seed alone, so all classes share it."""

    projection: Projection
    graph_weights: Floats  # in the neighbour graph: of each axis of appearance, and last of context
    graph: NeighbourGraph
    clusters: Floats  # (clusterings, cluster inputs, clusters)
    neighbourhoods: Floats  # (1, smoothed dimensions, neighbourhoods)

    @classmethod
    def fit(
        cls, projection: Projection, items: Items, rows: Rows, settings: Settings, random: np.random.Generator
    ) -> "PoolModel":
        projected = projection.of_items(items, rows)
        weights = single([*projected.appearance.std(axis=0) ** 0.3, settings.context_weight])
        # Every pool item is compared with every landmark, so a large pool gets fewer.
        count = int(np.clip(2**27 // (items.pool.sum() + 1), settings.landmarks // 4, settings.landmarks))
        landmarks = _joint(projected[random.permutation(len(rows))[:count]], weights)
        graph = NeighbourGraph.fit(landmarks, settings, random)
        neighbourhoods = fit_neighbourhoods(graph.smooth(graph.landmarks), settings, random)[None]
        known_of = items.known_of[rows]
        clusters = single([fit_clusters(projected, known_of, settings, random) for _ in range(2)])
        return cls(projection, weights, graph, clusters, neighbourhoods)

    @cached_property
    def blocks(self) -> list[slice]:
        """The columns of APPEARANCE, CONTEXT, SIBLINGS and SMOOTHED in `Embeddings.vectors`."""
        appearance, context = self.projection.appearance, self.projection.context
        return _spans(*(table.shape[1] for table in (appearance, context, appearance, self.graph.smoothed)))

    @cached_property
    def mixtures(self) -> list[slice]:
        """The regions that are clusters, and those that are neighbourhoods."""
        return _spans(*(len(table) * table.shape[2] for table in (self.clusters, self.neighbourhoods)))

    def embed(self, projected: Projected, order: Literal["C", "F"] = "C") -> Embeddings:
        """`order` is that of the responsibilities in memory."""
        smoothed = self.graph.smooth(_joint(projected, self.graph_weights))
        responsibilities = np.empty((len(smoothed), self.mixtures[-1].stop), np.float32, order)
        fill_responsibilities(cluster_inputs(projected), self.clusters, responsibilities[:, self.mixtures[0]])
        fill_responsibilities(smoothed, self.neighbourhoods, responsibilities[:, self.mixtures[1]])
        vectors = np.hstack([projected.appearance, projected.context, projected.siblings, smoothed])
        return Embeddings(vectors, projected.patterns, responsibilities, np.asarray(projected.appearance.any(axis=1)))

    def embed_items(self, items: Items, rows: Rows) -> Embeddings:
        return self.embed(self.projection.of_items(items, rows))

    def normalised(self, weights: Floats) -> Floats:
        """Weights over the regions, scaled to add up to 1 within each mixture."""
        parts = (weights[..., span] for span in self.mixtures)
        return np.concatenate([part / part.sum(axis=-1, keepdims=True) for part in parts], axis=-1)

    def arrays(self) -> dict[str, Floats]:
        return arrays_of("projection", self.projection) | arrays_of("graph", self.graph) | arrays_of("pool", self)

    @classmethod
    def of_arrays(cls, arrays: dict[str, Floats], bodies: tuple[Body, ...]) -> "PoolModel":
        projection = Projection(bodies, **fields_of("projection", arrays))
        return cls(projection, graph=NeighbourGraph(**fields_of("graph", arrays)), **fields_of("pool", arrays))

    def is_same(self, other: "PoolModel") -> bool:
        own, others = self.arrays(), other.arrays()
        is_equal = all(np.array_equal(own[name], others[name]) for name in own)
        return is_equal and self.projection.bodies == other.projection.bodies


def arrays_of(part: str, value: "DataclassInstance") -> dict[str, Floats]:
    """A dataclass's arrays, each named `part.field`."""
    found = {field.name: getattr(value, field.name) for field in fields(value)}
    return {f"{part}.{name}": np.ascontiguousarray(a) for name, a in found.items() if isinstance(a, np.ndarray)}


def fields_of(part: str, arrays: dict[str, Floats]) -> dict[str, Any]:
    """The arrays named `part.field`, by field."""
    return {name.removeprefix(f"{part}."): array for name, array in arrays.items() if name.startswith(f"{part}.")}


def _joint(projected: Projected, weights: Floats) -> Floats:
    return np.hstack([unit(projected.appearance * weights[:-1]), weights[-1] * projected.context])


def _spans(*sizes: int) -> list[slice]:
    return [slice(*span) for span in pairwise(accumulate(sizes, initial=0))]
