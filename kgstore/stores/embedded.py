"""The embedded store: a Ladybug database in the workspace, held by one process at a time."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import ladybug
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.errors import StoreError
from kgstore.progress import Progress
from kgstore.rules.cypher import SEEMS_TO
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes
from kgstore.stores.database import Run
from kgstore.stores.embedded_files import Files, take_lock
from kgstore.stores.embedded_opening import open_database
from kgstore.stores.queries import MATCH_LOOK
from kgstore.stores.tallies import images_of, with_tallies

T = TypeVar("T")

_KEYED = "lacq_key STRING PRIMARY KEY, workspace STRING"
_SCHEMA = f"""
CREATE NODE TABLE Workspace({_KEYED}, title STRING, version STRING, known STRING, loads INT64, answers INT64,
    untidy BOOL, moved BOOL, format INT64);
CREATE NODE TABLE Image(id STRING PRIMARY KEY, width DOUBLE, height DOUBLE, file STRING, objects INT64,
    relations INT64, workspace STRING, since INT64, until INT64, shapes INT64[], tokens STRING);
CREATE NODE TABLE Object(id STRING PRIMARY KEY, name STRING, x DOUBLE, y DOUBLE, w DOUBLE, h DOUBLE,
    attributes STRING[], workspace STRING);
CREATE NODE TABLE Class({_KEYED}, name STRING, lesson STRING, simulated BOOL, fingerprint STRING, arity INT64);
CREATE NODE TABLE Rule({_KEYED}, title STRING, text STRING, head STRING, question STRING, coverage INT64,
    precision DOUBLE, rank INT64);
CREATE NODE TABLE Answer({_KEYED}, title STRING, target STRING, kind STRING, subject STRING[], text STRING,
    value STRING, low DOUBLE, high DOUBLE, `by` STRING, source STRING, `at` STRING, seconds DOUBLE, number INT64,
    withdrawn BOOL, replaces INT64[]);
CREATE NODE TABLE RelationName(name STRING PRIMARY KEY, code INT32);
CREATE NODE TABLE Look({_KEYED}, name STRING, version STRING);
CREATE REL TABLE {SEEMS_TO}(FROM Object TO Look);
CREATE REL TABLE IN_IMAGE(FROM Object TO Image);
CREATE REL TABLE RELATION(FROM Object TO Object, code INT32);
CREATE REL TABLE LEARNED(FROM Object TO Object, probability DOUBLE, source STRING, name STRING);
CREATE REL TABLE LABELLED(FROM Object TO Class, probability DOUBLE, source STRING);
CREATE REL TABLE DEFINES(FROM Rule TO Class);
CREATE REL TABLE USES(FROM Rule TO Class);
CREATE REL TABLE ANSWERS(FROM Answer TO Rule);
CREATE REL TABLE ABOUT(FROM Answer TO Class);
CREATE REL TABLE RESEMBLES(FROM Class TO Class, similarity DOUBLE, rank INT64)"""
# The columns that a file of an earlier format may lack, in the order of `_SCHEMA`. `migration` fills them.
_LATER_COLUMNS = {
    "Image": ("shapes INT64[]", "tokens STRING"),
    "Workspace": ("moved BOOL", "format INT64"),
    "Answer": ("replaces INT64[]",),
}
_DELETE_IMAGES = (
    "UNWIND $ids AS id MATCH (o:Object)-[:IN_IMAGE]->(:Image {id: id}) DETACH DELETE o",
    "UNWIND $ids AS id MATCH (i:Image {id: id}) DETACH DELETE i",
)
_LABELLED = "LOAD FROM $rows MATCH (o:Object {id: id})"  # unlike COPY, this goes through the log
_LABEL_OBJECTS = f"""{_LABELLED} MATCH (c:Class {{lacq_key: $workspace + ':' + $name}})
CREATE (o)-[:LABELLED {{probability: probability, source: source}}]->(c) RETURN count(*)"""
_LABEL_PAIRS = f"""{_LABELLED} MATCH (other:Object {{id: other_id}})
CREATE (o)-[:LEARNED {{probability: probability, source: source, name: $name}}]->(other) RETURN count(*)"""
_ADD_LOOK = f"{_LABELLED} {MATCH_LOOK} CREATE (o)-[:{SEEMS_TO}]->(k)"
_CODED_EDGES = EDGES.set(1, pa.field("relation", pa.int32()))
_EXPORTS = (
    ("MATCH (i:Image) RETURN i.id, i.width, i.height, i.file", IMAGES),
    ("MATCH (o:Object)-[:IN_IMAGE]->(i:Image) RETURN o.id, i.id, o.name, o.x, o.y, o.w, o.h, o.attributes", OBJECTS),
    ("MATCH (a:Object)-[r:RELATION]->(b:Object) RETURN a.id, r.code, b.id", _CODED_EDGES),
)


class Embedded:
    """A `Database` in `folder`. Relations share one table, in which a number stands for each name."""

    parallel_queries = 1

    def __init__(self, folder: Path, workspace: str) -> None:
        self.workspace, self._files = workspace, Files(folder)
        self._mutex = threading.RLock()
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = take_lock(folder)
        try:
            self._open()
        except BaseException:
            self._lock.release()
            raise

    def read(self, query: str, /, **parameters: object) -> list[list[Any]]:
        return self._run(query, **parameters)

    def write(self, work: Callable[[Run], T]) -> T:
        with self._mutex:
            self._files.require_room()
            self._run("BEGIN TRANSACTION")
            try:
                result = work(self._run)
            except BaseException:
                with suppress(StoreError):  # a failed query has rolled back already
                    self._run("ROLLBACK")
                raise
            with self._files.appending():
                self._run("COMMIT")
            return result

    def edge(self, name: str) -> str:
        codes = self.read("MATCH (r:RelationName {name: $name}) RETURN r.code", name=name)
        return f":RELATION {{code: {codes[0][0] if codes else -1}}}"

    def link(self, subject: str, names: Sequence[str], target: str) -> str:
        codes = self.read("MATCH (r:RelationName) WHERE r.name IN $names RETURN r.code", names=list(names))
        is_named = " OR ".join(f"e.code = {code}" for (code,) in sorted(codes))
        return f"EXISTS {{ MATCH ({subject})-[e:RELATION]->({target}) WHERE {is_named} }}" if codes else "false"

    def load(self, scenes: Scenes, commit: Callable[[Run], None], progress: Progress) -> None:
        objects, edges = scenes.objects, scenes.edges
        images = with_tallies(scenes, *images_of(scenes))
        images = _with_constants(images, workspace=self.workspace, since=0, until=pa.scalar(None, pa.int64()))
        tables = {
            "Image": images.select(self._columns("Image")),
            "Object": _with_constants(objects.drop_columns("image_id"), workspace=self.workspace),
            "IN_IMAGE": objects.select(["id", "image_id"]),
        }

        def work(run: Run) -> None:
            stored = self._table("MATCH (i:Image) RETURN i.id", pa.schema([IMAGES.field("id")]))["id"]
            if replaced := stored.filter(pc.is_in(stored, images["id"].combine_chunks())).to_pylist():
                for query in _DELETE_IMAGES:
                    run(query, ids=replaced)
            codes = self._codes(edges["relation"])
            tables["RELATION"] = edges.drop_columns("relation").append_column("code", codes)
            for done, (name, table) in enumerate(tables.items()):
                progress("Loading", done, len(tables))
                self._copy(name, table)
            commit(run)
            run("MATCH (w:Workspace) SET w.loads = w.loads + 1")

        with self._mutex:
            self._files.require_room(
                objects.nbytes + edges.nbytes + images.nbytes + self._files.main.stat().st_size // 2
            )
            with self._restored_on_failure():
                self.write(work)
        progress("Loading", len(tables), len(tables))

    def scenes(self, load: int) -> Scenes:
        with self._mutex:
            images, objects, edges = (self._table(query, schema) for query, schema in _EXPORTS)
            return Scenes(images, objects, edges.set_column(1, "relation", self._relations().take(edges["relation"])))

    def label(self, run: Run, name: str, labels: pa.Table) -> int:
        self._files.require_room(labels.nbytes)
        query = _LABEL_OBJECTS if labels["other_id"].null_count else _LABEL_PAIRS
        return int(run(query, rows=_without_empty_chunks(labels), name=name)[0][0])

    def add_look(self, run: Run, name: str, ids: pa.Array) -> None:
        self._files.require_room(ids.nbytes)
        run(_ADD_LOOK, rows=_without_empty_chunks(pa.table({"id": ids})), name=name)

    def set_tallies(self, run: Run, images: pa.Table) -> None:
        self._files.require_room(images.nbytes)
        query = "LOAD FROM $rows MATCH (i:Image {id: id}) SET i.shapes = shapes, i.tokens = tokens"
        run(query, rows=_without_empty_chunks(images))

    def clear(self) -> None:
        with self._mutex:
            self._shut()
            self._files.delete()
            self._open()

    def close(self) -> None:
        with self._mutex:
            try:
                self._shut()
            finally:
                self._lock.release()

    @contextmanager
    def _restored_on_failure(self) -> Iterator[None]:
        """COPY bypasses the log, so a kill during its commit would keep the rest of the transaction without it."""
        self._checkpoint()
        try:
            self._files.keep_copy()
            yield
            self._checkpoint()
            self._files.drop_copy()
        except BaseException:
            self._shut()
            self._open()
            raise

    def _checkpoint(self) -> None:
        with self._files.appending():
            self._run("CHECKPOINT")

    def _open(self) -> None:
        self._files.restore_copy()
        with self._errors():
            self._database = open_database(self._files)
            self._connection = ladybug.Connection(self._database)
        tables = {name for (name,) in self.read("CALL show_tables() RETURN name")}
        if missing := [table for table in _SCHEMA.split(";") if table.partition("(")[0].split()[-1] not in tables]:
            self.write(lambda run: [run(statement) for statement in missing])
        if additions := [
            f"ALTER TABLE {table} ADD {column}"
            for table, columns in _LATER_COLUMNS.items()
            for column in columns
            if column.split()[0] not in self._columns(table)
        ]:
            self.write(lambda run: [run(statement) for statement in additions])

    def _columns(self, table: str) -> list[str]:
        return [name for (name,) in self.read(f"CALL table_info('{table}') RETURN name")]

    def _shut(self) -> None:
        try:
            self._files.require_room()
        except StoreError:
            with suppress(StoreError):
                self._run("CALL force_checkpoint_on_close=false")  # the log keeps what was committed
        with self._errors(), self._files.appending():  # closing makes a checkpoint
            self._connection.close()
            self._database.close()

    def _copy(self, name: str, table: pa.Table) -> None:
        if len(table):
            self._run(f"COPY {name} FROM $rows", rows=_without_empty_chunks(table))

    def _relations(self) -> pa.Array:
        """The relations' names, by code."""
        rows = self.read("MATCH (r:RelationName) RETURN r.name ORDER BY r.code")
        return pa.array([name for (name,) in rows], pa.string())

    def _codes(self, relations: pa.ChunkedArray) -> pa.ChunkedArray:
        """Each relation's code. New names get the next ones."""
        stored = self._relations()
        names = pc.unique(pa.concat_arrays([stored, pc.unique(relations)]))
        if new := range(len(stored), len(names)):
            rows = pa.table({"name": names.take(list(new)), "code": pa.array(new, pa.int32())})
            self._copy("RelationName", rows)
        return pc.index_in(relations, names)

    def _run(self, query: str, /, **parameters: object) -> list[list[Any]]:
        with self._result(query, parameters) as result:
            return list(result.get_all())

    def _table(self, query: str, schema: pa.Schema) -> pa.Table:
        with self._result(query, {}) as result:
            return result.get_as_arrow(1 << 17).rename_columns(schema.names).cast(schema)

    @contextmanager
    def _result(self, query: str, parameters: dict[str, object]) -> Iterator[Any]:
        offered = {"workspace": self.workspace, **parameters}
        used = {name: offered[name] for name in re.findall(r"\$(\w+)", query)}
        with self._mutex, self._errors():
            result: Any = self._connection.execute(query, used)
            with result:
                yield result

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise StoreError(f"the embedded store {self._files.main} failed: {' '.join(str(error).split())}") from error


def _without_empty_chunks(table: pa.Table) -> pa.Table:
    """Ladybug takes an empty chunk for the end of a table, and would drop the rest without a word."""
    return pa.Table.from_batches([batch for batch in table.to_batches(1 << 17) if len(batch)])


def _with_constants(table: pa.Table, **constants: object) -> pa.Table:
    for name, value in constants.items():
        table = table.append_column(name, pa.repeat(value, len(table)))
    return table
