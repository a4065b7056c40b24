"""Writing labels. A new format is one module with a `write` function, and its line in `WRITERS`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from kgstore.errors import InputError, did_you_mean
from kgstore.writers import coco, csv, gqa, jsonl, voc, yolo
from kgstore.writers.checksums import recorded
from kgstore.writers.destinations import Member, check_destination, write_file, write_folder
from kgstore.writers.labelling import Labelling


@dataclass(frozen=True)
class FileWriter:
    chunks: Callable[[Labelling], Iterable[bytes]]
    can_train: bool = False
    round_trips: bool = False  # it ingests back to the same data, so it needs every name

    def check(self, to: Path | None) -> None:
        if to is not None:
            check_destination(to, is_folder=False)

    def write(self, labelling: Labelling, to: Path | None) -> None:
        write_file(to, recorded(to, self.chunks(labelling)))


@dataclass(frozen=True)
class FolderWriter:
    members: Callable[[Labelling], Iterable[Member]]
    can_train: bool = False
    round_trips: bool = False

    def check(self, to: Path | None) -> None:
        check_destination(required_folder(to), is_folder=True)

    def write(self, labelling: Labelling, to: Path | None) -> None:
        write_folder(required_folder(to), self.members(labelling))


Writer = FileWriter | FolderWriter

WRITERS: dict[str, Writer] = {
    "csv": FileWriter(csv.write),
    "jsonl": FileWriter(jsonl.write),
    "gqa": FileWriter(gqa.write, round_trips=True),
    "coco": FileWriter(coco.write, can_train=True, round_trips=True),
    "yolo": FolderWriter(yolo.write, can_train=True),
    "voc": FolderWriter(voc.write, can_train=True),
}
COCO_FILES = FolderWriter(coco.write_files, can_train=True, round_trips=True)


def choose_writer(format: str, to: Path | None, *, for_training: bool, as_folder: bool = False) -> Writer:
    """A format's writer, once it is clear that it can do what is asked. COCO may be written `as_folder`."""
    if format not in WRITERS:
        hint = did_you_mean(format, WRITERS) or f"; choose from {', '.join(WRITERS)}"
        raise InputError(f"there is no format {format!r}{hint}")
    writer = COCO_FILES if as_folder and format == "coco" else WRITERS[format]
    if for_training and not writer.can_train:
        able = ", ".join(name for name, other in WRITERS.items() if other.can_train)
        raise InputError(f"--for-training applies to {able}, not to {format}")
    writer.check(to)
    return writer


def required_folder(to: Path | None) -> Path:
    if to is None:
        raise InputError("this format is a folder; name it with -o DIR")
    return to
