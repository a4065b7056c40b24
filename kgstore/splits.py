"""The training, validation and test splits, as file and folder names state them."""

import re
from collections.abc import Iterable
from functools import lru_cache

TRAIN, VAL, TEST = SPLITS = ("train", "val", "test")
_NAME = re.compile(r"(?:(train)(?:ing)?|(?:mini)?(val)(?:id|idation)?|(test)(?:ing|-dev)?)[-_]?\d*")


def split_named(word: str) -> str | None:
    """The split that a word such as `valid` or `train2017` stands for."""
    found = _NAME.fullmatch(word.lower())
    return found[found.lastindex or 0] if found else None


@lru_cache(maxsize=4096)
def split_of_folder(folder: str) -> str | None:
    """The split that the innermost such part of a path names."""
    return next(filter(None, map(split_named, reversed(folder.split("/")))), None)


def split_of_file(stem: str, folder: str) -> str | None:
    """The split of a file that annotates many images, such as `instances_val2017` or `valid/_annotations`."""
    return combined(map(split_named, re.split(r"[-_. ]", stem))) or split_of_folder(folder)


def combined(splits: Iterable[str | None]) -> str | None:
    """Several splits as one text, such as `train+val`, or None for none."""
    named = {part for split in splits for part in parts_of(split)}
    return "+".join(split for split in SPLITS if split in named) or None


def parts_of(split: str | None) -> list[str]:
    return split.split("+") if split else []


def are_disjoint(one: str | None, other: str | None) -> bool:
    """Whether two splits have no part in common. False where either is unknown."""
    return bool(one and other) and one != other and set(parts_of(one)).isdisjoint(parts_of(other))
