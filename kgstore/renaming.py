"""Counting and merging the names of objects."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column, with_columns
from kgstore.scenes import Scenes


def by_frequency(names: Column) -> list[str]:
    """The distinct names, most frequent first, and ties by name."""
    counted = pc.value_counts(names.drop_null()).to_pylist()
    return [name for _, name in sorted((-entry["counts"], entry["values"]) for entry in counted)]


def substituted(words: Column, synonyms: Mapping[str, str]) -> Column:
    if not synonyms:
        return words
    found = pc.index_in(words, value_set=pa.array(synonyms.keys(), pa.string()))
    return pc.coalesce(pa.array(synonyms.values(), pa.string()).take(found), words)


def renamed(scenes: Scenes, synonyms: Mapping[str, str]) -> Scenes:
    return replace(scenes, objects=with_columns(scenes.objects, name=substituted(scenes.objects["name"], synonyms)))
