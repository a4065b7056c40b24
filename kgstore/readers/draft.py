"""What a reader is given, and what it returns before the checks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from kgstore.features import Features
from kgstore.graph import Floats
from kgstore.progress import Progress
from kgstore.readers.source import File, Source
from kgstore.scenes import Scenes


@dataclass(frozen=True)
class Reading:
    """One run of a reader, which adds to `left_out` and `notes` as it goes."""

    source: Source
    stored: Scenes  # what the files may refer to without holding it
    progress: Progress
    features: Path | None = None  # the user's --features and --images, for formats that cannot do without them
    images: Path | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Draft:
    """Scenes as the files give them, with any repeats and dangling edges."""

    scenes: Scenes
    features: Features | None = None
    known: tuple[str, ...] | None = None  # where the format lists its known classes
    is_benchmark: bool = False  # if every object is named, only the most frequent names are known
    whole_images: bool = False  # the files list everything that is in each of their images
    descriptions: Mapping[str, Floats] = field(default_factory=dict)
    took_features: bool = False  # `Reading.features` has been read as part of the dataset
    photographs: Path | None = None  # the folder that `images.file` starts from, where it is part of the format


class Reader(Protocol):
    """A module that reads one format."""

    FORMAT: str

    def recognise(self, source: Source) -> list[File]:
        """The files that are in this format, judged by their names and first bytes."""

    def read(self, files: list[File], reading: Reading) -> Draft: ...
