"""NumPy archives: features for objects by id, or features with labels as a dataset of their own."""

import hashlib
import math
import zipfile
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgstore.comparing import codes, is_first
from kgstore.features import Features
from kgstore.graph import Floats
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.columns import as_id, joined, table
from kgstore.readers.source import File, Source, open_zip
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes
from kgstore.vectors import BLOCK_BYTES, assembled, blocks_of

FORMAT = "features"

Array = NDArray[np.generic]


def recognise(source: Source) -> list[File]:
    return source.ending(".npz")


def read(files: list[File], context: ReadContext) -> RawDataset:
    if len(files) > 1:
        raise files[0].error(f"{files[1].place} lies beside it; ingest one .npz at a time")
    file = files[0]
    arrays = load_arrays(file)
    vectors = checked_vectors(file, arrays["features"])
    if "labels" not in arrays and "names" not in arrays:
        return RawDataset(Scenes.empty(), Features(row_ids(file, arrays, vectors), vectors))
    ids = row_ids(file, arrays, vectors) if "ids" in arrays else None
    return RawDataset(*objects_without_scenes(vectors, _names(file, arrays, len(vectors)), ids=ids))


def read_npz(file: File) -> Features:
    arrays = load_arrays(file)
    vectors = checked_vectors(file, arrays["features"])
    return Features(row_ids(file, arrays, vectors), vectors)


def load_arrays(file: File) -> dict[str, Array]:
    """The arrays that lacq has a use for, `features` among them."""
    arrays = {}
    with open_zip(file) as archive:
        members = {member.filename.removesuffix(".npy").lower(): member for member in archive.infolist()}
        if "features" not in members:
            raise file.error(f"there is no array named 'features', only {', '.join(members) or 'an empty archive'}")
        for name in members.keys() & {"features", "ids", "labels", "names"}:
            try:
                arrays[name] = _read_array(archive, members[name])
            except (ValueError, MemoryError) as error:
                if "pickle" in str(error):
                    raise file.error(f"{name!r} is a pickled array; save it as numbers or with dtype=str") from error
                raise file.error(f"{name!r} cannot be read: {error}") from error
    return arrays


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    """Read one .npy member. Its size is checked first, since NumPy would allocate whatever the header claims."""
    npy = np.lib.format
    with archive.open(member) as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, is_by_column, kind = read_header(stream)
        if not kind.hasobject and math.prod(shape) * max(kind.itemsize, 1) > member.file_size:
            raise ValueError(f"it is cut off before the end of its shape {shape}")
        if kind.kind not in "fiub" or len(shape) != 2 or min(shape) < 1:
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)
        size = math.prod(shape) * kind.itemsize
        parts = (stream.read(min(BLOCK_BYTES, size - start)) for start in range(0, size, BLOCK_BYTES))
        return assembled(parts, kind).reshape(shape, order="F" if is_by_column else "C")


def checked_vectors(file: File, values: Array) -> Floats:
    """A finite matrix of float16 or float32."""
    if values.ndim != 2 or 0 in values.shape or values.dtype.kind not in "fiub":
        raise file.error(f"features must be numbers shaped (objects, dimensions), not {values.dtype} {values.shape}")
    vectors: Any = values
    kind = np.float16 if values.dtype == np.float16 else np.float32
    if values.dtype != kind or not values.flags.c_contiguous:
        with np.errstate(over="ignore"):
            parts = (np.ascontiguousarray(part, kind) for _, part in blocks_of(values))
            vectors = assembled(parts, kind).reshape(values.shape)
    for rows, block in blocks_of(vectors):
        is_finite = np.isfinite(block)
        if not is_finite.all():
            raise file.error(f"features[{rows.start + int(is_finite.all(axis=1).argmin())}] holds NaN or infinity")
    return cast(Floats, vectors)


def row_ids(file: File, arrays: dict[str, Array], vectors: Floats) -> pa.StringArray:
    if "ids" not in arrays:
        raise file.error("there is no array named 'ids' to say which object each row of 'features' describes")
    ids = _texts(file, "ids", per_row(file, "ids", arrays["ids"], len(vectors)))
    first = is_first(*codes(ids))
    if not first.all():
        raise file.error(f"the id {ids[int(first.argmin())].as_py()!r} has more than one row of features")
    return ids


def per_row(file: File, name: str, values: Array, rows: int) -> Array:
    if values.shape not in ((rows,), (rows, 1), (1, rows)):
        raise file.error(f"{name!r} is shaped {values.shape}, but there are {rows:,} rows of features")
    return values.ravel()


def class_names(file: File, labels: Array, classes: Sequence[str] | pa.Array, *, first: int) -> pa.Array:
    """The names of labels that number `classes` from `first`."""
    is_class = np.isin(labels, np.arange(first, first + len(classes)))
    if not is_class.all():
        row = int(is_class.argmin())
        last = first + len(classes) - 1
        raise file.error(f"label {labels[row]} in row {row + 1:,} is not a class from {first} to {last}")
    return pa.array(classes, pa.string()).take(labels.astype(np.intp) - first)


def objects_without_scenes(
    vectors: Floats, names: pa.Array, *, ids: pa.Array | None = None, files: Sequence[str] | None = None
) -> tuple[Scenes, Features]:
    """Objects without scenes, each in an image of its own.

    Ids that are made up start with a digest of the features, so that two sets do not collide.
    """
    if ids is None:
        digest = hashlib.sha256(vectors[:: math.ceil(len(vectors) / 1000)].tobytes()).hexdigest()[:6]
        numbers = pa.array(np.arange(len(vectors))).cast(pa.string())
        ids = joined(digest, pc.ascii_lpad(numbers, len(str(len(vectors))), "0"), separator="-")
    objects = table(OBJECTS, id=ids, image_id=ids, name=names)
    return Scenes(table(IMAGES, id=ids, file=files), objects, EDGES.empty_table()), Features(ids, vectors)


def _names(file: File, arrays: dict[str, Array], rows: int) -> pa.Array:
    """Each row's name, from `names` or `labels`, or from numeric `labels` that index a shorter `names`."""
    if "labels" in arrays and "names" in arrays and arrays["names"].size != rows:
        labels = per_row(file, "labels", arrays["labels"], rows)
        if labels.dtype.kind in "iuf":
            classes = _texts(file, "names", arrays["names"].ravel())
            from_one = len(classes) in labels and 0 not in labels
            return class_names(file, labels, classes, first=int(from_one))
        return _texts(file, "labels", labels)
    key = "names" if "names" in arrays else "labels"
    names = _texts(file, key, per_row(file, key, arrays[key], rows))
    is_numeric = arrays[key].dtype.kind in "if"
    return pc.if_else(pc.is_in(names, pa.array(["-1", "nan"])), None, names) if is_numeric else names


def _texts(file: File, name: str, values: Array) -> pa.StringArray:
    try:
        if values.dtype.kind == "f":
            return pa.array(map(as_id, values.tolist()), pa.string())
        return pa.table([pa.array(values)], [name])[name].cast(pa.string()).combine_chunks()
    except (pa.ArrowException, UnicodeError) as error:
        raise file.error(f"{name!r} must be text or numbers: {error}") from error
