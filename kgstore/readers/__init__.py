"""Reading datasets. A new format is one module that fits `Reader`, and its name in `READERS`."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import pyarrow as pa

from kgstore.checking import check
from kgstore.comparing import Column, among
from kgstore.errors import InputError
from kgstore.features import Features
from kgstore.graph import Floats
from kgstore.merging import with_references
from kgstore.progress import Progress, silent
from kgstore.readers import (
    arrays,
    awa,
    coco,
    coco_results,
    detections,
    gqa,
    photo_folder,
    tables,
    visual_genome,
    voc,
    vrd,
    vrd_graphs,
    yolo,
)
from kgstore.readers.base import RawDataset, ReadContext, Reader
from kgstore.readers.json_files import refuse_if_broken
from kgstore.readers.photographs import SUFFIXES
from kgstore.readers.source import File, Source, open_source
from kgstore.readers.stored_ids import with_stored_image_ids, with_stored_object_ids
from kgstore.readers.yolo_yaml import YAML, open_described
from kgstore.renaming import by_frequency, renamed
from kgstore.scenes import Scenes
from kgstore.source_records import SourceRecords
from kgstore.vectors import kept_rows

__all__ = ["READERS", "Dataset", "read_dataset", "read_features"]

READERS: tuple[Reader, ...] = (
    gqa,
    vrd,
    vrd_graphs,
    visual_genome,
    coco,
    awa,
    tables,
    voc,
    yolo,
    coco_results,
    detections,
    arrays,
    photo_folder,
)
"""The first that recognises any file reads the source."""

KNOWN_IN_BENCHMARKS = 50
MATCHING_IMAGES = (coco, coco_results, voc, yolo, photo_folder)  # readers that find their stored images themselves
_REVIEWED = "`lacq correct` records edits to the label files; or delete sources.json to read them as your own"
_NOT_DATA = re.compile(r"(readme|licen[cs]e).*|.*\.(md|cache)|thumbs\.db|desktop\.ini")


@dataclass(frozen=True)
class Dataset:
    """Checked scenes, and what came with them."""

    format: str
    scenes: Scenes
    features: Features | None = None
    left_out: Mapping[str, int] = field(default_factory=dict)  # by reason
    known: tuple[str, ...] | None = None  # what the format's own simulation leaves known
    descriptions: Mapping[str, Floats] = field(default_factory=dict)  # for the oracle only
    redrawn: Column | None = None  # the ids of the images of which the files list every object
    photographs: Path | None = None
    notes: tuple[str, ...] = ()
    records: SourceRecords = field(default_factory=SourceRecords)


def read_dataset(
    path: str | PathLike[str],
    *,
    features: str | PathLike[str] | None = None,
    images: str | PathLike[str] | None = None,
    stored: Scenes | None = None,
    stored_records: SourceRecords | None = None,
    stored_folders: tuple[str, ...] = (),
    synonyms: Mapping[str, str] | None = None,
    keeps_guesses: bool = False,
    progress: Progress = silent,
) -> Dataset:
    """Recognise, read and check a file, folder or zip. Edges, proposals and features may refer to `stored`.

    An image or object that is stored under another id comes back under that one.
    """
    stored, synonyms = stored or Scenes.empty(), synonyms or {}
    opened = open_described if Path(path).suffix.lower() in YAML else open_source
    with opened(Path(path)) as source:
        options = Path(features) if features else None, Path(images) if images else None
        context = ReadContext(
            source, stored, progress, *options, Counter(), [], stored_records or SourceRecords(), stored_folders
        )
        if keeps_guesses:  # a YOLO export's copy of its boxes would be read in place of the label files
            source.files = [file for file in source.files if source.is_file or file.name != "sources.json"]
            context = replace(context, keeps_guesses=True)
        reader, files = _recognise(source)
        others = _unrecognised(source, files, context)
        raw = reader.read(files, context)
        _note_unread(others, source, context)
    if images is None and raw.photographs is None and (count := len(source.ending(*SUFFIXES))):
        how = "unpack them, and name their folder" if source.folder.is_file() else "name their folder"
        context.notes.append(f"To use the {count:,} photographs, {how} with `lacq ingest --images DIR`.")
    if reader not in MATCHING_IMAGES and len(stored.images):
        raw = with_stored_image_ids(raw, context)
    progress("Checking", 0, None)
    try:
        scenes = check(with_references(renamed(raw.scenes, synonyms), stored), context.left_out)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not len(scenes.images) and raw.features is None:
        raise InputError(f"{path}: there is no image or object in it{_reasons(context.left_out)}")
    raw = replace(raw, scenes=scenes)
    pa.default_memory_pool().release_unused()  # Arrow would keep what the checks used, and features need the room
    if features is not None and not raw.took_features:
        vectors = read_features(features, _with_stored(scenes, stored), left_out=context.left_out, progress=progress)
    elif raw.features is not None:
        vectors = _matching(path, raw.features, _with_stored(scenes, stored), context.left_out)
    else:
        vectors = None
    records = raw.records
    if len(records.objects) and len(stored.objects):
        scenes, records, vectors = with_stored_object_ids(scenes, records, vectors, context)
    return Dataset(
        reader.FORMAT,
        scenes,
        vectors,
        dict(+context.left_out),
        _known(raw, scenes, synonyms),
        {synonyms.get(name, name): description for name, description in raw.descriptions.items()},
        raw.redrawn,
        raw.photographs,
        tuple(context.notes),
        records,
    )


def read_features(
    path: str | PathLike[str], scenes: Scenes, *, left_out: Counter[str] | None = None, progress: Progress = silent
) -> Features:
    """The features of objects in `scenes`, from an .npz of `ids` and `features` or from GQA's HDF5 files."""
    left_out = Counter() if left_out is None else left_out
    with open_source(Path(path)) as source:
        if files := detections.recognise(source):
            return detections.match_detections(
                files[0], scenes, ReadContext(source, scenes, progress, left_out=left_out)
            )
        files = source.files if source.is_file else arrays.recognise(source)
        if len(files) != 1 or files[0].head.startswith(b"\x93NUMPY"):
            raise InputError(f"{path}: features are one .npz of 'ids' and 'features', or GQA's folder of HDF5 files")
        progress("Reading features", 0, None)
        return _matching(path, arrays.read_npz(files[0]), scenes, left_out)


def _recognise(source: Source) -> tuple[Reader, list[File]]:
    for reader in READERS:
        if files := reader.recognise(source):
            return reader, files
    for file in source.ending(".json"):
        refuse_if_broken(file)
    if source.is_file:
        source.files[0].require_content()
    elif zips := source.ending(".zip"):
        raise InputError(f"{source.path}: there is no dataset here outside zips; name one, such as {zips[0]}")
    formats = ", ".join(reader.FORMAT for reader in READERS)
    raise InputError(f"{source.path}: its layout is none of those that lacq reads ({formats})")


def _unrecognised(source: Source, files: list[File], context: ReadContext) -> list[File]:
    """The files that the reader did not recognise, photographs and `--features` aside."""
    used, folders = set(files), {file.folder for file in files}
    others = [file for file in source.files if file not in used and not file.name.endswith(SUFFIXES)]
    others = [file for file in others + source.passed_over if not _NOT_DATA.fullmatch(file.name)]
    if context.features:
        features = context.features.resolve()
        others = [file for file in others if not Path(str(file)).resolve().is_relative_to(features)]
    for file in others:
        if file.name.endswith(".json") and file.folder in folders and file not in source.passed_over:
            refuse_if_broken(file)
    return others


def _note_unread(others: list[File], source: Source, context: ReadContext) -> None:
    """Add a note that names the files which were not read."""
    if others := [file for file in others if not file.was_read]:
        listed = ", ".join(file.place for file in others[:5]) + f", and {len(others) - 5:,} more" * bool(others[5:])
        hints = {
            "--features adds features": any(file.name.endswith((".npz", detections.INDEX)) for file in others),
            _REVIEWED: source.named("sources.json") and any(file.name.endswith(".txt") for file in others),
        }
        context.notes.append(f"Not read: {listed}{''.join(f' ({hint})' for hint in hints if hints[hint])}.")


def _with_stored(scenes: Scenes, stored: Scenes) -> Scenes:
    if not len(stored.objects):
        return scenes
    others = stored.objects.filter(~among(stored.objects["id"], scenes.objects["id"]))
    return Scenes(scenes.images, pa.concat_tables([scenes.objects, others]), scenes.edges)


def _matching(path: str | PathLike[str], features: Features, scenes: Scenes, left_out: Counter[str]) -> Features:
    ids = scenes.objects["id"]
    if not len(ids):
        raise InputError(f"{path}: these features have no labels, and there are no objects yet for them to describe")
    is_matched = among(features.ids, ids)
    if not is_matched.any():
        raise InputError(
            f"{path}: none of its ids, such as {features.ids[0].as_py()!r}, is an object's, such as {ids[0].as_py()!r}"
        )
    left_out["rows of features that match no object"] += int((~is_matched).sum())
    if is_matched.all():
        return features
    return Features(features.ids.filter(is_matched), kept_rows(features.vectors, is_matched))


def _known(raw: RawDataset, scenes: Scenes, synonyms: Mapping[str, str]) -> tuple[str, ...] | None:
    if raw.known is not None:
        return tuple(dict.fromkeys(synonyms.get(name, name) for name in raw.known))
    names = scenes.objects["name"]
    if raw.is_benchmark and len(names) and not names.null_count:
        return tuple(by_frequency(names)[:KNOWN_IN_BENCHMARKS])
    return None


def _reasons(left_out: Counter[str]) -> str:
    return "".join(f"; left out {count:,} {reason}" for reason, count in (+left_out).items())
