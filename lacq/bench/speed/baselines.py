"""What ingest is compared with."""

import json
from collections import defaultdict
from pathlib import Path

import neo4j

from kgstore.rules.cypher import relation_type
from kgstore.server.local import USER, LocalServer

_BATCH = 20_000


def parse(path: Path) -> dict[str, dict[str, object]]:
    with path.open("rb") as stream:
        scenes: dict[str, dict[str, object]] = json.load(stream)
    return scenes


def usual_load(path: Path, server: LocalServer) -> None:
    """Load an empty server the usual way: unique constraints, batches, and an index lookup for each end of an edge."""
    images, objects, edges = [], [], defaultdict(list)
    for image_id, scene in json.loads(path.read_bytes()).items():
        images.append((image_id, scene.get("width"), scene.get("height")))
        for object_id, thing in scene["objects"].items():
            objects.append((image_id, object_id, *map(thing.get, ("name", "x", "y", "w", "h", "attributes"))))
            for edge in thing["relations"]:
                edges[edge["name"]].append((object_id, edge["object"]))
    with neo4j.GraphDatabase.driver(server.require().bolt, auth=(USER, server.password())) as driver:

        def write(clauses: str, rows: list[tuple[object, ...]]) -> None:
            for start in range(0, len(rows), _BATCH):
                driver.execute_query(f"UNWIND $batch AS row {clauses}", batch=rows[start : start + _BATCH])

        driver.execute_query("CREATE CONSTRAINT FOR (i:Image) REQUIRE i.id IS UNIQUE")
        driver.execute_query("CREATE CONSTRAINT FOR (o:Object) REQUIRE o.id IS UNIQUE")
        write("CREATE (:Image {id: row[0], width: row[1], height: row[2]})", [*images])
        fields = "id: row[1], name: row[2], x: row[3], y: row[4], w: row[5], h: row[6], attributes: row[7]"
        write(f"MATCH (i:Image {{id: row[0]}}) CREATE (i)<-[:IN_IMAGE]-(:Object {{{fields}}})", objects)
        for name, pairs in edges.items():
            ends = "MATCH (s:Object {id: row[0]}) MATCH (t:Object {id: row[1]})"
            write(f"{ends} CREATE (s)-[:`{relation_type(name)}`]->(t)", [*pairs])
        driver.execute_query("CREATE INDEX FOR (o:Object) ON o.name")
        driver.execute_query("CALL db.awaitIndexes(3600)")
