"""A small dataset in GQA's format with 50 known names, and targets that each tend to stand on one of them."""

import json
from functools import cache

import numpy as np
import pyarrow as pa

from kgstore.features import Features
from kgstore.matrices import snapshot_of
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes
from lacq.bench.baselines import Baselines
from lacq.bench.papers.commonsense.lal import LalSettings
from lacq.bench.papers.commonsense.maml import MetaTraining
from lacq.bench.papers.commonsense.network import NetworkSettings
from lacq.bench.trial import Corpus

KNOWN = [f"known{index}" for index in range(50)]
STANDS_ON = {"cup": "known0", "hat": "known1", "fox": "known2", "owl": "known3"}


@cache
def _planted():
    random = np.random.default_rng(0)
    objects, edges = [], []
    for image in range(200):
        present = [name for index, name in enumerate(KNOWN) if index < 6 or random.random() < 0.7]
        for name, support in STANDS_ON.items():
            if random.random() < 0.5:
                present.append(name)
                if random.random() < 0.7:
                    edges.append((f"{image}-{name}", "on", f"{image}-{support}"))
        edges.append((f"{image}-known4", "near" if image else "rare", f"{image}-known5"))
        for name in present:
            box = dict(zip("xywh", random.integers(1, 100, 4).tolist(), strict=True))
            objects.append({"id": f"{image}-{name}", "image_id": str(image), "name": name, "attributes": [], **box})
    centres = {name: random.normal(size=12) for name in [*KNOWN, *STANDS_ON]}
    vectors = np.array([centres[each["name"]] + 1.5 * random.normal(size=12) for each in objects], dtype=np.float32)
    return objects, edges, vectors


@cache
def planted_corpus(*, features=True):
    objects, edges, vectors = _planted()
    images = [{"id": image, "width": 200, "height": 200} for image in {each["image_id"] for each in objects}]
    scenes = Scenes(
        pa.Table.from_pylist(images, IMAGES),
        pa.Table.from_pylist(objects, OBJECTS),
        pa.table(list(map(list, zip(*edges, strict=True))), schema=EDGES),
    )
    ids = pa.array([each["id"] for each in objects])
    return Corpus(snapshot_of(scenes), Features(ids, vectors) if features else None)


def write_planted(folder):
    """The paths of the scene graphs and of their features."""
    objects, edges, vectors = _planted()
    scenes = {}
    for each in objects:
        scene = scenes.setdefault(each["image_id"], {"width": 200, "height": 200, "objects": {}})
        scene["objects"][each["id"]] = {key: each[key] for key in ("name", "attributes", *"xywh")} | {"relations": []}
    for subject, relation, end in edges:
        scenes[subject.split("-")[0]]["objects"][subject]["relations"].append({"name": relation, "object": end})
    (folder / "sceneGraphs.json").write_text(json.dumps(scenes))
    np.savez(folder / "features.npz", ids=[each["id"] for each in objects], features=vectors)
    return folder / "sceneGraphs.json", folder / "features.npz"


def quick_baselines(protocol, budgets):
    return Baselines(
        protocol, budgets, NetworkSettings(hidden=(32,), steps=24), MetaTraining(episodes=5), LalSettings(episodes=2)
    )
