"""Appearance vectors, keyed by object id."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


@dataclass(frozen=True)
class Features:
    """Row `i` of `vectors`, shaped (objects, dimensions), describes the object `ids[i]`."""

    ids: pa.StringArray
    vectors: NDArray[np.floating]
