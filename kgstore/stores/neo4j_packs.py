"""Each batch of a load is also kept in Neo4j as compressed Arrow tables, on a Pack node.

Reading millions of properties through Cypher is many times slower than reading these. An image names the pack
that holds its objects and edges, so a pack's other rows belong to images that have since been replaced.
"""

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes
from kgstore.stores import queries
from kgstore.stores.database import Run, table_of

_CLAIM = "MERGE (p:Pack {lacq_key: $key}) RETURN p.workspace IS NULL"
_FILL = """
MATCH (p:Pack {lacq_key: $key})
SET p.workspace = $workspace, p.title = 'pack', p.objects = $objects, p.edges = $edges"""
_IMAGES = f"{queries.IMAGES} RETURN i.pack, collect([i.id, i.width, i.height, i.file])"
_READ = "MATCH (p:Pack) WHERE p.lacq_key IN $keys RETURN p.lacq_key, p.objects, p.edges"
DELETE_UNUSED = """
OPTIONAL MATCH (i:Image {workspace: $workspace}) WITH collect(DISTINCT i.pack) AS used
MATCH (p:Pack {workspace: $workspace}) WHERE NOT p.lacq_key IN used
DELETE p"""


def add(run: Run, key: str, objects: pa.Table, edges: pa.Table) -> bool:
    """Store a pack, or return False if an earlier try did. The key's lock waits for one that is still committing."""
    ((is_new,),) = run(_CLAIM, key=key)
    if is_new:
        run(_FILL, key=key, objects=_packed(objects), edges=_packed(edges))
    return bool(is_new)


def read(run: Run, loads: int) -> Scenes:
    """The scenes that are visible after this many loads."""
    images = {key: table_of(rows, IMAGES) for key, rows in run(_IMAGES, loads=loads)}
    all_objects, all_edges = [OBJECTS.empty_table()], [EDGES.empty_table()]
    for key, *packed in run(_READ, keys=list(images)):
        objects, edges = (pa.ipc.open_stream(table).read_all() for table in packed)
        current = pc.is_in(objects["image_id"], images[key]["id"].combine_chunks())
        if not pc.all(current, min_count=0).as_py():
            objects = objects.filter(current)
            edges = edges.filter(pc.is_in(edges["subject_id"], objects["id"].combine_chunks()))
        all_objects.append(objects)
        all_edges.append(edges)
    return Scenes(*map(pa.concat_tables, ([IMAGES.empty_table(), *images.values()], all_objects, all_edges)))


def _packed(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())
