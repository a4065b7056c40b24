"""What is learned from the items alone, before any example or answer: a space, and atlases of the pool in it."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from kgstore.graph import Floats, Rows
from kgstore.rules.rule import Body
from lacq.model.atlas import Atlas
from lacq.model.space import Points, Space

ATLASES = ("clusters", "neighbourhoods")


@dataclass(frozen=True, eq=False)
class Chart:
    """Its regions are those of each atlas in turn."""

    space: Space
    atlases: tuple[Atlas, ...]

    @cached_property
    def spans(self) -> list[slice]:
        """Each atlas's regions."""
        ends = accumulate((len(atlas.log_sizes) for atlas in self.atlases), initial=0)
        return [slice(*span) for span in pairwise(ends)]

    def normalised(self, weights: Floats) -> Floats:
        """Weights over the regions, scaled to add up to 1 within each atlas."""
        return np.concatenate([weights[span] / weights[span].sum() for span in self.spans])

    def arrays(self) -> dict[str, Floats]:
        parts: dict[str, Space | Atlas] = {"space": self.space, **dict(zip(ATLASES, self.atlases, strict=True))}
        return {
            f"{name}.{field.name}": np.ascontiguousarray(value)
            for name, part in parts.items()
            for field in fields(part)
            if isinstance(value := getattr(part, field.name), np.ndarray)
        }

    def is_same(self, other: "Chart") -> bool:
        own, others = self.arrays(), other.arrays()
        return self.space.bodies == other.space.bodies and all(np.array_equal(own[key], others[key]) for key in own)

    @classmethod
    def of_arrays(cls, arrays: dict[str, Floats], bodies: tuple[Body, ...]) -> "Chart":
        space = Space(bodies, **fields_of("space", arrays))
        return cls(space, tuple(Atlas(**fields_of(name, arrays)) for name in ATLASES))


class Placed:
    """Points on a chart. Their shares are most of the cost of scoring them, so they wait until they are needed."""

    def __init__(self, chart: Chart, points: Points, shares: Floats | None = None) -> None:
        self.chart, self.points, self._shares = chart, points, shares

    def __getitem__(self, rows: Rows) -> "Placed":
        return Placed(self.chart, self.points[rows], None if self._shares is None else self._shares[rows])

    @property
    def shares(self) -> Floats:
        """Shaped (points, regions). A row adds up to 1 within each atlas."""
        if self._shares is None:
            shares = np.empty((len(self.points), self.chart.spans[-1].stop), np.float32)
            for atlas, span in zip(self.chart.atlases, self.chart.spans, strict=True):
                atlas.shares(self.points, shares[:, span])
            self._shares = shares
        return self._shares


def fields_of(part: str, arrays: dict[str, Floats]) -> dict[str, Floats]:
    """The arrays named `part.field`, by field."""
    return {name.removeprefix(f"{part}."): array for name, array in arrays.items() if name.startswith(f"{part}.")}
