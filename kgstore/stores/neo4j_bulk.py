"""Writing many rows into Neo4j.

A load is too large for one transaction. Its images are written with `since`, the load's number, and those that
they replace get it as `until`. Readers go by the workspace's count of loads, so one commit switches them all.
"""

import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.errors import StoreError
from kgstore.graph import positions
from kgstore.progress import Progress
from kgstore.rules.cypher import relation_type
from kgstore.scenes import BOX_COLUMNS, Scenes
from kgstore.stores import neo4j_packs, queries
from kgstore.stores.database import Run
from kgstore.stores.tallies import images_of, with_tallies

if TYPE_CHECKING:
    from kgstore.stores.neo4j import Neo4j

BATCH = 10_000  # objects and edges in a transaction
_THREADS = 3  # so that two cores stay busy while one transaction waits for the disk
_SWEEP = 100  # images deleted in a transaction

_INDEXES = {
    f"lacq_{label.lower()}_{key}": f"FOR (n:{label}) ON (n.workspace, n.{key})"
    for label, key in (("Object", "id"), ("Object", "name"), ("Image", "shapes"))
}
_WORKSPACE = "MATCH (w:Workspace {lacq_key: $workspace})"
_STORED = "MATCH (i:Image {workspace: $workspace})"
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
_DELETE = """
UNWIND $images AS image MATCH (i:Image {workspace: $workspace}) WHERE elementId(i) = image
OPTIONAL MATCH (o:Object {workspace: $workspace})-[:IN_IMAGE]->(i)
DETACH DELETE o, i"""
_LABELLED = f"""
{_WORKSPACE} MATCH (c:Class {{lacq_key: $workspace + ':' + $name}})
WITH c, w.loads AS loads
UNWIND $rows AS r
MATCH (o:Object {{workspace: $workspace, id: r[0]}})-[:IN_IMAGE]->(i)
WHERE {queries.VISIBLE.replace("$", "")}"""
_LABEL_OBJECTS = f"{_LABELLED} CREATE (o)-[:LABELLED {{probability: r[2], source: r[3]}}]->(c) RETURN count(*)"
_LABEL_PAIRS = f"""{_LABELLED}
MATCH (other:Object {{workspace: $workspace, id: r[1]}})-[:IN_IMAGE]->(i)
CREATE (o)-[:LEARNED {{name: $name, probability: r[2], source: r[3]}}]->(other) RETURN count(*)"""


def load(database: "Neo4j", scenes: Scenes, commit: Callable[[Run], None], progress: Progress) -> None:
    with _only_loader(database):
        database.read(queries.LOCK)
        ((loads, untidy),) = database.read(f"{_WORKSPACE} RETURN w.loads, w.untidy")
        if untidy:
            progress("Clearing an interrupted load", 0, None)
            _tidy(database, loads)
        number = loads + 1
        database.read(f"{_WORKSPACE} SET w.untidy = true")
        if loads:
            ids = scenes.images["id"].to_pylist()
            database.read(f"{_STORED} WHERE i.id IN $ids SET i.until = $number", ids=ids, number=number)
        _stage(database, scenes, number, progress)
        progress("Indexing", 0, None)
        _index(database)

        def reveal(run: Run) -> None:
            if run(f"{_WORKSPACE} SET w.untidy = true RETURN w.loads") == [[number]]:
                return  # a second try, after the first was committed
            commit(run)
            if run(f"{_STORED} WHERE i.since = $number RETURN count(*)", number=number) != [[len(scenes.images)]]:
                raise StoreError("an interrupted ingest was still writing to Neo4j; run this one again")
            run(f"{_WORKSPACE} SET w.loads = $number", number=number)

        database.write(reveal)
        with suppress(StoreError):  # the data is in, and the next load tidies up
            _tidy(database, number)


def label(run: Run, name: str, labels: pa.Table) -> None:
    query = _LABEL_OBJECTS if labels["other_id"].null_count else _LABEL_PAIRS
    if run(query, name=name, rows=_rows(labels))[0][0] != len(labels):
        raise StoreError(f"some labels of {name!r} are for objects that are not in the store")


def clear(database: "Neo4j") -> None:
    with _only_loader(database):
        for kind in ("Workspace", "Answer", "Rule"):
            database.read(f"MATCH (n:{kind} {{workspace: $workspace}}) DETACH DELETE n")
        _delete_images(database, "true", 0)
        database.read("MATCH (n:Class {workspace: $workspace}) DETACH DELETE n")


def _only_loader(database: "Neo4j") -> AbstractContextManager[None]:
    """Others wait for this key's lock. The node is never committed, so the lock goes when its holder dies."""
    return database.holding("MERGE (:Load {lacq_key: $workspace})")


def _stage(database: "Neo4j", scenes: Scenes, number: int, progress: Progress) -> None:
    batches = _Batches(scenes)

    def send(first: int, last: int) -> int:
        pack = uuid.uuid4().hex
        objects, edges, columns = batches.between(first, last)

        def work(run: Run) -> None:
            if neo4j_packs.add(run, pack, objects, edges):
                run(_CREATE, number=number, pack=pack, **columns)

        database.write(work)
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


def _index(database: "Neo4j") -> None:
    """Building the indexes after a server's first load is quicker than keeping them up during it."""
    creations = [f"CREATE INDEX {name} IF NOT EXISTS {keys}" for name, keys in _INDEXES.items()]
    database.write(lambda run: [run(creation) for creation in creations])
    database.read(
        "UNWIND $names AS name CALL db.awaitIndex(name, 3600) RETURN count(*)",
        names=list(_INDEXES),
    )


def _tidy(database: "Neo4j", loads: int) -> None:
    """Delete the images that are not visible, and reprieve those that an unfinished load meant to replace."""
    _delete_images(database, f"NOT ({queries.VISIBLE})", loads)
    database.read(f"{_STORED} WHERE i.until IS NOT NULL SET i.until = NULL")
    database.read(f"{_WORKSPACE} SET w.untidy = false")


def _delete_images(database: "Neo4j", condition: str, loads: int) -> None:
    ((images,),) = database.read(f"{_STORED} WHERE {condition} RETURN collect(elementId(i))", loads=loads)
    for first in range(0, len(images), _SWEEP):
        database.read(_DELETE, images=images[first : first + _SWEEP])
    database.read(neo4j_packs.DELETE_UNUSED)


def _rows(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))
