"""Which recipe made a workspace's features.

An ingest may add or replace features, so the record lists a checksum of every vector that the recipe made.
"""

import zlib

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from kgstore.features import Features
from kgstore.files import atomic_write
from kgstore.graph import Rows
from lacq.embedding.recipe import Recipe
from lacq.storage.workspace import Workspace

RECORD = "embedding.safetensors"


def recipe_of(workspace: Workspace, features: Features | None) -> Recipe | None:
    """None unless one recipe made all of these features."""
    if features is None:
        return None
    try:
        with safe_open(workspace.path / RECORD, "numpy") as record:
            recipe, made = msgspec.json.decode(record.metadata()["recipe"], type=Recipe), record.get_tensor("checksums")
    except (FileNotFoundError, SafetensorError):
        return None
    return recipe if np.isin(_checksums(features), made).all() else None


def record(workspace: Workspace, recipe: Recipe, features: Features) -> None:
    metadata = {"recipe": msgspec.json.encode(recipe).decode()}
    with atomic_write(workspace.path / RECORD) as stream:
        stream.write(save({"checksums": _checksums(features)}, metadata))


def _checksums(features: Features) -> Rows:
    return np.fromiter((zlib.crc32(vector.data) for vector in features.vectors), np.uint32, len(features.vectors))
