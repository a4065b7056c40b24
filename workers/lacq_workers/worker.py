"""Running a worker. This process only hands out work: it never imports torch, so it never touches CUDA."""

import logging
import os
import shutil
import socket
import subprocess
import threading
import uuid
import warnings
from contextlib import suppress
from os import PathLike
from pathlib import Path

import platformdirs
import pyarrow as pa
from celery import signals
from celery.exceptions import CPendingDeprecationWarning
from celery.worker import state
from msgspec.structs import replace

from kgstore.errors import InputError
from kgstore.stores import EMBEDDED, LOCAL, address
from lacq.workspace.workspace import Workspace
from lacq_workers.broker import STORE_QUEUE, Broker
from lacq_workers.job_folder import JobFolder
from lacq_workers.records import BrokerError, Worker
from lacq_workers.tasks import WorkerConfig

_BEAT_SECONDS = 1
_SETTINGS = {
    "worker_disable_prefetch": True,  # a busy worker leaves messages to the idle ones
    "worker_cancel_long_running_tasks_on_connection_loss": False,
    "worker_lost_wait": 1,
    "worker_proc_alive_timeout": 60,
    "worker_log_format": "%(asctime)s %(message)s",
    "worker_task_log_format": "%(asctime)s %(message)s",
    "result_backend_always_retry": True,  # a result waits for Redis to come back
}

log = logging.getLogger("lacq_workers")


def run_worker(
    broker: str,
    *,
    workspace: Workspace | None = None,
    store: str | None = None,
    cache: str | PathLike[str] | None = None,
    concurrency: int | None = None,
    threads: int | None = None,
) -> None:
    """Work until SIGTERM or Ctrl-C. Jobs come from `workspace`, and from any workspace on the Neo4j at `store`."""
    if store in (EMBEDDED, LOCAL) or not (store or workspace):
        raise InputError("a worker needs a workspace, or the URI of a Neo4j server such as bolt://localhost:7687")
    connection, host, gpus = Broker(broker), socket.gethostname(), visible_gpus()
    connection.check()
    processes = concurrency or len(gpus) or 1
    queues = [*([JobFolder(workspace.path).queue()] if workspace else []), *([STORE_QUEUE] if store else [])]
    config = WorkerConfig(
        workspace=workspace.path if workspace else None,
        store=address(store, Path()) if store else None,
        cache=Path(cache or platformdirs.user_cache_path("lacq") / "worker").absolute(),
        gpus=gpus,
        threads=threads or (max(1, pa.cpu_count() // processes) if processes > 1 else None),
    )
    _serve(connection, config, Worker(f"{host}-{uuid.uuid4().hex[:6]}", host, tuple(queues), processes, gpus))


def visible_gpus() -> tuple[str, ...]:
    """As CUDA_VISIBLE_DEVICES names them. Asking torch would spoil CUDA for the processes that are forked later."""
    if not shutil.which("nvidia-smi"):
        return ()
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"], capture_output=True, text=True
    )
    present = [] if listing.returncode else listing.stdout.split()
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(present)).split(",")
    return tuple(gpu.strip() for gpu in chosen if present and gpu.strip() not in ("", "-1"))


def _serve(broker: Broker, config: WorkerConfig, me: Worker) -> None:
    app, stopping = broker.app, threading.Event()
    app.lacq_broker, app.worker_config = broker, config  # not in `conf`, which `inspect` shows to any client
    app.conf.update(_SETTINGS)
    heartbeat = threading.Thread(target=_announce, args=(broker, me, stopping), daemon=True)

    def on_ready(**_: object) -> None:
        heartbeat.start()
        sources = " and ".join(str(source) for source in (config.workspace, config.store) if source)
        device = f"GPU {', '.join(me.gpus)}" if me.gpus else "the CPU"
        log.info(f"Worker {me.name} is ready on {broker.label}: {me.processes} at a time on {device}, for {sources}")

    signals.worker_ready.connect(on_ready)
    log.setLevel(logging.INFO)
    warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)  # of a setting that is made explicitly
    alone = {"without_mingle": True, "without_gossip": True, "without_heartbeat": True}
    options = {"queues": me.queues, "concurrency": me.processes, "pool_cls": "prefork", "loglevel": "WARNING"}
    worker = app.Worker(hostname=f"lacq@{me.name}", quiet=True, **options, **alone)
    try:
        worker.start()
    finally:
        stopping.set()
        if heartbeat.is_alive():
            heartbeat.join()
    if worker.exitcode:
        raise SystemExit(worker.exitcode)


def _announce(broker: Broker, me: Worker, stopping: threading.Event) -> None:
    """Keep this worker and its jobs listed until it stops."""
    while not stopping.is_set():
        with suppress(BrokerError):
            broker.announce(replace(me, jobs=tuple(state.requests)))
        stopping.wait(_BEAT_SECONDS)
    with suppress(BrokerError):
        broker.announce(me, seconds=0)
