"""Hypothesis strategies for small scenes and rules, over so few words that rules often match."""

from itertools import pairwise
from random import Random

import pyarrow as pa
from hypothesis import strategies as st

from kgstore.rules.everyday import EVERYDAY_PREDICATES
from kgstore.rules.geometry import BOX_PREDICATES
from kgstore.rules.rule import MAX_ATOMS, Atom, Kind, Rule
from kgstore.scenes import BOX_COLUMNS, EDGES, IMAGES, OBJECTS, Scenes

NAMES = ("car", "wheel", "o'clock")
RELATIONS = ("on", "On", "uses", "wearing")
ATTRIBUTES = ("red", "très grand")
HOSTILE = (
    'it\'s "x"',
    "`) DETACH DELETE n //",
    "$workspace",
    "two\nlines",
    "\\u0060 \\u0027 \\\\u0041 \\",
    "自行车 🚲",
    "a&b#c%20+",
    "[1, 2]",
)

_LENGTHS = (2.0, 10.0, 12.5, 40.0, 90.0)
_CORNERS = (0.0, 1.0, 10.0, 37.5)
_BOX_NAMES = {arity: [name for name, box in BOX_PREDICATES.items() if box.arity == arity] for arity in (1, 2)}


def scenes_of(objects, edges=(), size=(100.0, 100.0)):
    """Scenes from (id, image id, name) or whole rows as dicts, and (subject, relation, object)."""
    rows = [row if isinstance(row, dict) else dict(zip(OBJECTS.names, row, strict=False)) for row in objects]
    image_ids = dict.fromkeys(row["image_id"] for row in rows)
    return Scenes(
        pa.Table.from_pylist([{"id": image, "width": size[0], "height": size[1]} for image in image_ids], IMAGES),
        pa.Table.from_pylist([{"attributes": [], **row} for row in rows], OBJECTS),
        pa.Table.from_pylist([dict(zip(EDGES.names, edge, strict=True)) for edge in edges], EDGES),
    )


def crowd(count, image="crowd"):
    """One image with this many boxes, at the same density whatever their number. One box covers it all."""
    random, side = Random(0), 30 * count**0.5
    boxes = [(0.0, 0.0, side, side)]
    boxes += [
        (*(random.uniform(0, side) for _ in "xy"), *(random.uniform(5, 40) for _ in "wh")) for _ in range(count - 1)
    ]
    rows = [
        {"id": f"{image}.{at}", "image_id": image, "name": random.choice(["car", "wheel", None])}
        | {"attributes": ["red"] * (at % 3 == 0), **dict(zip(BOX_COLUMNS, box, strict=True))}
        for at, box in enumerate(boxes)
    ]
    return scenes_of(rows, [(a["id"], "on", b["id"]) for a, b in pairwise(rows[::2])], size=(side, side))


def rows_of(scenes):
    """A value that is equal for scenes that differ only in the order of their rows."""
    return [sorted(table.to_pylist(), key=repr) for table in (scenes.images, scenes.objects, scenes.edges)]


@st.composite
def scenes(draw, max_images=3, max_objects=8):
    images, objects, edges = [], [], []
    random = Random(draw(st.integers(0, 999)))  # hypothesis favours repeats, among which few rules match
    for image in map(str, range(draw(st.integers(1, max_images)))):
        width, height = draw(st.sampled_from([(100.0, 100.0), (120.5, 60.0), (None, None)]))
        images.append({"id": image, "width": width, "height": height, "file": draw(st.sampled_from([None, "a.jpg"]))})
        ids = [f"{image}.{number}" for number in range(max_objects - draw(st.integers(0, max_objects)))]
        for object_id in ids:
            box = (
                [*random.choices(_CORNERS, k=2), *random.choices(_LENGTHS, k=2)]
                if random.random() < 0.9
                else [None] * 4
            )
            name = random.choice([*NAMES, None])
            attributes = random.sample(ATTRIBUTES, random.randint(0, len(ATTRIBUTES)))
            row = {"id": object_id, "image_id": image, "name": name, "attributes": attributes}
            objects.append(row | dict(zip(BOX_COLUMNS, box, strict=True)))
        possible = [(a, relation, b) for a in ids for relation in RELATIONS for b in ids if a != b]
        chosen = random.sample(possible, round(len(possible) * draw(st.sampled_from([0.4, 0.1, 0.7]))))
        edges += [dict(zip(EDGES.names, edge, strict=True)) for edge in chosen]
    return Scenes(*map(pa.Table.from_pylist, (images, objects, edges), (IMAGES, OBJECTS, EDGES)))


def _atoms(*variables):
    words = {Kind.RELATION: RELATIONS} if len(variables) == 2 else {Kind.CLASS: NAMES, Kind.ATTRIBUTE: ATTRIBUTES}
    words[Kind.BOX] = _BOX_NAMES[len(variables)]
    if len(variables) == 2:
        words[Kind.EVERYDAY] = list(EVERYDAY_PREDICATES)
    places = st.permutations(variables).map(tuple)
    atoms = [st.builds(Atom, st.just(kind), st.sampled_from(names), places) for kind, names in words.items()]
    unions = st.builds(Atom.of_classes, st.sets(st.sampled_from(NAMES), min_size=2), st.just(variables[0]))
    return st.one_of(*atoms, *[unions] * (len(variables) == 1))


@st.composite
def rules(draw, arities=(1, 2)):
    arity = draw(st.sampled_from(arities))
    count = draw(st.integers(arity, 4))
    body = [draw(_atoms(draw(st.integers(0, variable - 1)), variable)) for variable in range(1, count)]
    places = st.lists(st.integers(0, count - 1), min_size=1, max_size=2, unique=True)
    extra = draw(st.lists(places, min_size=0 if body else 1, max_size=MAX_ATOMS - len(body)))
    return Rule("target", tuple(body + [draw(_atoms(*variables)) for variables in extra]), arity)
