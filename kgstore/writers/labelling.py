"""What a writer is given."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from kgstore.scenes import Scenes

CLASS_LABELS = pa.schema(
    [
        ("object_id", pa.string()),
        ("image_id", pa.string()),
        ("class", pa.string()),
        ("probability", pa.float64()),
        ("source", pa.string()),
    ]
)
RELATION_LABELS = pa.schema(
    [
        ("subject_id", pa.string()),
        ("relation", pa.string()),
        ("object_id", pa.string()),
        ("probability", pa.float64()),
        ("source", pa.string()),
    ]
)
ROWS_PER_BLOCK = 1 << 15


@dataclass(frozen=True)
class Labelling:
    """Labels, and the scenes that they are about. Both are fetched on demand, so that a writer holds only what it needs."""

    classes: tuple[str, ...]
    relations: tuple[str, ...]
    labels: Callable[[str], pa.Table]  # in `CLASS_LABELS` or `RELATION_LABELS`, likeliest first
    scenes: Callable[[], Scenes]
    left_out: Counter[str] = field(default_factory=Counter)  # what the format has no room for, by reason

    def blocks(self, names: tuple[str, ...]) -> Iterator[pa.RecordBatch]:
        for name in names:
            yield from self.labels(name).to_batches(ROWS_PER_BLOCK)
