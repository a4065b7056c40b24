"""Creating a load's images, objects and edges in Neo4j, a batch of whole images to a transaction."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.graph import positions
from kgstore.progress import Progress
from kgstore.rules.cypher import relation_type
from kgstore.scenes import BOX_COLUMNS, Scenes
from kgstore.stores import neo4j_packs
from kgstore.stores.database import Run
from kgstore.stores.neo4j_connection import Neo4jConnection
from kgstore.stores.tallies import images_of, with_tallies

BATCH = 10_000  # objects and edges in a transaction
_THREADS = 3  # so that two cores stay busy while one transaction waits for the disk

_IMAGE = ("id", "width", "height", "file", "objects", "relations", "shapes", "tokens")
_CREATE = f"""
UNWIND range(0, size($images.id) - 1) AS k
CREATE (i:Image {{title: $images.id[k], {", ".join(f"{name}: $images.{name}[k]" for name in _IMAGE)},
    workspace: $workspace, since: $number, pack: $pack}})
WITH collect(i) AS images
CALL (images) {{
    UNWIND range(0, size($id) - 1) AS k
    WITH k, images[$image[k]] AS i
    CREATE (o:Object {{name: $name[k], workspace: $workspace, x: $x[k], y: $y[k], w: $w[k], h: $h[k], id: $id[k],
        attributes: $attributes[k]}})-[:IN_IMAGE]->(i)
    RETURN collect(o) AS objects
}}
UNWIND range(0, size($relation) - 1) AS k
WITH k, objects[$subject[k]] AS a, objects[$object[k]] AS b
CREATE (a)-[:$($types[$relation[k]])]->(b)"""


def create(connection: Neo4jConnection, scenes: Scenes, number: int, progress: Progress) -> None:
    """Write the scenes with `since = number`."""
    batches = _Batches(scenes)

    def send(first: int, last: int) -> int:
        pack = uuid.uuid4().hex
        objects, edges, columns = batches.between(first, last)

        def work(run: Run) -> None:
            if neo4j_packs.add(run, pack, objects, edges):
                run(_CREATE, number=number, pack=pack, **columns)

        connection.write(work)
        return last

    pool = ThreadPoolExecutor(_THREADS)
    try:
        for done in pool.map(send, batches.cuts[:-1], batches.cuts[1:]):
            progress("Loading", done, len(scenes.images))
    finally:
        pool.shutdown(cancel_futures=True)


class _Batches:
    """Scenes cut into runs of whole images. Rows refer to others by position, so that nothing is looked up."""

    def __init__(self, scenes: Scenes) -> None:
        self._objects, self._edges = scenes.objects.combine_chunks(), scenes.edges.combine_chunks()
        image_of, image_of_edge = images_of(scenes)
        self._images = with_tallies(scenes, image_of, image_of_edge)
        self._orders = [np.argsort(images, kind="stable") for images in (image_of, image_of_edge)]
        self._starts = [np.r_[0, np.cumsum(self._images[column])] for column in ("objects", "relations")]
        sizes = np.sum(self._starts, axis=0) + np.arange(len(self._images) + 1)
        self.cuts = sorted({*np.searchsorted(sizes, np.arange(0, sizes[-1], BATCH)).tolist(), len(self._images)})

    def between(self, first: int, last: int) -> tuple[pa.Table, pa.Table, dict[str, object]]:
        """Some images' objects and edges, and the parameters that create them."""
        objects, edges = (
            table.take(order[starts[first] : starts[last]])
            for table, order, starts in zip((self._objects, self._edges), self._orders, self._starts, strict=True)
        )
        images, ids = self._images[first:last], objects["id"].combine_chunks()
        relations = edges["relation"].combine_chunks().dictionary_encode()
        columns = {
            "images": images.to_pydict(),
            "image": np.repeat(np.arange(len(images)), images["objects"]).tolist(),
            **_compact(objects),
            "subject": positions(edges["subject_id"], ids).tolist(),
            "object": positions(edges["object_id"], ids).tolist(),
            "relation": np.asarray(relations.indices).tolist(),
            "types": [relation_type(name) for name in relations.dictionary.to_pylist()],
        }
        return objects, edges, columns


def _compact(objects: pa.Table) -> dict[str, list[Any]]:
    """Neo4j stores a small integer in half the room of a float, and a missing list in none."""
    columns = objects.select(["id", "name"]).to_pydict()
    for name in BOX_COLUMNS:
        values = objects[name]
        is_whole = pc.all(pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 1 << 24))).as_py()
        columns[name] = (values.cast(pa.int64()) if is_whole else values).to_pylist()
    return {**columns, "attributes": [words or None for words in objects["attributes"].to_pylist()]}
