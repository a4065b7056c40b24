"""Scene graphs as three Arrow tables: what readers produce, and what stores load and return."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

BOX_COLUMNS = ("x", "y", "w", "h")
NOMINAL_SIZE = 1000.0  # pixels, for an image whose boxes are fractions and whose photograph is not at hand

IMAGES = pa.schema([("id", pa.string()), ("width", pa.float64()), ("height", pa.float64()), ("file", pa.string())])
OBJECTS = pa.schema(
    [
        ("id", pa.string()),
        ("image_id", pa.string()),
        ("name", pa.string()),
        *((column, pa.float64()) for column in BOX_COLUMNS),
        ("attributes", pa.list_(pa.string())),
    ]
)
EDGES = pa.schema([("subject_id", pa.string()), ("relation", pa.string()), ("object_id", pa.string())])


@dataclass(frozen=True)
class Counts:
    """How much a dataset holds. `relations` counts annotated edges."""

    images: int
    objects: int
    relations: int


@dataclass(frozen=True)
class Scenes:
    """Images, their objects, and the edges between objects of one image.

    Null stands for an unknown image size or file, an unnamed object or a missing box.
    A box is its top-left corner and its size, in pixels.
    """

    images: pa.Table
    objects: pa.Table
    edges: pa.Table

    @classmethod
    def empty(cls) -> "Scenes":
        return cls(IMAGES.empty_table(), OBJECTS.empty_table(), EDGES.empty_table())

    @property
    def counts(self) -> Counts:
        return Counts(len(self.images), len(self.objects), len(self.edges))


def has_nominal_size(images: pa.Table) -> NDArray[np.bool_]:
    is_square = (images["width"].to_numpy() == NOMINAL_SIZE) & (images["height"].to_numpy() == NOMINAL_SIZE)
    return np.asarray(is_square & images["file"].is_null().to_numpy())
