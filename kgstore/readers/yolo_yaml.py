"""A YOLO dataset that the user names by its `data.yaml`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from kgstore.readers import photographs, yolo
from kgstore.readers.source import Source, existing_file, open_source


class _Layout(msgspec.Struct):
    names: list[str] | dict[int, str] | None = None
    path: str = ""
    train: str | list[str] = ""
    val: str | list[str] = ""
    test: str | list[str] = ""


@contextmanager
def open_described(path: Path) -> Iterator[Source]:
    """The files in the folders that it lists. Another dataset, with other classes, may lie beside them."""
    file = existing_file(path)
    layout = yolo.read_yaml(file, _Layout)
    if layout.names is None:
        raise file.error("it has no `names`, as YOLO's data.yaml does")
    root = path.parent / layout.path if (path.parent / layout.path).is_dir() else path.parent
    splits = tuple(_split_of(folder) for folder in _folders(layout, root)) or ("",)
    with open_source(root) as whole:
        files = [f for f in whole.ending(".txt", *photographs.SUFFIXES) if _split_of(f.folder).startswith(splits)]
        guesses = [f for f in whole.files if f.place == "sources.json"]  # of lacq's own export
        source = Source(root, [file, *files, *guesses])
        if not yolo.recognise(source):
            raise file.error(f"the folders that it lists hold no label file inside {root}; name the dataset's folder")
        yield source


def _folders(layout: _Layout, root: Path) -> Iterator[str]:
    for listed in (layout.train, layout.val, layout.test):
        for entry in [listed] if isinstance(listed, str) else listed:
            if entry and not entry.endswith(".txt"):  # a list of photographs, which may lie anywhere
                yield entry.replace("\\", "/").removeprefix(str(root.absolute()))


def _split_of(folder: str) -> str:
    """What a split's photographs and labels have in common. Roboflow starts its folders with a `..` too many."""
    return "".join(f"{part}/" for part in folder.split("/") if part.lower() not in ("", ".", "..", "images", "labels"))
