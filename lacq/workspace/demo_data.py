"""A small generated dataset of streets, parks, beaches and rooms, with simulated features."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

WIDTH, HEIGHT = 640, 480
_DIMENSIONS = 24
_ANNOTATED = 0.6  # the share of true edges and attributes that get written down
_NOISE = 0.8

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Thing:
    """A kind of object: its usual size, what it stands in or on, and what belongs to it."""

    name: str
    size: tuple[int, int]
    relation: str
    attributes: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    looks_like: str | None = None


CAR = Thing("car", (130, 60), "on", ("parked", "red", "silver"), ("wheel", "wheel", "window"))
BUS = Thing("bus", (210, 110), "on", ("red", "large"), ("wheel", "window", "window"), looks_like="car")
BIKE = Thing("bike", (70, 50), "on", ("parked", "black"), ("wheel",))
PERSON = Thing("person", (40, 110), "on", ("standing", "walking"), ("head", "leg"))
DOG = Thing("dog", (60, 40), "on", ("brown", "small"), ("head", "tail"))
HORSE = Thing("horse", (130, 100), "on", ("brown", "standing"), ("head", "leg", "tail"), looks_like="dog")
BENCH = Thing("bench", (100, 45), "on", ("wooden",), ("leg",))
BOAT = Thing("boat", (120, 45), "in", ("white", "wooden"), ("window",), looks_like="car")
BIRD = Thing("bird", (30, 22), "in", ("flying", "small"))
KITE = Thing("kite", (45, 50), "in", ("colorful", "flying", "red"), ("tail",), looks_like="bird")
CLOUD = Thing("cloud", (130, 40), "in", ("white", "large"))
CHAIR = Thing("chair", (60, 95), "on", ("wooden", "black"), ("leg",), looks_like="bench")
LAMP = Thing("lamp", (30, 70), "on", ("white",))
CLOCK = Thing("clock", (40, 40), "on", ("round", "white"))

# Each place has an upper and a lower backdrop, and the things that may be found against each.
PLACES: tuple[dict[str, tuple[Thing, ...]], ...] = (
    {"sky": (CLOUD, BIRD), "road": (CAR, CAR, BUS, BIKE, PERSON, DOG)},
    {"sky": (CLOUD, BIRD, KITE), "grass": (PERSON, DOG, HORSE, BENCH, BIKE)},
    {"sky": (CLOUD, BIRD, KITE), "water": (BOAT, BOAT, PERSON)},
    {"wall": (CLOCK, LAMP), "floor": (CHAIR, PERSON, DOG)},
)
KNOWN = ("sky", "road", "grass", "water", "wall", "floor", "wheel", "window", "head", "leg", "tail", "person")


@dataclass(frozen=True)
class DemoFiles:
    scenes: Path
    features: Path
    known: Path


def write_demo_data(folder: Path, *, images: int = 400, seed: int = 0) -> DemoFiles:
    """Write GQA-format scenes, their features, and the list of names that a learner may know."""
    rng = np.random.default_rng(seed)
    scenes = {f"img{number}": _scene(f"img{number}", rng) for number in range(images)}
    names = {object_id: o["name"] for scene in scenes.values() for object_id, o in scene["objects"].items()}
    centres = _class_centres(rng)
    vectors = np.array([centres[name] for name in names.values()]) + rng.normal(0, _NOISE, (len(names), _DIMENSIONS))
    files = DemoFiles(folder / "sceneGraphs.json", folder / "simulated.npz", folder / "known.txt")
    folder.mkdir(parents=True, exist_ok=True)
    files.scenes.write_bytes(msgspec.json.encode(scenes))
    np.savez(files.features, ids=np.array(list(names)), features=vectors.astype(np.float32))
    files.known.write_text("\n".join(KNOWN), encoding="utf-8")
    return files


def _class_centres(rng: np.random.Generator) -> dict[str, np.ndarray]:
    things = {thing.name: thing for place in PLACES for group in place.values() for thing in group}
    own = {name: rng.normal(0, 0.6, _DIMENSIONS) for name in sorted({*KNOWN, *things})}
    twins = {name: 0.8 * own[t.looks_like] + 0.5 * own[name] for name, t in things.items() if t.looks_like}
    return own | twins


def _scene(image_id: str, rng: np.random.Generator) -> dict[str, Any]:
    objects: dict[str, dict[str, Any]] = {}

    def add(name: str, box: Box, attributes: tuple[str, ...] = (), edge: tuple[str, str] | None = None) -> str:
        object_id = f"{image_id}-{len(objects)}"
        objects[object_id] = {
            "name": name,
            **dict(zip("xywh", map(round, box), strict=True)),
            "attributes": [str(rng.choice(attributes))] if attributes and rng.random() < _ANNOTATED else [],
            "relations": [{"name": edge[0], "object": edge[1]}] if edge and rng.random() < _ANNOTATED else [],
        }
        return object_id

    horizon = HEIGHT * rng.uniform(0.35, 0.55)
    halves: list[Box] = [(0, 0, WIDTH, horizon), (0, horizon, WIDTH, HEIGHT - horizon)]
    for (backdrop, things), area in zip(PLACES[rng.integers(len(PLACES))].items(), halves, strict=True):
        backdrop_id = add(backdrop, area)
        for thing in (things[index] for index in rng.integers(len(things), size=rng.integers(1, 4))):
            box = _somewhere_in(area, np.multiply(thing.size, rng.uniform(0.7, 1.3, 2)), rng)
            thing_id = add(thing.name, box, thing.attributes, (thing.relation, backdrop_id))
            for part in thing.parts:
                add(part, _somewhere_in(box, np.multiply(box[2:], 0.3), rng), edge=("of", thing_id))
    return {"width": WIDTH, "height": HEIGHT, "objects": objects}


def _somewhere_in(area: Box, size: np.ndarray, rng: np.random.Generator) -> Box:
    x, y = area[:2] + (area[2:] - size) * rng.random(2)
    return float(x), float(y), float(size[0]), float(size[1])
