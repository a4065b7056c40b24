"""Starting and stopping a Neo4j that lives in one folder and listens only on loopback."""

import os
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import filelock
import msgspec
import psutil

from kgstore.errors import StoreError
from kgstore.files import atomic_write
from kgstore.progress import Progress, silent
from kgstore.server.java import java_command

USER = "neo4j"
HOST = "127.0.0.1"
_PATIENCE = 300  # seconds; recovery after a crash can be slow
_MEGABYTE = 1 << 20
# Neo4j's call chains are deep. At the usual limits on inlining, Java's compiler takes a third of a first ingest.
_JAVA_OPTIONS = (
    *("-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UseParallelGC", "-Dfile.encoding=UTF-8"),
    *("-XX:MaxInlineLevel=4", "-XX:InlineSmallCode=500", "-XX:FreqInlineSize=100"),
)
_SETTINGS = {
    "server.default_listen_address": HOST,
    "server.default_advertised_address": HOST,
    "server.bolt.enabled": "true",
    "server.http.enabled": "true",
    "dbms.security.auth_enabled": "true",
    "dbms.usage_report.enabled": "false",
    "client.allow_telemetry": "false",
    "server.bolt.telemetry.enabled": "false",
    "server.directories.import": "import",
    "internal.dbms.bolt.netty_server_shutdown_quiet_period": "0",  # otherwise stopping idles for ten seconds
    "db.tx_log.preallocate": "false",
    "db.tx_log.rotation.retention_policy": "keep_none",
}


class Running(msgspec.Struct, frozen=True):
    """A server's process and ports."""

    pid: int
    bolt_port: int
    http_port: int

    @property
    def bolt(self) -> str:
        return f"bolt://{HOST}:{self.bolt_port}"

    @property
    def browser(self) -> str:
        return f"http://{HOST}:{self.http_port}/browser/"


class LocalServer:
    """The server whose data, settings and password are in `home`."""

    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.password_file = self.home / "password"
        self._record = self.home / "server.json"
        self._log = self.home / "console.log"

    def running(self) -> Running | None:
        return self._last_run() if self._process() else None

    def require(self) -> Running:
        if running := self.running():
            return running
        raise StoreError("this workspace's Neo4j is not running; `lacq neo4j start` starts it")

    def password(self) -> str:
        return self.password_file.read_text().strip()

    def start(self, progress: Progress = silent) -> Running:
        """Start the server unless it is running, and wait until it answers."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(self.home / "lock"):
            running = self.running() or self._launch(progress)
            deadline = time.monotonic() + _PATIENCE
            while not (_listens(running.http_port) and self._answers(running)):
                if not self.running() or time.monotonic() > deadline:
                    raise StoreError(f"Neo4j did not start; see {self._log}")
                time.sleep(0.1)
            return running

    def stop(self) -> bool:
        """Stop the server, and say whether it was running."""
        if not (process := self._process()):
            return False
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            deadline = time.monotonic() + _PATIENCE
            while process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    raise StoreError(f"Neo4j (process {process.pid}) has not stopped; see {self._log}")
                time.sleep(0.1)
        return True

    def _answers(self, running: Running) -> bool:
        """The ports open before the server is ready, and its first login takes longer than a store would wait."""
        from neo4j import GraphDatabase, exceptions

        try:
            with (
                GraphDatabase.driver(running.bolt, auth=(USER, self.password())) as driver,
                driver.session() as session,
            ):
                session.run("RETURN 1").consume()
        except exceptions.AuthError as error:
            raise StoreError(f"Neo4j refused the password in {self.password_file}") from error
        except (exceptions.DriverError, exceptions.Neo4jError):
            return False
        return True

    def _last_run(self) -> Running | None:
        return msgspec.json.decode(self._record.read_bytes(), type=Running) if self._record.exists() else None

    def _process(self) -> psutil.Process | None:
        """The recorded process, unless its id has gone to another, or this folder is a copy of the one it uses."""
        with suppress(psutil.Error, OSError):
            if last := self._last_run():
                process = psutil.Process(last.pid)
                if any("org.neo4j" in word for word in process.cmdline()) and self.home.samefile(process.cwd()):
                    return process
        return None

    def _launch(self, progress: Progress) -> Running:
        java, last = java_command(progress), self._last_run()
        progress("Starting Neo4j", 0, None)
        bolt_port, http_port = _free_ports(*((last.bolt_port, last.http_port) if last else (0, 0)))
        memory = psutil.virtual_memory().total // _MEGABYTE
        self._configure(bolt_port, http_port, page_cache=min(max(memory // 12, 256), 2048))
        if not self.password_file.exists():
            self._set_password(java)
        heap = min(max(memory // 8, 512), 3072)
        options = [f"-Xms{heap}m", f"-Xmx{heap}m", *_JAVA_OPTIONS]
        server = ["org.neo4j.server.CommunityEntryPoint", f"--home-dir={self.home}", f"--config-dir={self.home}/conf"]
        with self._log.open("wb") as log:
            process = psutil.Popen(
                [*java, *options, *server],
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        with suppress(psutil.Error):  # it is known by its command line, which is empty for a moment
            while process.poll() is None and not process.cmdline():
                time.sleep(0.01)
        running = Running(process.pid, bolt_port, http_port)
        with atomic_write(self._record) as stream:
            stream.write(msgspec.json.encode(running))
        return running

    def _configure(self, bolt_port: int, http_port: int, page_cache: int) -> None:
        settings = _SETTINGS | {"server.memory.pagecache.size": f"{page_cache}m"}
        for connector, port in (("bolt", bolt_port), ("http", http_port)):
            settings |= {f"server.{connector}.{use}_address": f"{HOST}:{port}" for use in ("listen", "advertised")}
        for folder in ("conf", "web"):  # Browser is served only if web/ exists
            (self.home / folder).mkdir(exist_ok=True)
        (self.home / "conf" / "neo4j.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def _set_password(self, java: list[str]) -> None:
        """Java reads the arguments from a private file, since any user can see a command line."""
        password, arguments = secrets.token_hex(16), self.home / "arguments"
        with atomic_write(arguments, mode=0o600) as stream:
            stream.write(f"org.neo4j.cli.AdminTool dbms set-initial-password {password}".encode())
        folders = {"NEO4J_HOME": str(self.home), "NEO4J_CONF": str(self.home / "conf")}
        try:
            with self._log.open("wb") as log:
                done = subprocess.run([*java, f"@{arguments}"], env=os.environ | folders, stdout=log, stderr=log)
        finally:
            arguments.unlink()
        if done.returncode:
            raise StoreError(f"Neo4j's password could not be set; see {self._log}")
        with atomic_write(self.password_file, mode=0o600) as stream:
            stream.write(f"{password}\n".encode())


def _free_ports(*preferred: int) -> list[int]:
    """Each preferred port, or any free one in place of a port that is taken or 0."""
    with ExitStack() as held:
        ports = []
        for port in preferred:
            try:
                listener = socket.create_server((HOST, port))
            except OSError:
                listener = socket.create_server((HOST, 0))
            ports.append(held.enter_context(listener).getsockname()[1])
        return ports


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
