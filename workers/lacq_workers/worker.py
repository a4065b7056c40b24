"""Running a worker. This process only hands out work: it never imports torch, so it never touches CUDA."""

import logging
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import uuid
import warnings
from contextlib import suppress
from os import PathLike
from pathlib import Path

import platformdirs
import psutil
import pyarrow as pa
from celery import signals
from celery.exceptions import CPendingDeprecationWarning

from kgstore.errors import InputError
from kgstore.stores import EMBEDDED, LOCAL, address
from lacq.workspace.workspace import Workspace
from lacq_workers.board import Board
from lacq_workers.broker import STORE_QUEUE, Broker
from lacq_workers.ledger import Ledger
from lacq_workers.records import BrokerError, Job, Worker
from lacq_workers.tasks import Site
from lacq_workers.watch import Watch, retry

_BEAT_SECONDS = 1

log = logging.getLogger("workers")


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
    board, host, gpus = Board(Broker(broker)), socket.gethostname(), visible_gpus()
    board.broker.check()
    processes = concurrency or len(gpus) or 1
    uri = address(store, Path()) if store else None
    queues = [*([Ledger(workspace.path).queue()] if workspace else []), *([STORE_QUEUE] if store else [])]
    with tempfile.TemporaryDirectory(prefix="lacq-worker-") as scratch:
        site = Site(
            name=f"{host}-{uuid.uuid4().hex[:6]}",
            workspace=str(workspace.path) if workspace else None,
            store=uri,
            cache=str(Path(cache or platformdirs.user_cache_path("lacq") / "worker").absolute()),
            gpus=gpus,
            threads=threads or (max(1, pa.cpu_count() // processes) if processes > 1 else None),
            scratch=scratch,
        )
        _serve(board, site, Worker(site.name, host, tuple(queues), processes, gpus))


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


def _serve(board: Board, site: Site, me: Worker) -> None:
    for name in ("CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL"):  # these would overrule the app's settings
        os.environ.pop(name, None)
    app, stopping = board.broker.app, threading.Event()
    app.conf.lacq_site = site
    pulse = threading.Thread(target=_beat, args=(board, site, me, stopping), daemon=True)

    def on_ready(**_: object) -> None:
        pulse.start()
        sources = " and ".join(filter(None, [site.workspace, site.store]))
        device = f"GPU {', '.join(me.gpus)}" if me.gpus else "the CPU"
        log.info(
            "Worker %s is ready on %s: %d at a time on %s, for %s",
            me.name,
            board.broker.label,
            me.processes,
            device,
            sources,
        )

    signals.worker_ready.connect(on_ready)
    log.setLevel(logging.INFO)
    warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)  # of a setting that is made explicitly
    alone = {"without_mingle": True, "without_gossip": True, "without_heartbeat": True}
    worker = app.Worker(
        hostname=f"lacq@{me.name}",
        queues=me.queues,
        concurrency=me.processes,
        pool_cls="prefork",
        loglevel="WARNING",
        quiet=True,
        **alone,
    )
    try:
        worker.start()
    finally:
        stopping.set()
        if pulse.is_alive():
            pulse.join()
    if worker.exitcode:
        raise SystemExit(worker.exitcode)


def _beat(board: Board, site: Site, me: Worker, stopping: threading.Event) -> None:
    """Say that this worker is alive, and recover the jobs of processes and workers that are not."""
    watch = Watch(board)
    while not stopping.is_set():
        try:
            board.announce(me)
            jobs = board.open_jobs()
            for job in jobs:
                if job.state == "running" and job.worker == me.name and not _is_held(site, job):
                    retry(board, job, "its process died")
            watch.look(jobs, board.workers())
        except BrokerError:
            watch.forget()
        stopping.wait(_BEAT_SECONDS)
    with suppress(BrokerError):
        board.withdraw(me)


def _is_held(site: Site, job: Job) -> bool:
    with suppress(psutil.Error, ValueError):
        return site.mark(job.pid, job.id).exists() and psutil.Process(job.pid).status() != psutil.STATUS_ZOMBIE
    return False
