"""YOLO's `data.yaml` and class lists: which names and which split each label file has."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from kgstore.readers.name_lists import read_names
from kgstore.readers.photo_paths import path_parts
from kgstore.readers.photographs import SUFFIXES
from kgstore.readers.source import File, Source, existing_file, walk
from kgstore.splits import TEST, TRAIN, VAL, combined, split_named

YAML = (".yaml", ".yml")
NAME_LISTS = ("classes.txt", "labels.txt", ".names", "_darknet.labels")
MAX_YAML = 1 << 20
MAX_CLASSES = 1_000_000
MAX_KEYPOINTS = 10_000
_ClassNumber = Annotated[int, Meta(ge=0, le=MAX_CLASSES)]
_SPLIT_KEYS = {"train": TRAIN, "val": VAL, "valid": VAL, "validation": VAL, "minival": VAL, "test": TEST}
_NULLS = ("", "null", "Null", "NULL", "~", "None")


class _Settings(msgspec.Struct):
    names: list[str] | dict[_ClassNumber, str] | None = None
    nc: _ClassNumber | None = None
    kpt_shape: tuple[Annotated[int, Meta(ge=1, le=MAX_KEYPOINTS)], Annotated[int, Meta(ge=2, le=3)]] | None = None
    task: str = ""
    path: str = ""
    train: str | list[str] = ""
    val: str | list[str] = ""
    valid: str | list[str] = ""
    validation: str | list[str] = ""
    minival: str | list[str] = ""
    test: str | list[str] = ""


@dataclass(eq=False)
class ClassList:
    """What one `data.yaml` or class list says. `splits` is keyed by `_shared_path` paths of folders and photographs."""

    file: File | None = None
    names: dict[int, str] | None = None
    keypoints: tuple[int, ...] = ()
    has_polygons: bool = False
    text: str = ""
    splits: dict[str, str | None] = field(default_factory=dict)
    _by_folder: dict[tuple[str, str], tuple[str, str | None]] = field(default_factory=dict)

    def split_of(self, file: File) -> str | None:
        """The split that lists a label file or a photograph."""
        if (file.root, file.folder) not in self._by_folder:
            folder = _shared_path(_absolute(file.root, file.folder))
            above = (self.splits.get(str(each)) for each in (folder, *Path(folder).parents))
            self._by_folder[file.root, file.folder] = folder, combined(above)
        folder, split = self._by_folder[file.root, file.folder]
        listed = self.splits.get(f"{folder}/{file.stem}.")
        return combined([split, listed]) if listed else split


class ClassLists:
    """The class lists of a source. Each applies to the splits that it lists, and to the folders below it."""

    def __init__(self, source: Source) -> None:
        self._source = source
        yamls = source.ending(*YAML) or _beside(source, YAML)
        self._lists = [self._described(file, found) for file in yamls if (found := _read_settings(file))]
        lists = source.ending(*NAME_LISTS) or _beside(source, NAME_LISTS)
        self._lists += [ClassList(file, dict(enumerate(read_names(file)))) for file in lists]
        self._by_folder: dict[str, ClassList] = {}
        self._unnamed = ClassList()

    def of(self, labels: File) -> ClassList:
        listing = [class_list for class_list in self._lists if class_list.splits and class_list.split_of(labels)]
        if len(listing) == 1 and listing[0].names is not None:
            return listing[0]
        if labels.folder not in self._by_folder:
            self._by_folder[labels.folder] = self._nearest(labels, listing)
        return self._by_folder[labels.folder]

    def split_of(self, file: File) -> str | None:
        return next(filter(None, (class_list.split_of(file) for class_list in self._lists if class_list.splits)), None)

    def _nearest(self, labels: File, listing: list[ClassList]) -> ClassList:
        folder = _absolute(labels.root, labels.folder) + "/"
        homes = {each: _absolute(each.file.root, each.file.folder) + "/" for each in self._lists if each.file}
        above = sorted((each for each in homes if folder.startswith(homes[each])), key=lambda each: -len(homes[each]))
        if not above and len(homes) == 1 and not self._has_labels_below(*homes.values()):
            above = list(homes)  # such as a list in `config/`
        named = [each for each in listing if each.names is not None] or [e for e in above if e.names is not None]
        peers = [
            e for e in named if (e in listing or homes[e] == homes[named[0]]) and bool(e.text) == bool(named[0].text)
        ]
        if other := next((each for each in peers if each.names != named[0].names), None):
            raise labels.error(f"{named[0].file} and {other.file} give its classes different names; ingest one yaml")
        if named and named[0].text:
            return named[0]
        settings = next((each for each in (*listing, *above) if each.text), self._unnamed)
        if not named:
            return settings
        return ClassList(named[0].file, named[0].names, settings.keypoints, settings.has_polygons, settings.text)

    def _has_labels_below(self, folder: str) -> bool:
        texts = (file for file in self._source.ending(".txt") if not file.name.endswith(NAME_LISTS))
        return any((_absolute(file.root, file.folder) + "/").startswith(folder) for file in texts)

    def _described(self, file: File, settings: _Settings) -> ClassList:
        names = dict(enumerate(settings.names)) if isinstance(settings.names, list) else settings.names
        if names is None and settings.nc is not None:
            names = {number: f"class_{number}" for number in range(settings.nc)}  # as Ultralytics calls them
        splits = defaultdict(list)
        if file in self._source.files:
            for split, place in _split_places(file, settings, self._holds, self._text_at):
                splits[_shared_path(place)].append(split)
        listed = {place: combined(names) for place, names in splits.items()}
        return ClassList(
            file, names, settings.kpt_shape or (), settings.task in ("segment", "obb"), file.text(), listed
        )

    def _holds(self, path: str) -> bool:
        if path in self._folders or (path.lower().endswith((".txt", *SUFFIXES)) and path in self._files):
            return True
        return path.startswith(f"{self._source.folder}/") and Path(path).is_dir()  # it may be empty

    def _text_at(self, path: str) -> str:
        return self._files[path].text()

    @cached_property
    def _files(self) -> dict[str, File]:
        return {f"{self._source.folder}/{file.place}".replace("//", "/"): file for file in self._source.files}

    @cached_property
    def _folders(self) -> set[str]:
        folders = {Path(folder) for folder in {file.folder for file in self._source.files}}
        return {str(self._source.folder / each) for folder in folders for each in (folder, *folder.parents)}


@contextmanager
def open_described(path: Path) -> Iterator[Source]:
    """The files of the splits that a `data.yaml` lists, wherever they are. Another dataset may lie beside them."""
    file = existing_file(path)
    settings, home = _read_settings(file), _absolute(str(path.parent), "")
    if settings is None:
        raise file.error("it has no `names`, as YOLO's data.yaml does")
    lists: list[str] = []

    def text_at(place: str) -> str:
        lists.append(place)
        return File.at(Path(place)).text()

    places = {place for _, place in _split_places(file, settings, os.path.exists, text_at)}
    base = next(filter(os.path.isdir, _bases(home, settings.path)))
    wanted = {each for place in places or [base] for each in (place, _labels_of(place))}
    paths = {each for each in wanted if each.lower().endswith((".txt", *SUFFIXES)) and os.path.isfile(each)}  # noqa: PTH113
    paths |= {
        f"{folder}/{each.place}" for folder in wanted - paths if Path(folder).is_dir() for each in walk(Path(folder))
    }
    paths = {each for each in paths if each.lower().endswith((".txt", *SUFFIXES))} | {*lists, f"{home}/{path.name}"}
    paths |= {str(each) for each in [Path(base, "sources.json")] if each.is_file()}  # of lacq's own export
    paths |= {str(each) for each in Path(home).iterdir() if settings.names is None and each.name.endswith(NAME_LISTS)}
    root = posixpath.commonpath({home, *map(posixpath.dirname, paths)})
    shown = Path(root) if root != home else path.parent
    source = Source(shown, [File(str(shown), each[len(root) :].lstrip("/")) for each in paths])
    source.passed_over = [each for each in walk(Path(base)) if f"{base}/{each.place}" not in paths]
    yield source


def _read_settings(file: File) -> _Settings | None:
    """None for a YAML file about something else, such as a training run's `args.yaml`."""
    import yaml

    if file.path().stat().st_size > MAX_YAML:
        raise file.error(f"the file is larger than the limit of {MAX_YAML >> 20} MB")
    try:
        content: Any = yaml.load(file.text(), yaml.BaseLoader)  # every value stays text, so a class may be called `no`
        given = {key: value for key, value in content.items() if value not in _NULLS} if type(content) is dict else {}
        if "names" not in given and (
            "backbone" in given or "epochs" in given or not {"nc", "kpt_shape", "task"} & {*given}
        ):
            file.was_read = False
            return None
        return msgspec.convert(given, _Settings, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise file.error(error) from error


def _split_places(
    file: File, settings: _Settings, exists: Callable[[str], bool], text_at: Callable[[str], str]
) -> Iterator[tuple[str, str]]:
    """Each split's folders, and the photographs that its list files name, as absolute paths."""
    bases = _bases(_absolute(file.root, file.folder), settings.path)

    def has_either(place: str) -> bool:
        return exists(place) or exists(_labels_of(place))

    for key, split in _SPLIT_KEYS.items():
        listed = getattr(settings, key)
        for entry in filter(None, [listed] if isinstance(listed, str) else listed):
            is_list = entry.lower().endswith(".txt")
            if not (place := next(filter(exists if is_list else has_either, _candidate_paths(entry, bases)), None)):
                hint = (
                    "ingest the yaml itself"
                    if any(map(os.path.exists, _candidate_paths(entry, bases)))
                    else "correct it"
                )
                raise file.error(f"`{key}: {entry}` cannot be found in this dataset; {hint}, or delete that line")
            if not is_list:
                yield split, place
                continue
            nearby = [posixpath.dirname(place), *bases]
            for number, line in enumerate(map(str.strip, text_at(place).split("\n")), 1):
                if line and not (photograph := next(filter(has_either, _candidate_paths(line, nearby)), None)):
                    raise File("", place[1:]).error(f"line {number}: neither {line!r} nor its label file can be found")
                if line and photograph:
                    yield split, photograph


def _bases(home: str, path: str) -> list[str]:
    """Ultralytics takes `path` from the current folder or from its `datasets` folder. It often is another machine's."""
    starts = (home, ".", f"{home}/datasets", f"{home}/../datasets") if path not in ("", ".") else ()
    return list(dict.fromkeys([*(_absolute(start, path.replace("\\", "/")) for start in starts), home]))


def _candidate_paths(entry: str, bases: list[str]) -> Iterator[str]:
    """Where an entry may point, likeliest first. Roboflow starts them with `../` or with the project's name."""
    entry, parts = entry.replace("\\", "/"), path_parts(entry)
    if entry.startswith("/"):
        yield posixpath.normpath(entry)
    yield from (_absolute(base, "/".join(parts)) for base in bases if parts or ".." not in entry)
    yield from (_absolute(base, entry) for base in bases if ".." in entry)
    last_split = max((at for at, part in enumerate(parts) if split_named(part)), default=len(parts) - 1)
    for start in range(1, last_split + 1):  # a part that names the split must stay, or another split would match
        yield from (_absolute(base, "/".join(parts[start:])) for base in bases)


def _labels_of(place: str) -> str:
    """The labels of a folder of photographs, or of one photograph, by Ultralytics' rule."""
    labels = "/labels/".join(f"{place}/".rsplit("/images/", 1))[:-1]
    return labels.rpartition(".")[0] + ".txt" if place.lower().endswith(SUFFIXES) else labels


def _shared_path(place: str) -> str:
    """What the paths of photographs and of their labels have in common. A file's ends with a dot."""
    neutral = "/".join("labels" if part.lower() in ("images", "labels") else part for part in place.split("/"))
    return neutral.rpartition(".")[0] + "." if place.lower().endswith(SUFFIXES) else neutral


def _absolute(root: str, place: str) -> str:
    return os.path.abspath(posixpath.join(root, place))  # noqa: PTH100 - it takes `..` out, also inside a zip


def _beside(source: Source, endings: tuple[str, ...]) -> list[File]:
    """Where the user named a label file, a `labels` folder or one split, the class list may lie just outside it."""
    above = [source.folder, *source.folder.parents][:4]
    inner = len(list(takewhile(lambda folder: folder.name == "labels" or split_named(folder.name), above)))
    folders = above[: inner + 1] if inner or source.is_file else []
    paths = (path for folder in folders if folder.is_dir() for path in sorted(folder.iterdir()))
    return [File.at(path) for path in paths if path.name.lower().endswith(endings) and path.is_file()]
