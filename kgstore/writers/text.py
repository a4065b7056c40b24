"""Building text a column at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column


def joined(*parts: Column | str) -> Column:
    """Null wherever a part is."""
    return pc.binary_join_element_wise(*parts, "")


def as_text(column: Column) -> Column:
    """A number becomes the shortest text that reads back as it."""
    return column.cast(pa.string())


def as_bytes(texts: Column) -> bytes:
    """All the texts, end to end."""
    texts = pa.chunked_array(texts).combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    whole = pa.ListArray.from_arrays(np.array([0, len(texts)], np.int32), texts)
    return bytes(pc.binary_join(whole, "")[0].as_buffer())
