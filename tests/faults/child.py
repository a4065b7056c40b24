"""Runs in a fork server, which has the imports loaded, so that a command starts its work at once."""

import ctypes
import io
import os
import pkgutil
import re
import resource
import signal
import sys
import threading
from importlib import import_module
from itertools import count

import neo4j

from kgstore.stores import embedded, neo4j_bulk
from lacq_cli.main import main

STEP = b"\0"  # goes to stderr before each change to a file or to the store
_FILE_EVENTS = {"os.rename", "os.remove", "os.rmdir", "os.mkdir"}
_WRITES = re.compile(r"\b(CREATE|MERGE|SET|DELETE|COPY|COMMIT|CHECKPOINT)\b")

for package in ("kgstore", "rulelearn", "lacq"):
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        if not module.name.startswith(("lacq.bench", "lacq.workspace.embedding", "lacq.api.report", "kgstore.ogm")):
            import_module(module.name)
for name in ("lacq_cli.output", "lacq_cli.summaries", "pytest"):
    import_module(name)


def run(
    arguments,
    keys,
    stderr,
    environment,
    *,
    file_limit=None,
    spare_memory=None,
    unprivileged=False,
    dies_once_logged=False,
    ctrl_c_at=None,
):
    os.dup2(stderr.fileno(), 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.environ.clear()
    os.environ.update(environment)
    sys.stdin = io.StringIO(keys)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    neo4j_bulk.BATCH = 100  # so that a small load takes several transactions, as a large one does
    if file_limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    if spare_memory is not None:
        _cap_memory(spare_memory)
    if unprivileged and os.geteuid() == 0:
        _drop_capabilities()
    if dies_once_logged:
        _die_once_logged()
    _report_steps(ctrl_c_at)
    main(arguments, prog_name="lacq")


def _cap_memory(spare):
    import psutil

    limit = psutil.Process().memory_info().data + spare
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def _drop_capabilities():
    """Without them root obeys permissions, and can still read a Python that is installed in its home."""
    header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, nothing) == 0


def _die_once_logged():
    """As soon as the commit of some scenes or labels has reached the log."""
    run, bulk = embedded.Embedded._run, []

    def watch(log, size):
        while not log.exists() or log.stat().st_size <= size:
            pass
        os.kill(os.getpid(), signal.SIGKILL)

    def wrapper(self, query, /, **parameters):
        bulk.extend(parameters.keys() & {"rows"})
        if bulk and query == "COMMIT":
            log = self._files.main.with_suffix(".lbug.wal")
            threading.Thread(target=watch, args=(log, log.stat().st_size if log.exists() else 0), daemon=True).start()
        return run(self, query, **parameters)

    embedded.Embedded._run = wrapper


def _report_steps(ctrl_c_at):
    numbers = count()

    def step():
        os.write(2, STEP)
        if next(numbers) == ctrl_c_at:
            os.kill(os.getpid(), signal.SIGINT)

    def on_event(event, details):
        if event in _FILE_EVENTS or (event == "open" and details[2] & os.O_CREAT):
            step()

    def reporting(execute):
        def wrapper(self, query, *rest):
            if _WRITES.search(query):
                step()
            return execute(self, query, *rest)

        return wrapper

    sys.addaudithook(on_event)
    embedded.Embedded._result = reporting(embedded.Embedded._result)
    for kind in (neo4j.Transaction, neo4j.ManagedTransaction):
        kind.run = reporting(kind.run)
