"""The images of a format that has a label file for each photograph, as YOLO and Pascal VOC do."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import mask, with_columns
from kgstore.graph import Mask
from kgstore.readers.base import ReadContext
from kgstore.readers.columns import table
from kgstore.readers.image_matching import LAYOUT_FOLDERS, ImageRef, folders_of
from kgstore.readers.photographs import SUFFIXES, Header, read_header
from kgstore.readers.source import File, open_source
from kgstore.scenes import IMAGES, has_nominal_size
from kgstore.splits import are_disjoint, split_named, split_of_folder


@dataclass(slots=True)
class LabelledImage:
    labels: File | None
    photograph: File | None
    named_by: File  # the label file, or else the photograph
    file: str | None = None  # the photograph's path, as the workspace will keep it
    split: str | None = None
    id: str = ""
    is_stored: bool = False


def find_images(
    labels: Sequence[File],
    context: ReadContext,
    split_of: Callable[[File], str | None] = lambda file: None,
    *,
    are_predictions: bool = False,
    photograph_names: Sequence[str | None] = (),
) -> tuple[list[LabelledImage], Path | None]:
    """An image for each label file in their order, then one for each photograph that has none; and their folder.

    Photographs of `--images` with no label file are backgrounds of a new dataset, but no part of a correction.
    """
    source = context.source
    photographs, root = source.ending(*SUFFIXES), source.folder
    is_elsewhere = context.images is not None and (are_predictions or not photographs)
    if context.images is not None and is_elsewhere:
        with open_source(context.images) as elsewhere:
            photographs, root = elsewhere.ending(*SUFFIXES), elsewhere.folder
    common = posixpath.commonpath({file.folder for file in photographs}) if photographs and not is_elsewhere else ""
    folder = root / common if photographs and root.is_dir() else None
    images = _paired(labels, photographs, photograph_names)
    for image in images:
        image.split = split_of(image.named_by) or split_of_folder(image.named_by.folder)
        if image.photograph:
            image.file = image.photograph.place[len(common) :].lstrip("/")
            image.split = image.split or split_of_folder(image.photograph.folder)
        image.split = image.split or split_named(source.folder.name)
    folders = [str(folder.resolve())] if folder else []
    _match(images, folders, context, are_predictions)
    if is_elsewhere and any(image.is_stored for image in images[: len(labels)]):
        images = images[: len(labels)]
    _name(images, folders, context)
    return images, folder


def _headers(images: Sequence[LabelledImage], is_sized: Mask, context: ReadContext) -> list[Header | None]:
    headers, broken = [], []
    for done, image in enumerate(images):
        if done % 1000 == 0:
            context.progress("Reading the sizes of photographs", done, len(images))
        photograph = None if is_sized[done] else image.photograph
        headers.append(read_header(photograph) if photograph else None)
        if photograph and not headers[-1]:
            broken.append(photograph)
    if broken:
        context.notes.append(f"{len(broken):,} of the photographs cannot be read, such as {broken[0]}.")
    return headers


def image_rows(images: Sequence[LabelledImage], context: ReadContext) -> pa.Table:
    """A stored image keeps its size and file. Another has those of its photograph, if that is at hand."""
    ids, stored = pa.array([image.id for image in images], pa.string()), context.stored.images
    stored = stored.filter(~has_nominal_size(stored))
    same = stored.take(pc.index_in(ids, value_set=stored["id"]))
    headers = _headers(images, mask(same["width"].is_valid()), context)
    own = table(
        IMAGES,
        id=ids,
        width=[header and header.width for header in headers],
        height=[header and header.height for header in headers],
        file=[image.file for image in images],
    )
    return with_columns(own, **{key: pc.coalesce(same[key], own[key]) for key in ("width", "height", "file")})


def places_of(files: Sequence[File]) -> list[str]:
    """Each file's path inside the dataset, without the folders that merely lead to the dataset."""
    leading = 0
    for part in posixpath.commonpath({file.folder for file in files}).split("/") if files else ():
        if not part or part.lower() in LAYOUT_FOLDERS or split_named(part):
            break
        leading += len(part) + 1
    return [file.place[leading:] for file in files]


def _paired(labels: Sequence[File], photographs: list[File], names: Sequence[str | None]) -> list[LabelledImage]:
    """A photograph in the matching folder, or else the only one of its name in a folder without labels of its own."""
    by_stem = defaultdict(list)
    for photograph in photographs:
        by_stem[photograph.stem].append(photograph)
    labelled_folders, uses = {folders_of(file.place) for file in labels}, Counter(file.stem for file in labels)
    images = []
    for row, file in enumerate(labels):
        stem = file.stem if file.stem in by_stem or not names else File("", names[row] or "").stem
        own, alike = folders_of(file.place), by_stem.get(stem, [])
        found = [each for each in alike if folders_of(each.place) == own] or [
            each
            for each in alike
            if folders_of(each.place) not in labelled_folders
            and not are_disjoint(split_of_folder(file.folder), split_of_folder(each.folder))
            and (uses[file.stem] == 1 or set(own) & set(folders_of(each.place)))
        ]
        if len(found) > 1:
            found = [each for each in found if set(own) & set(folders_of(each.place))] or found
        if len(found) > 1:
            raise file.error(f"its photograph could be {found[0].place} or {found[1].place}; rename or move one")
        images.append(LabelledImage(file, found[0] if found else None, file))
    paired = {image.photograph for image in images}
    return images + [LabelledImage(None, each, each) for each in photographs if each not in paired]


def _match(images: list[LabelledImage], folders: list[str], context: ReadContext, are_predictions: bool) -> None:
    """Find each image's stored id. Predictions go by name alone, since a detector may draw on its photographs."""
    if not len(context.stored.images):
        return
    stored = context.stored_images
    if are_predictions:
        found = [stored.referred_to(f"{context.source.folder.name}/{image.named_by.place}") for image in images]
    else:
        found = stored.matches([ImageRef(None, _path(image), image.split) for image in images], folders)
    for image, stored_id in zip(images, found, strict=True):
        image.id, image.is_stored = stored_id or "", stored_id is not None


def _name(images: list[LabelledImage], folders: list[str], context: ReadContext) -> None:
    """A new image's id is its file's stem, with its folders in front where another image has that stem or that id."""
    stored, uses = context.stored_images, Counter(image.named_by.stem for image in images)
    taken: set[str] = set()
    for image in (image for image in images if not image.is_stored):
        own = image.named_by
        image.id = own.stem
        if uses[own.stem] > 1 or image.id in stored:
            parts = [part for part in own.folder.split("/") if part and part.lower() not in LAYOUT_FOLDERS]
            image.id = ":".join([*parts, own.stem])
        if image.id in taken or image.id in stored:
            longer = f"{context.source.folder.name}:{image.id}"
            choices = (f"{longer}-{number}" if number > 1 else longer for number in count(1))
            image.id = next(choice for choice in choices if choice not in taken and choice not in stored)
        taken.add(image.id)
        if image.file and len(context.stored.images):
            image.file = stored.distinct_file(ImageRef(None, image.file, image.split), folders)


def _path(image: LabelledImage) -> str:
    return image.file or image.named_by.place
