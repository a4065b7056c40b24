"""The speed benchmark's input: a GQA file repeated under new ids, with simulated features."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from kgstore.errors import InputError
from kgstore.matrices import snapshot_of
from kgstore.readers import gqa, read_dataset
from lacq.bench.trial import KNOWN
from lacq.core.draws import generator

_DIMENSIONS = 64


@dataclass(frozen=True)
class Input:
    """One size of data in a scratch folder, and the classes to learn on it."""

    folder: Path
    objects: int
    names: tuple[str, ...]

    @property
    def scenes(self) -> Path:
        return self.folder / "sceneGraphs.json"

    @property
    def features(self) -> Path:
        return self.folder / "simulated.npz"


def write_input(source: Path, folder: Path, copies: int, classes: int) -> Input:
    """The copies are identical, so they serve for timing alone."""
    dataset = read_dataset(source)
    snapshot = snapshot_of(dataset.scenes)
    names = tuple(name for name, _ in snapshot.by_frequency()[KNOWN : KNOWN + classes])
    if dataset.format != gqa.FORMAT or dataset.known is None or not names or source.suffix == ".zip":
        raise InputError(f"{source}: the speed benchmark needs GQA's JSON, fully named, with more than {KNOWN} names")
    scenes: dict[str, Any] = {}
    for file in sorted(source.glob("*sceneGraphs.json")) if source.is_dir() else [source]:
        scenes |= msgspec.json.decode(file.read_text(encoding="utf-8-sig"))
    made = Input(folder, copies * len(snapshot.name_of), names)
    prefixes = [str(100 + copy) for copy in range(copies)]
    folder.mkdir()
    with made.scenes.open("wb") as stream:
        for opening, prefix in zip(b"{" + b"," * copies, prefixes, strict=False):
            copy = {prefix + image_id: _renamed(scene, prefix) for image_id, scene in scenes.items()}
            stream.write(bytes([opening]) + msgspec.json.format(msgspec.json.encode(copy), indent=0)[1:-1])
        stream.write(b"}")
    rng, ids = generator(0, "features"), snapshot.nameless.object_ids.to_pylist()
    vectors = rng.standard_normal((made.objects, _DIMENSIONS), dtype=np.float32)
    vectors += rng.normal(0, 0.4, (len(snapshot.names), _DIMENSIONS))[np.tile(snapshot.name_of, copies)]
    np.savez(made.features, ids=[prefix + i for prefix in prefixes for i in ids], features=vectors.astype(np.float16))
    return made


def _renamed(scene: dict[str, Any], prefix: str) -> dict[str, Any]:
    def renamed_object(thing: dict[str, Any]) -> dict[str, Any]:
        edges = thing.get("relations") or []
        edges = edges.values() if isinstance(edges, dict) else edges
        return thing | {"relations": [edge | {"object": f"{prefix}{edge['object']}"} for edge in edges]}

    return scene | {"objects": {prefix + i: renamed_object(thing) for i, thing in scene["objects"].items()}}
