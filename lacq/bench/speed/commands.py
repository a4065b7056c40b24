"""Running lacq as a user does, in a process of its own."""

import subprocess
import sys
import time
from pathlib import Path

from kgstore.errors import LacqError


def command(workspace: Path, *arguments: object) -> list[str]:
    lacq = [sys.executable, "-c", "from lacq_cli.main import main; main()"]
    return [*lacq, "--workspace", str(workspace), *map(str, arguments)]


def run(workspace: Path, *arguments: object) -> float:
    """The seconds that a command takes, from the start of its process."""
    start = time.perf_counter()
    done = subprocess.run(command(workspace, *arguments), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise LacqError(f"`lacq {arguments[0]}` failed: {done.stderr.strip().splitlines()[-1:]}")
    return time.perf_counter() - start
