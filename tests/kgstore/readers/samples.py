"""One neutral description of scenes, written out in each format the way its own tools would."""

import csv
import json
from typing import NamedTuple
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st
from PIL import Image

WIDTH, HEIGHT = 64, 48


class Thing(NamedTuple):
    id: int
    name: str
    box: tuple[int, int, int, int]
    attributes: tuple[str, ...] = ()


class Picture(NamedTuple):
    id: int
    things: list[Thing]
    edges: list[tuple[int, str, int]]  # positions in `things`


STREET = [
    Picture(
        1, [Thing(11, "car", (2, 4, 30, 20), ("red", "parked")), Thing(12, "wheel", (4, 18, 6, 6))], [(1, "of", 0)]
    ),
    Picture(2, [Thing(21, "man", (1, 2, 10, 40)), Thing(22, "café", (20, 0, 44, 48), ("old",))], [(0, "near", 1)]),
]

hostile_words = st.text("ab Z\"'`$,\n\\é猫", min_size=1, max_size=5).filter(lambda word: word == word.strip())
plain_words = st.sampled_from(["car", "traffic light", "no", "café", "猫", "7"])
boxes = st.tuples(st.integers(0, 30), st.integers(0, 20), st.integers(1, 30), st.integers(1, 20))


@st.composite
def worlds(draw, words=plain_words):
    """Pictures in which every thing has a box of its own and is the end of an edge."""
    pictures = []
    for number in draw(st.lists(st.integers(0, 999), min_size=1, max_size=3, unique=True)):
        attributes = st.lists(plain_words, max_size=2, unique=True).map(tuple)
        drawn = draw(st.lists(boxes, min_size=2, max_size=4, unique=True))
        things = [Thing(number * 10 + at, draw(words), box, draw(attributes)) for at, box in enumerate(drawn)]
        edges = [(at, draw(words), draw(st.integers(0, at - 1))) for at in range(1, len(things))]
        pictures.append(Picture(number, things, edges))
    return pictures


def dump(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
    return path


def write_rows(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, **dialect).writerows(rows)
    return path


def xywh(thing):
    return dict(zip("xywh", thing.box, strict=True))


def names_in(world):
    return sorted({thing.name for picture in world for thing in picture.things})


def gqa_content(world):
    def entry(picture, at, thing):
        relations = [{"name": r, "object": str(picture.things[o].id)} for s, r, o in picture.edges if s == at]
        return {"name": thing.name, **xywh(thing), "attributes": thing.attributes, "relations": relations}

    return {
        str(p.id): {
            "width": WIDTH,
            "height": HEIGHT,
            "objects": {str(thing.id): entry(p, at, thing) for at, thing in enumerate(p.things)},
        }
        for p in world
    }


def gqa(folder, world):
    return dump(folder / "val_sceneGraphs.json", gqa_content(world))


def genome_object(thing):
    return {"object_id": thing.id, "names": [thing.name], **xywh(thing)}


def genome_files(folder, world):
    def edges(p):
        return [
            {"predicate": r, "subject": genome_object(p.things[s]), "object": genome_object(p.things[o])}
            for s, r, o in p.edges
        ]

    def attributes(p):
        return [genome_object(thing) | {"attributes": thing.attributes} for thing in p.things if thing.attributes]

    sizes = [{"id": p.id, "width": WIDTH, "height": HEIGHT, "url": f"photos/{p.id}.jpg"} for p in world]
    dump(folder / "image_data.json", sizes)
    dump(folder / "relationships.json", [{"image_id": p.id, "relationships": edges(p)} for p in world])
    dump(folder / "attributes.json", [{"image_id": p.id, "attributes": attributes(p)} for p in world])
    objects = [{"image_id": p.id, "objects": list(map(genome_object, p.things))} for p in world]
    return dump(folder / "objects.json", objects)


def genome_graphs(folder, world):
    def record(p):
        objects = [genome_object(thing) | {"attributes": thing.attributes} for thing in p.things]
        edges = [{"predicate": r, "subject_id": p.things[s].id, "object_id": p.things[o].id} for s, r, o in p.edges]
        return {"image_id": p.id, "objects": objects, "relationships": edges}

    return dump(folder / "scene_graphs.json", list(map(record, world)))


def vrd(folder, world):
    names, predicates = names_in(world), sorted({edge[1] for picture in world for edge in picture.edges})
    category = {name: number for number, name in enumerate(names)}

    def end(thing):
        x, y, w, h = thing.box
        return {"category": category[thing.name], "bbox": [y, y + h, x, x + w]}

    def edges(p):
        return [
            {"predicate": predicates.index(r), "subject": end(p.things[s]), "object": end(p.things[o])}
            for s, r, o in p.edges
        ]

    dump(folder / "objects.json", names)
    dump(folder / "predicates.json", predicates)
    return dump(folder / "annotations_test.json", {f"{p.id}.jpg": edges(p) for p in world})


def vrd_graphs(folder, world):
    def record(p):
        objects = [
            {"names": [t.name], "bbox": xywh(t), "attributes": [{"attribute": word} for word in t.attributes]}
            for t in p.things
        ]
        edges = [{"objects": [s, o], "relationship": r} for s, r, o in p.edges]
        return {"photo_id": p.id, "filename": f"{p.id}.jpg", "objects": objects, "relationships": edges}

    return dump(folder / "sg_test_annotations.json", list(map(record, world)))


def coco_content(world):
    category = {name: number for number, name in enumerate(names_in(world), 1)}
    return {
        "images": [{"id": p.id, "width": WIDTH, "height": HEIGHT, "file_name": f"{p.id}.png"} for p in world],
        "annotations": [
            {"id": t.id, "image_id": p.id, "category_id": category[t.name], "bbox": t.box, "iscrowd": 0}
            for p in world
            for t in p.things
        ],
        "categories": [{"id": number, "name": name} for name, number in category.items()],
    }


def coco(folder, world):
    return dump(folder / "instances.json", coco_content(world))


def yolo(folder, world):
    category = {name: number for number, name in enumerate(names_in(world))}
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    dump(folder / "data.yaml", {"names": list(category)})
    for picture in world:
        Image.new("L", (WIDTH, HEIGHT)).save(folder / "images" / f"{picture.id}.png")
        lines = [
            f"{category[name]} {(x + w / 2) / WIDTH:.6f} {(y + h / 2) / HEIGHT:.6f} {w / WIDTH:.6f} {h / HEIGHT:.6f}\n"
            for _, name, (x, y, w, h), _ in picture.things
        ]
        (folder / "labels" / f"{picture.id}.txt").write_text("".join(lines))
    return folder / "labels" / f"{world[0].id}.txt"


def voc(folder, world):
    (folder / "Annotations").mkdir(parents=True, exist_ok=True)
    for picture in world:
        objects = "".join(
            f"<object>\n<name>{escape(name)}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
            f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
            for _, name, (x, y, w, h), _ in picture.things
        )
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        (folder / "Annotations" / f"{picture.id}.xml").write_text(f"<annotation>{size}{objects}</annotation>", "utf-8")
    return folder / "Annotations" / f"{world[0].id}.xml"


def table_rows(world):
    objects = [["object_id", "image_id", "name", "x", "y", "w", "h", "attributes"]]
    objects += [[t.id, p.id, t.name, *t.box, ";".join(t.attributes)] for p in world for t in p.things]
    edges = [["subject_id", "relation", "object_id"]]
    edges += [[p.things[s].id, r, p.things[o].id] for p in world for s, r, o in p.edges]
    return objects, edges


def csv_tables(folder, world):
    objects, edges = table_rows(world)
    folder.mkdir(parents=True, exist_ok=True)
    write_rows(folder / "relations.csv", edges)
    return write_rows(folder / "objects.csv", objects)


def parquet_tables(folder, world):
    folder.mkdir(parents=True, exist_ok=True)
    for name, (header, *rows) in zip(("objects", "relations"), table_rows(world), strict=True):
        pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), header), folder / f"{name}.parquet")
    return folder / "objects.parquet"


WRITERS = [gqa, genome_files, genome_graphs, vrd, vrd_graphs, coco, yolo, voc, csv_tables, parquet_tables]
"""Each writes into a folder and returns its main file."""
