"""Neo4j as a store. Workspaces share its one database, and each node has the id of its workspace.

A load is too large for one transaction. Its images are written with `since`, the load's number, and those that
they replace get it as `until`. Readers go by the workspace's count of loads, so one commit switches them all.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import pyarrow as pa

from kgstore.errors import StoreError
from kgstore.progress import Progress
from kgstore.rules.cypher import SEEMS_TO, typed_edge, typed_link
from kgstore.scenes import Scenes
from kgstore.stores import neo4j_bulk, neo4j_packs, queries
from kgstore.stores.database import Run
from kgstore.stores.neo4j_connection import Neo4jConnection

_IMAGES_PER_DELETE = 100

_INDEXES = {
    f"lacq_{label.lower()}_{key}": f"FOR (n:{label}) ON (n.workspace, n.{key})"
    for label, key in (("Object", "id"), ("Object", "name"), ("Image", "shapes"))
}
_WORKSPACE = "MATCH (w:Workspace {lacq_key: $workspace})"
_STORED = "MATCH (i:Image {workspace: $workspace})"
# Other loads wait for this key's lock. The node is never committed, so the lock goes when its holder dies.
_LOCK_LOADS = "MERGE (:Load {lacq_key: $workspace})"
_SET_TALLIES = f"{_STORED} WITH i, $by_id[i.id] AS tallies WHERE tallies IS NOT NULL SET i += tallies"
_DELETE = """
UNWIND $images AS image MATCH (i:Image {workspace: $workspace}) WHERE elementId(i) = image
OPTIONAL MATCH (o:Object {workspace: $workspace})-[:IN_IMAGE]->(i)
DETACH DELETE o, i"""
_ADD_LOOK = f"""
{queries.MATCH_LOOK} UNWIND $ids AS id MATCH (o:Object {{workspace: $workspace, id: id}})
CREATE (o)-[:{SEEMS_TO}]->(k)"""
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


class Neo4j(Neo4jConnection):
    """A `Database` on a server. Relations are relationship types."""

    parallel_queries = 2

    def edge(self, name: str) -> str:
        return typed_edge(name)

    def link(self, subject: str, names: Sequence[str], target: str) -> str:
        return typed_link(subject, names, target)

    def load(self, scenes: Scenes, commit: Callable[[Run], None], progress: Progress) -> None:
        with self.holding(_LOCK_LOADS):
            self.execute(queries.LOCK)
            ((loads, untidy),) = self.read(f"{_WORKSPACE} RETURN w.loads, w.untidy")
            if untidy:
                progress("Clearing an interrupted load", 0, None)
                self._clean_up(loads)
            number = loads + 1
            self.execute(f"{_WORKSPACE} SET w.untidy = true")
            if loads:
                ids = scenes.images["id"].to_pylist()
                self.execute(f"{_STORED} WHERE i.id IN $ids SET i.until = $number", ids=ids, number=number)
            neo4j_bulk.create(self, scenes, number, progress)
            progress("Indexing", 0, None)
            self._create_indexes()

            def make_visible(run: Run) -> None:
                if run(f"{_WORKSPACE} SET w.untidy = true RETURN w.loads") == [[number]]:
                    return  # a second try, after the first was committed
                commit(run)
                if run(f"{_STORED} WHERE i.since = $number RETURN count(*)", number=number) != [[len(scenes.images)]]:
                    raise StoreError("an interrupted ingest was still writing to Neo4j; run this one again")
                run(f"{_WORKSPACE} SET w.loads = $number", number=number)

            self.write(make_visible)
            with suppress(StoreError):  # the data is in, and the next load cleans up
                self._clean_up(number)

    def scenes(self, load: int) -> Scenes:
        return neo4j_packs.read(self.read, load)

    def label(self, run: Run, name: str, labels: pa.Table) -> int:
        query = _LABEL_OBJECTS if labels["other_id"].null_count else _LABEL_PAIRS
        return int(run(query, name=name, rows=list(zip(*labels.to_pydict().values(), strict=True)))[0][0])

    def add_look(self, run: Run, name: str, ids: pa.Array) -> None:
        run(_ADD_LOOK, name=name, ids=ids.to_pylist())

    def set_tallies(self, run: Run, images: pa.Table) -> None:
        run(_SET_TALLIES, by_id={image["id"]: image for image in images.to_pylist()})

    def clear(self) -> None:
        with self.holding(_LOCK_LOADS):
            for kind in ("Workspace", "Answer", "Rule"):
                self.execute(f"MATCH (n:{kind} {{workspace: $workspace}}) DETACH DELETE n")
            self._delete_images("true", 0)
            for kind in ("Class", "Look"):
                self.execute(f"MATCH (n:{kind} {{workspace: $workspace}}) DETACH DELETE n")

    def _create_indexes(self) -> None:
        """Building them after a server's first load is quicker than maintaining them during it."""
        self.write(lambda run: [run(f"CREATE INDEX {name} IF NOT EXISTS {keys}") for name, keys in _INDEXES.items()])
        self.execute("UNWIND $names AS name CALL db.awaitIndex(name, 3600) RETURN count(*)", names=list(_INDEXES))

    def _clean_up(self, loads: int) -> None:
        """Delete the images that are not visible, and unmark those that an unfinished load meant to replace."""
        self._delete_images(f"NOT ({queries.VISIBLE})", loads)
        self.execute(f"{_STORED} WHERE i.until IS NOT NULL SET i.until = NULL")
        self.execute(f"{_WORKSPACE} SET w.untidy = false")

    def _delete_images(self, condition: str, loads: int) -> None:
        ((images,),) = self.read(f"{_STORED} WHERE {condition} RETURN collect(elementId(i))", loads=loads)
        for first in range(0, len(images), _IMAGES_PER_DELETE):
            self.execute(_DELETE, images=images[first : first + _IMAGES_PER_DELETE])
        self.execute(neo4j_packs.DELETE_UNUSED)
