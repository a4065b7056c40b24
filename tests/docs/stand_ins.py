"""Small generated files under the names that the manual uses."""

import json
import zlib

import numpy as np
from PIL import Image

from lacq.workspace.demo_data import HEIGHT, WIDTH, write_demo_data
from lacq.workspace.embedding.recipe import DINOV2, TEXT_MODEL
from tests.kgstore.readers import samples
from tests.lacq.similarity.menagerie import write_menagerie
from tests.lacq.workspace.embedding.tiny_models import write_image_model, write_text_model

DIMENSIONS = 24
_RENAMED = {"bike": "motorcycle", "head": "helmet", "boat": "train", "horse": "truck"}
_RARE_NAMES = 30  # with over 50 names, GQA's files make a simulation
_CAR = "1043"


def write_stand_ins(folder, scratch):
    known, new = (_scenes(scratch / str(seed), images, seed) for seed, images in ((0, 40), (1, 6)))
    for number, thing in enumerate([o for o in _objects(known).values() if o["name"] == "leg"][:_RARE_NAMES]):
        thing["name"] = f"oddity {number}"
    samples.dump(folder / "gqa" / "val_sceneGraphs.json", known)
    _write_features(folder / "features.npz", known)
    _write_photographs(folder / "photos", known | new)
    world = [_picture(image_id, scene) for image_id, scene in known.items()]
    coco = samples.coco_content(world)
    coco["images"] = [image | {"width": WIDTH, "height": HEIGHT} for image in coco["images"]]
    samples.dump(folder / "instances.json", coco)
    samples.dump(folder / "detections.json", [{"image_id": p.id, "bbox": [5, 5, 20, 20], "score": 0.9} for p in world])
    samples.vrd(folder / "vrd", world)
    vehicles = [object_id for object_id, thing in _objects(known).items() if thing["name"] in ("car", "bus")]
    (folder / "vehicles.txt").write_text("\n".join(vehicles[:5]))
    _write_features(folder / "new.npz", new)
    samples.dump(folder / "new.json", new)
    for path in write_menagerie(folder / "awa", anchors=7, targets=2, images=20).glob("*classes.txt"):
        path.write_text(path.read_text().replace("kind008", "zebra"))
    (folder / "ask_a_model.py").write_text("import json\nprint(json.loads(input())['choices'][1]['key'])\n")
    write_text_model(folder / TEXT_MODEL)  # a folder of that name is found before the Hub is asked
    write_image_model(folder / DINOV2)


def _scenes(folder, images, seed):
    """The demo's, with numbers for ids, and with the classes and the relation that the manual teaches."""
    scenes = json.loads(write_demo_data(folder, images=images, seed=seed).scenes.read_bytes())
    things = _objects(scenes)
    ids = {old: str(number) for number, old in enumerate(things, start=10_000 * (seed + 1))}
    if not seed:
        ids[next(old for old, thing in things.items() if thing["name"] == "car")] = _CAR
    for old, thing in things.items():
        thing["name"] = _RENAMED.get(thing["name"], thing["name"])
        for edge in list(thing["relations"]):
            if thing["name"] == "helmet" and things[edge["object"]]["name"] == "person":
                things[edge["object"]]["relations"].append({"name": "wear", "object": ids[old]})
            edge["object"] = ids[edge["object"]]
    return {
        str(number): scene | {"objects": {ids[old]: thing for old, thing in scene["objects"].items()}}
        for number, scene in enumerate(scenes.values(), start=100 * seed + 1)
    }


def _objects(scenes):
    return {object_id: thing for scene in scenes.values() for object_id, thing in scene["objects"].items()}


def _picture(image_id, scene):
    ids, things = list(scene["objects"]), list(scene["objects"].values())
    edges = [(at, edge["name"], ids.index(edge["object"])) for at, o in enumerate(things) for edge in o["relations"]]
    boxed = [samples.Thing(int(i), o["name"], tuple(map(o.get, "xywh"))) for i, o in zip(ids, things, strict=True)]
    return samples.Picture(int(image_id), boxed, edges)


def _look(thing):
    return np.random.default_rng(zlib.crc32(thing["name"].encode()))


def _write_features(path, scenes):
    things = _objects(scenes)
    centres = np.array([_look(thing).normal(size=DIMENSIONS) for thing in things.values()])
    np.savez(path, ids=list(things), features=np.random.default_rng(0).normal(centres).astype(np.float32))


def _write_photographs(folder, scenes):
    folder.mkdir()
    for image_id, scene in scenes.items():
        photograph = Image.new("RGB", (WIDTH, HEIGHT))
        for thing in scene["objects"].values():
            x, y, w, h = map(thing.get, "xywh")
            photograph.paste(tuple(_look(thing).integers(256, size=3)), (x, y, x + w, y + h))
        photograph.resize((WIDTH // 4, HEIGHT // 4)).save(folder / f"{image_id}.png")
