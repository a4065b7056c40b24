"""How long a running service takes from an answer to the next question."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec
import numpy as np

from kgstore.errors import LacqError
from lacq.bench.speed.commands import command
from lacq.core.draws import generator
from lacq.workspace.workspace import Workspace

READING_SECONDS = 1.0  # far less than a person takes, yet enough for the service to let go of the embedded store
_PERSON = "speed benchmark"


@dataclass(frozen=True)
class AnswerTimes:
    """In seconds. `first_question` includes learning the class's rules, unless they were cached."""

    first_question: float
    median: float
    p95: float
    answers: int


def time_answers(
    workspace: Workspace, name: str, *, answers: int = 40, pause: float = READING_SECONDS, seed: int = 0
) -> AnswerTimes:
    """Start `lacq serve`, and answer its questions about a class at random, `pause` seconds after each appears.

    A simulation's class that is not yet taught starts from five drawn examples. The answers are withdrawn afterwards.
    """
    workspace.close()
    rng, assignment = generator(seed, "answers"), {"name": name, "by": _PERSON}
    times: list[float] = []
    with serving(workspace.path) as address:
        _call(address, "classes", {"name": name, "draw": 5})
        first, turn = _call(address, f"question?{urlencode(assignment)}")
        try:
            while turn["question"] and len(times) < answers:
                time.sleep(pause)
                card = turn["question"]
                reply = {
                    "ticket": card["ticket"],
                    "key": rng.choice([choice["key"] for choice in card["choices"]]).item(),
                }
                seconds, turn = _call(address, "answers", assignment | reply)
                times.append(seconds)
        finally:
            while last := turn["standing"]["last"]:
                _, turn = _call(address, "undo", assignment | {"number": last["number"]})
    if not times:
        raise LacqError(f"the service had no question about {name!r} to time")
    return AnswerTimes(first, float(np.median(times)), float(np.percentile(times, 95)), len(times))


@contextmanager
def serving(workspace: Path) -> Iterator[str]:
    """Run `lacq serve` as a process of its own, on a free loopback port, and give its address."""
    environment = {key: value for key, value in os.environ.items() if key != "LACQ_TOKEN"}
    with subprocess.Popen(command(workspace, "serve", "--port", 0), stdout=subprocess.PIPE, env=environment) as process:
        try:
            if not (address := process.stdout and process.stdout.readline().decode().strip()):
                raise LacqError("`lacq serve` did not start")
            yield address
        finally:
            process.terminate()


def _call(address: str, path: str, body: object = None) -> tuple[float, Any]:
    """The seconds that a request took, and its reply."""
    start = time.perf_counter()
    with closing(HTTPConnection(urlsplit(address).netloc)) as connection:
        content = None if body is None else msgspec.json.encode(body)
        connection.request("POST" if content else "GET", f"/api/{path}", content, {"Content-Type": "application/json"})
        response = connection.getresponse()
        reply = response.read()
    if response.status >= 400:
        raise LacqError(f"the service refused /api/{path}: {reply.decode()}")
    return time.perf_counter() - start, msgspec.json.decode(reply or b"null")
