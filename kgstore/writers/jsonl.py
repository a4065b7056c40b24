"""JSON Lines: an object per label, with the keys of the CSV columns."""

from collections.abc import Iterator

from kgstore.writers.labelling import Labelling
from kgstore.writers.text import as_bytes, joined, json_rows


def write(labelling: Labelling) -> Iterator[bytes]:
    for block in labelling.rows(labelling.classes + labelling.relations):
        yield as_bytes(joined(json_rows(block), "\n"))
