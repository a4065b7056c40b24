"""Animals with Attributes: its text files with AwA2's features or an .npz, or the xlsa17 pair of .mat files."""

import re
import warnings
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from kgstore.graph import Floats
from kgstore.readers.arrays import (
    Array,
    checked_vectors,
    class_names,
    load_arrays,
    objects_without_scenes,
    per_row,
    row_ids,
)
from kgstore.readers.base import RawDataset, ReadContext
from kgstore.readers.matlab import read_mat
from kgstore.readers.name_lists import read_names
from kgstore.readers.source import File, Source, existing_file

FORMAT = "Animals with Attributes"
MAT_PAIR = ("res101.mat", "att_splits.mat")
SPLITS = ("trainclasses.txt", "testclasses.txt")
MATRICES = ("predicate-matrix-continuous.txt", "predicate-matrix-binary.txt")
_NUMBERED = re.compile(r'"?(\d{1,9})"?[\s,;]+"?([^\t,;"]+)')


def recognise(source: Source) -> list[File]:
    if pair := source.named(*MAT_PAIR):
        return pair
    if source.is_file:
        file = source.files[0]
        is_awa = file.name.endswith(".npz") and _companion(source, file, SPLITS) and source.beside(file, "classes.txt")
        return [file] if is_awa else []
    if source.named("classes.txt") and source.named(*SPLITS, *MATRICES):
        return source.named("classes.txt") + source.ending("-features.txt", ".npz")
    return []


def read(files: list[File], context: ReadContext) -> RawDataset:
    source = context.source
    if len({file.folder for file in files if file.name in (*MAT_PAIR, "classes.txt")}) > 1:
        raise files[0].error(f"{source.path} holds several datasets; name the folder of one")
    context.progress("Reading features", 0, None)
    if files[0].name in MAT_PAIR:
        return _read_mat(*(source.require(files[0], name) for name in MAT_PAIR))
    listing = source.require(files[0], "classes.txt")
    classes = _read_classes(listing)
    candidates = [existing_file(context.features)] if context.features else files
    found = [file for file in candidates if file.name.endswith(("-features.txt", ".npz"))]
    if len(found) != 1:
        raise listing.error(f"AwA needs one AwA2-features.txt or .npz, and has {len(found)}; name it with --features")
    file, ids, photographs = found[0], None, None
    if file.name.endswith(".npz"):
        arrays = load_arrays(file)
        if "labels" not in arrays:
            raise file.error("there is no array named 'labels' to say which class each row shows")
        vectors, labels = checked_vectors(file, arrays["features"]), arrays["labels"]
        ids = row_ids(file, arrays, vectors) if "ids" in arrays else None
    else:
        nearby = Source(context.features, [file], is_file=True) if context.features else source
        vectors, labels, photographs = _read_text_features(nearby, file)
    names = class_names(file, per_row(file, "labels", labels, len(vectors)), classes, first=1)
    return RawDataset(
        *objects_without_scenes(vectors, names, ids=ids, files=photographs),
        known=_training_classes(source, listing, classes),
        descriptions=_read_descriptions(_companion(source, listing, MATRICES), classes),
        took_features=True,
    )


def _read_text_features(source: Source, file: File) -> tuple[Floats, Array, list[str] | None]:
    vectors = checked_vectors(file, _matrix(file))
    labels = _matrix(source.require(file, file.name.replace("-features", "-labels")))
    listing = source.beside(file, file.name.replace("-features", "-filenames"))
    if listing is None:
        return vectors, labels, None
    return vectors, labels, per_row(listing, "the list", np.array(read_names(listing)), len(vectors)).tolist()


def _training_classes(source: Source, listing: File, classes: list[str]) -> tuple[str, ...] | None:
    split = _companion(source, listing, SPLITS)
    if split is None:
        return None
    listed = {_class_name(line) for line in read_names(split)}
    if strays := listed.difference(classes):
        raise split.error(f"{min(strays)!r} is not in classes.txt")
    return tuple(name for name in classes if (name in listed) == (split.name == SPLITS[0]))


def _read_descriptions(file: File | None, classes: list[str]) -> dict[str, Floats]:
    return {} if file is None else _descriptions(file, _matrix(file), classes)


def _descriptions(file: File, matrix: Any, classes: list[str]) -> dict[str, Floats]:
    if matrix.ndim != 2 or len(matrix) != len(classes):
        raise file.error(f"the attributes are shaped {matrix.shape}, but there are {len(classes)} classes")
    given = np.ma.masked_where(~(matrix >= 0), matrix)  # -1 marks a missing value, and the other classes' mean fills it
    return dict(zip(classes, np.where(given.mask, given.mean(axis=0).filled(0), matrix), strict=True))


def _read_mat(features: File, splits: File) -> RawDataset:
    content = read_mat(features, ("features", "labels"), ("image_files",))
    split = read_mat(splits, ("att", "allclasses_names", "trainval_loc"), ("original_att",))
    vectors = checked_vectors(features, content["features"].T)
    classes = [_class_name(name) for name in _cells(split["allclasses_names"])]
    names = class_names(features, per_row(features, "labels", content["labels"], len(vectors)), classes, first=1)
    paths = _cells(content.get("image_files", ()))
    photographs = [PurePosixPath(path).name for path in paths] if len(paths) == len(vectors) else None
    rows = split["trainval_loc"].ravel()
    if not np.isin(rows, np.arange(1, len(vectors) + 1)).all():
        raise splits.error(f"trainval_loc must hold row numbers from 1 to {len(vectors):,}")
    trained = set(names.take(rows.astype(np.intp) - 1).to_pylist())
    return RawDataset(
        *objects_without_scenes(vectors, names, files=photographs),
        known=tuple(name for name in classes if name in trained),
        descriptions=_descriptions(splits, split.get("original_att", split["att"]).T, classes),
    )


def _cells(cells: Any) -> list[str]:
    return ["".join(map(str, np.ravel(cell))).strip() for cell in np.ravel(cells)]


def _matrix(file: File) -> Floats:
    file.require_content()
    file.was_read = True
    try:
        with warnings.catch_warnings(action="ignore"):  # an empty matrix is refused by its shape
            return np.loadtxt(file.path(), np.float32, ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise file.error(str(error).partition("; use `usecols`")[0]) from error


def _read_classes(file: File) -> list[str]:
    """Lines such as `  2<tab>grizzly+bear`. Where they have numbers, those count, and other lines are titles."""
    lines = read_names(file)
    numbered = sorted((int(found[1]), found[2]) for found in map(_NUMBERED.match, lines) if found)
    if [number for number, _ in numbered] != list(range(1, len(numbered) + 1)):
        raise file.error("the classes must be numbered from 1, with no gap")
    return [_class_name(name) for name in [name for _, name in numbered] or lines]


def _class_name(line: str) -> str:
    return line.replace("+", " ")


def _companion(source: Source, file: File, names: tuple[str, ...]) -> File | None:
    return next(filter(None, (source.beside(file, name) for name in names)), None)
