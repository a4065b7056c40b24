"""The `data.yaml` of a YOLO export: its splits and names, after whatever else the user's own file said."""

import posixpath
from collections.abc import Iterator

import yaml

from kgstore.source_records import SourceHeader
from kgstore.splits import SPLITS, TRAIN, parts_of
from kgstore.writers.destinations import Member
from kgstore.writers.image_files import ImageFiles

_REWRITTEN = {*SPLITS, "valid", "validation", "minival", "path", "download", "names", "nc", "kpt_shape"}


def describe(images: list[ImageFiles], names: dict[int, str], header: SourceHeader) -> Iterator[Member]:
    """A split is its folders, or a list of photographs where those folders hold others too."""
    own = dict(_entries(header.text))
    settings: dict[str, object] = {}
    for split in SPLITS:
        is_member = [split in (parts_of(image.split) or [TRAIN]) for image in images]
        members, others = ([i for i, is_in in zip(images, is_member, strict=True) if is_in == side] for side in (1, 0))
        folders, other_folders = ({posixpath.dirname(photograph_place(i)) for i in side} for side in (members, others))
        folders = {each for each in folders if not any(each.startswith(f"{outer}/") for outer in folders)}
        if any(f"{other}/".startswith(f"{folder}/") for folder in folders for other in other_folders):
            settings[split] = f"{split}.txt"
            yield f"{split}.txt", [f"./{photograph_place(image)}\n".encode() for image in members]
        elif folders:
            settings[split] = sorted(folders) if len(folders) > 1 else folders.pop()
    if "nc" in own:
        settings["nc"] = len(names)
    if header.keypoints:
        settings["kpt_shape"] = list(header.keypoints)
    settings["names"] = list(names.values()) if isinstance(own.get("names"), yaml.SequenceNode) else names
    text = yaml.safe_dump(settings, sort_keys=False, encoding="utf-8")
    kept = [(yaml.ScalarNode("tag:yaml.org,2002:str", key), node) for key, node in own.items() if key not in _REWRITTEN]
    rest = yaml.serialize(yaml.MappingNode("tag:yaml.org,2002:map", kept, flow_style=False), encoding="utf-8")
    yield "data.yaml", [text, rest if kept else b""]


def photograph_place(image: ImageFiles) -> str:
    """Ultralytics finds a photograph's labels by putting `labels` for the last `images` in its path."""
    return "/images/".join(f"/{image.folder}/".rsplit("/labels/", 1))[1:] + image.photograph_name


def _entries(text: str) -> Iterator[tuple[str, yaml.Node]]:
    """As nodes, so that each value is written again as it was spelled."""
    root = yaml.compose(text, yaml.SafeLoader)
    yield from ((key.value, value) for key, value in root.value) if isinstance(root, yaml.MappingNode) else ()
