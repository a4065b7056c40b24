"""A real Redis and real workers for the tests.

Run as a program, this is `lacq` with a trap at the start of rule learning: while the file `hold` is in the folder
$TRAPS the job stays there, and while `die` is there the job kills its own process.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from lacq_workers.broker import Broker
from lacq_workers.records import BrokerError

PASSWORD = "redis-secret-4821"


def until(condition, seconds=180):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(BrokerError):
            if found := condition():
                return found
        time.sleep(0.1)
    raise AssertionError("waited in vain")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def kill(process):
    """With its children."""
    with suppress(psutil.NoSuchProcess):
        for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


class Redis:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.start()

    def url(self, database=0):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def broker(self, database=0):
        return Broker(self.url(database))

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--requirepass", PASSWORD, "--save", ""]
        self._process = subprocess.Popen(["redis-server", *options], cwd=self.folder, stdout=subprocess.DEVNULL)
        until(lambda: self.broker().check() is None)

    def stop(self, *, persist=False):
        (self.folder / "dump.rdb").unlink(missing_ok=True)
        if persist:
            with self.broker().redis() as client:
                client.save()
        kill(self._process)


class Worker:
    """`lacq ARGUMENTS`, with a folder of its own for its log and its caches."""

    def __init__(self, folder, broker, *arguments, **environment):
        self.folder, self._broker = folder, Broker(broker)
        environment = (
            os.environ | {"LACQ_BROKER": broker, "CUDA_VISIBLE_DEVICES": "", "TMPDIR": str(folder)} | environment
        )
        with (folder / "log").open("w") as log:
            command = [sys.executable, "-P", __file__, *map(str, arguments)]
            self.process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def name(self):
        """Known once it is ready."""

        def announced():
            assert self.process.poll() is None, self.log
            return next((worker.name for worker in self._broker.workers() if worker.name in self.log), None)

        return until(announced)


def _main():
    from lacq_cli.main import main
    from lacq_workers import work

    traps, find_rules = Path(os.environ.get("TRAPS", ".")), work.find_rules

    def trapped(items, targets, seed, progress):
        if (traps / "die").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        while (traps / "hold").exists():
            progress("Held", 0, len(targets))
            time.sleep(0.05)
        return find_rules(items, targets, seed, progress)

    work.find_rules = trapped
    main()


if __name__ == "__main__":
    _main()
