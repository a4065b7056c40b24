"""Which recipe made a workspace's features.

An ingest may add or replace features, so the record lists a checksum of every vector that the recipe made.
"""

import zlib

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from kgstore.features import Features
from kgstore.files import atomic_write
from kgstore.graph import Rows
from lacq.workspace.embedding.recipe import Recipe
from lacq.workspace.workspace import Workspace

RECORD = "embedding.safetensors"


def recipe_of(workspace: Workspace, features: Features | None) -> Recipe | None:
    """None unless one recipe made all of these features."""
    if features is None or (recipe := recorded_recipe(workspace)) is None:
        return None
    return recipe if np.isin(_checksums(features), load_file(workspace.path / RECORD)["checksums"]).all() else None


def recorded_recipe(workspace: Workspace) -> Recipe | None:
    """Quick, but an ingest may have replaced the features that it made."""
    try:
        with safe_open(workspace.path / RECORD, "numpy") as record:
            return msgspec.json.decode(record.metadata()["recipe"], type=Recipe)
    except (FileNotFoundError, SafetensorError):
        return None


def drop_if_outdated(workspace: Workspace, features: Features | None) -> None:
    if recipe_of(workspace, features) is None:
        (workspace.path / RECORD).unlink(missing_ok=True)


def record(workspace: Workspace, recipe: Recipe, features: Features) -> None:
    metadata = {"recipe": msgspec.json.encode(recipe).decode()}
    with atomic_write(workspace.path / RECORD) as stream:
        stream.write(save({"checksums": _checksums(features)}, metadata))


def _checksums(features: Features) -> Rows:
    return np.fromiter((zlib.crc32(vector.data) for vector in features.vectors), np.uint32, len(features.vectors))
