"""Where a command may write. Every file that a user names as output is checked here, before any slow work."""

import re
from contextlib import suppress
from pathlib import Path

from kgstore.errors import InputError
from kgstore.readers import READERS, photographs, sheets
from kgstore.readers.source import File, Source
from kgstore.writers import coco, gqa
from kgstore.writers.checksums import is_unchanged, was_exported
from kgstore.writers.destinations import check_destination
from lacq.workspace.workspace import Location, is_own

PICTURE_MARK = "Drawn by lacq explain"  # in a picture's metadata
SURVEY_COLUMNS = ("answer", "key")

_DATA_SUFFIXES = (".json", ".zip", ".npz", ".h5", ".mat", ".parquet", ".yaml", ".yml", *photographs.SUFFIXES)
_OPENING_BYTES = 2048
_LABELS = (
    rb"(?i:.*object.id.*probability.*source)",  # also as a spreadsheet saves it
    re.escape(coco.OPENING),
    re.escape(gqa.OPENING),
)
_RULES = (rb"(?s:.*?)(?m:^(recall )?(always|usually|sometimes|rarely|never): .* <- )",)
_NEVER_EDITED = (
    rb"(?s:<!doctype html>.{,400}<title>lacq report</title>)",
    rb"(?s:(\x89PNG|\xff\xd8).{,400}%s)" % PICTURE_MARK.encode(),
)


def outside(workspace: Path | None, to: Location) -> Path:
    """The path, unless writing there would harm the workspace."""
    if workspace is not None and is_own(workspace, to):
        raise InputError(f"{to} is one of lacq's own places inside the workspace; choose another")
    return Path(to)


def file_destination(workspace: Path | None, to: Location, *, is_survey: bool = False) -> Path:
    """The path, unless a file cannot go there, or would take the place of the workspace's or the user's data."""
    path = outside(workspace, to)
    check_destination(path, is_folder=False)
    if not path.is_file() or not (file := File.at(path)).head or _opens_as(_NEVER_EDITED, file) or is_unchanged(path):
        return path
    edited = f"{path} is not as lacq wrote it, and the edits would be lost"
    if _is_survey(file):
        if not is_survey:
            raise InputError(f"{path} is a survey, and its answers would be lost; choose another name")
    elif _opens_as(_RULES, file):
        raise InputError(f"{edited}; `lacq rules add` records them. Choose another name, or delete the file")
    elif _opens_as(_LABELS, file) or (was_exported(path) and _is_data(file)):
        raise InputError(f"{edited}; `lacq correct` records them. Choose another name, or delete the file")
    elif was_exported(path):
        raise InputError(f"{edited}; choose another name, or delete the file")
    elif _is_data(file):
        raise InputError(f"{path} holds data that lacq did not write, and it would be lost; choose another name")
    return path


def _opens_as(patterns: tuple[bytes, ...], file: File) -> bool:
    return any(re.match(pattern, file.head[:_OPENING_BYTES]) for pattern in patterns)


def _is_survey(file: File) -> bool:
    with suppress(InputError):
        return not file.head.startswith((b"{", b"[")) and sheets.find_header(file, SURVEY_COLUMNS) is not None
    return False


def _is_data(file: File) -> bool:
    """An export keeps only what ingest keeps, so not even that may take the place of the file it came from."""
    if file.name.endswith(_DATA_SUFFIXES):
        return True
    with suppress(InputError):
        return any(reader.recognise(Source(file.path().parent, [file])) for reader in READERS)
    return False
