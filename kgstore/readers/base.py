"""What a reader is given, and what it returns before the checks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from kgstore.comparing import Column
from kgstore.features import Features
from kgstore.graph import Floats
from kgstore.progress import Progress
from kgstore.readers.columns import stacked
from kgstore.readers.image_matching import StoredImages
from kgstore.readers.source import File, Source
from kgstore.scenes import Scenes
from kgstore.source_records import SourceRecords, split_records
from kgstore.splits import split_of_file


@dataclass(frozen=True)
class ReadContext:
    """What a reader is given: the files, the user's options and the stored data. It adds to `left_out` and `notes`."""

    source: Source
    stored: Scenes  # what the files may refer to without holding it
    progress: Progress
    features: Path | None = None  # the user's --features and --images, for formats that cannot do without them
    images: Path | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    stored_records: SourceRecords = field(default_factory=SourceRecords)
    stored_folders: tuple[str, ...] = ()  # of photographs
    keeps_guesses: bool = False  # lacq's own labels are read as names, to see how an export was edited

    def split_of(self, file: File) -> str | None:
        """The split that the name or folder of a file of many images states."""
        return split_of_file(file.stem, f"{self.source.folder.name}/{file.folder}")

    @cached_property
    def stored_images(self) -> StoredImages:
        return StoredImages(self.stored.images, self.stored_records, self.stored_folders)


@dataclass(frozen=True)
class RawDataset:
    """Scenes as the files give them, with any repeats and dangling edges."""

    scenes: Scenes
    features: Features | None = None
    known: tuple[str, ...] | None = None  # where the format lists its known classes
    is_benchmark: bool = False  # if every object is named, only the most frequent names are known
    redrawn: Column | None = None  # the ids of the images of which the files list every object
    descriptions: Mapping[str, Floats] = field(default_factory=dict)
    took_features: bool = False  # `ReadContext.features` has been read as part of the dataset
    photographs: Path | None = None  # the folder that `images.file` starts from, where it is part of the format
    records: SourceRecords = field(default_factory=SourceRecords)


class Reader(Protocol):
    """A module that reads one format."""

    FORMAT: str

    def recognise(self, source: Source) -> list[File]:
        """The files that are in this format, judged by their names and first bytes."""

    def read(self, files: list[File], context: ReadContext) -> RawDataset: ...


def whole_images(format: str, parts: Mapping[File, Scenes], context: ReadContext) -> RawDataset:
    """The dataset of files that each list every object of their images. A file's name may state its split."""
    scenes = stacked(parts.values())
    splits = [split for file, part in parts.items() for split in [context.split_of(file)] * len(part.images)]
    return RawDataset(scenes, redrawn=scenes.images["id"], records=split_records(format, scenes.images["id"], splits))
