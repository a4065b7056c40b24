"""The embedded store: a Ladybug database in the workspace, held by one process at a time."""

import errno
import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import filelock
import ladybug
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.errors import StoreError
from kgstore.graph import positions
from kgstore.progress import Progress
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes
from kgstore.stores.database import Run, with_counts

T = TypeVar("T")

LOCK_SECONDS = 3
SPARE_BYTES = 32 << 20  # left free on the disk, beyond what a write is expected to take
_GROWTH = 3  # rows go to the log, to shadow pages and to the file
_MAX_BYTES = 1 << 37  # address space to reserve; Ladybug's default of 8 TiB allows few open databases
_SECRETS = re.compile(r"\S*://\S*|(?<=--token[ =])\S+|(?<=--oracle-command[ =]).*")  # what may hold a password
_KEYED = "lacq_key STRING PRIMARY KEY, workspace STRING"
_SCHEMA = f"""
CREATE NODE TABLE Workspace({_KEYED}, title STRING, version STRING, known STRING, loads INT64, answers INT64,
    untidy BOOL);
CREATE NODE TABLE Image(id STRING PRIMARY KEY, width DOUBLE, height DOUBLE, file STRING, objects INT64,
    relations INT64, workspace STRING, since INT64, until INT64);
CREATE NODE TABLE Object(id STRING PRIMARY KEY, name STRING, x DOUBLE, y DOUBLE, w DOUBLE, h DOUBLE,
    attributes STRING[], workspace STRING);
CREATE NODE TABLE Class({_KEYED}, name STRING, lesson STRING, simulated BOOL, fingerprint STRING, arity INT64);
CREATE NODE TABLE Rule({_KEYED}, title STRING, text STRING, head STRING, question STRING, coverage INT64,
    precision DOUBLE, rank INT64);
CREATE NODE TABLE Answer({_KEYED}, title STRING, target STRING, kind STRING, subject STRING[], text STRING,
    value STRING, low DOUBLE, high DOUBLE, `by` STRING, source STRING, `at` STRING, seconds DOUBLE, number INT64,
    withdrawn BOOL);
CREATE NODE TABLE RelationName(name STRING PRIMARY KEY, code INT32);
CREATE REL TABLE IN_IMAGE(FROM Object TO Image);
CREATE REL TABLE RELATION(FROM Object TO Object, code INT32);
CREATE REL TABLE LEARNED(FROM Object TO Object, probability DOUBLE, source STRING, name STRING);
CREATE REL TABLE LABELLED(FROM Object TO Class, probability DOUBLE, source STRING);
CREATE REL TABLE DEFINES(FROM Rule TO Class);
CREATE REL TABLE USES(FROM Rule TO Class);
CREATE REL TABLE ANSWERS(FROM Answer TO Rule);
CREATE REL TABLE ABOUT(FROM Answer TO Class);
CREATE REL TABLE RESEMBLES(FROM Class TO Class, similarity DOUBLE, rank INT64)"""
_DELETE_IMAGES = (
    "UNWIND $ids AS id MATCH (o:Object)-[:IN_IMAGE]->(:Image {id: id}) DETACH DELETE o",
    "UNWIND $ids AS id MATCH (i:Image {id: id}) DETACH DELETE i",
)
_CODED_EDGES = EDGES.set(1, pa.field("relation", pa.int32()))
_EXPORTS = (
    ("MATCH (i:Image) RETURN i.id, i.width, i.height, i.file", IMAGES),
    ("MATCH (o:Object)-[:IN_IMAGE]->(i:Image) RETURN o.id, i.id, o.name, o.x, o.y, o.w, o.h, o.attributes", OBJECTS),
    ("MATCH (a:Object)-[r:RELATION]->(b:Object) RETURN a.id, r.code, b.id", _CODED_EDGES),
)


class Embedded:
    """A `Database` in `folder`. Relations share one table, in which a number stands for each name."""

    def __init__(self, folder: Path, workspace: str) -> None:
        self.workspace, self._file = workspace, folder / "graph.lbug"
        self._turn = threading.RLock()
        self._copied = 0  # bytes, in the open transaction
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = _take_lock(folder)
        try:
            self._open()
        except BaseException:
            self._lock.release()
            raise

    def read(self, query: str, /, **parameters: object) -> list[list[Any]]:
        with self._result(query, parameters) as result:
            return list(result.get_all())

    def write(self, work: Callable[[Run], T]) -> T:
        with self._turn:
            self._copied = 0
            self._require_room()
            self.read("BEGIN TRANSACTION")
            try:
                result = work(self.read)
            except BaseException:
                with suppress(StoreError):  # a failed query has rolled back already
                    self.read("ROLLBACK")
                raise
            self.read("COMMIT")
            return result

    def edge(self, name: str) -> str:
        codes = self.read("MATCH (r:RelationName {name: $name}) RETURN r.code", name=name)
        return f":RELATION {{code: {codes[0][0] if codes else -1}}}"

    def load(self, scenes: Scenes, commit: Callable[[Run], None], progress: Progress) -> None:
        objects, edges = scenes.objects, scenes.edges
        image_of = positions(objects["image_id"], scenes.images["id"].combine_chunks())
        subjects = positions(edges["subject_id"], objects["id"].combine_chunks())
        images = with_counts(scenes, image_of, image_of[subjects])
        tables = {
            "Image": _with(images, workspace=self.workspace, since=0, until=pa.scalar(None, pa.int64())),
            "Object": _with(objects.drop_columns("image_id"), workspace=self.workspace),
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

        self.write(work)
        progress("Loading", len(tables), len(tables))

    def scenes(self, load: int) -> Scenes:
        with self._turn:
            images, objects, edges = (self._table(query, schema) for query, schema in _EXPORTS)
            return Scenes(images, objects, edges.set_column(1, "relation", self._relations().take(edges["relation"])))

    def label(self, run: Run, name: str, labels: pa.Table) -> None:
        if labels["other_id"].null_count:
            rows = labels.set_column(1, "class", pa.repeat(f"{self.workspace}:{name}", len(labels)))
            self._copy("LABELLED", rows)
        else:
            self._copy("LEARNED", _with(labels, name=name))

    def clear(self) -> None:
        with self._turn:
            self._shut()
            for file in sorted(self._file.parent.glob(f"{self._file.name}*"), reverse=True):  # the log goes first
                file.unlink()
            self._open()

    def close(self) -> None:
        with self._turn:
            try:
                self._shut()
            finally:
                self._lock.release()

    def _open(self) -> None:
        with self._errors():
            # After a kill the log may end in half a transaction, which nobody was told had succeeded.
            self._database = ladybug.Database(self._file, max_db_size=_MAX_BYTES, throw_on_wal_replay_failure=False)
            self._connection = ladybug.Connection(self._database)
        if not self.read("CALL show_tables() RETURN name"):
            self.write(lambda run: [run(statement) for statement in _SCHEMA.split(";")])

    def _require_room(self) -> None:
        """Ladybug aborts the process when a write fails, so it is not given one that may."""
        sizes = {file.suffix: file.stat().st_size for file in self._file.parent.glob(f"{self._file.name}*")}
        needed = SPARE_BYTES + _GROWTH * (self._copied + sizes.get(".wal", 0))
        try:
            with tempfile.TemporaryFile(dir=self._file.parent) as probe:
                probe.truncate(sum(sizes.values()) + needed)  # takes no room, but meets any limit on a file's size
            cause = os.strerror(errno.ENOSPC) if shutil.disk_usage(self._file.parent).free < needed else None
        except OSError as error:
            cause = error.strerror
        if cause:
            raise StoreError(f"{self._file}: {cause}; the store needs {needed >> 20:,} MB free to write")

    def _shut(self) -> None:
        self._copied = 0
        try:
            self._require_room()
        except StoreError:
            with suppress(StoreError):
                self.read("CALL force_checkpoint_on_close=false")  # the log keeps what was committed
        with self._errors():
            self._connection.close()
            self._database.close()

    def _copy(self, name: str, table: pa.Table) -> None:
        """Ladybug takes an empty chunk for the end of a table, and would drop the rest without a word."""
        if batches := [batch for batch in table.to_batches(1 << 17) if len(batch)]:
            self._copied += table.nbytes
            self._require_room()
            self.read(f"COPY {name} FROM $rows", rows=pa.Table.from_batches(batches))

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

    def _table(self, query: str, schema: pa.Schema) -> pa.Table:
        with self._result(query, {}) as result:
            return result.get_as_arrow(1 << 17).rename_columns(schema.names).cast(schema)

    @contextmanager
    def _result(self, query: str, parameters: dict[str, object]) -> Iterator[Any]:
        offered = {"workspace": self.workspace, **parameters}
        used = {name: offered[name] for name in re.findall(r"\$(\w+)", query)}
        with self._turn, self._errors():
            result: Any = self._connection.execute(query, used)
            with result:
                yield result

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise StoreError(f"the embedded store {self._file} failed: {' '.join(str(error).split())}") from error


def _with(table: pa.Table, **constants: object) -> pa.Table:
    for name, value in constants.items():
        table = table.append_column(name, pa.repeat(value, len(table)))
    return table


def _take_lock(folder: Path) -> filelock.BaseFileLock:
    """Ladybug would let a reader in beside a writer, which is unsafe."""
    lock, holder = filelock.FileLock(folder / "lock", thread_local=False), folder / "holder"
    try:
        lock.acquire(timeout=LOCK_SECONDS)
    except filelock.Timeout:
        who = holder.read_text(errors="replace") if holder.exists() else "another process"
        raise StoreError(
            f"the embedded store in {folder} is in use by {who}; wait for it or stop it "
            "(after `lacq neo4j start`, several commands can run at once)"
        ) from None
    command = _SECRETS.sub("...", " ".join(" ".join([Path(sys.argv[0]).name, *sys.argv[1:]]).split()))
    with suppress(OSError):  # a full disk must not keep anyone from reading
        holder.write_text(f"process {os.getpid()} ({command[:200]})", errors="replace")
    return lock
