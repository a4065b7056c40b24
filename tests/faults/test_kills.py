"""LACQ_TEST_KILLS sets the number of kills in each job on each store, and LACQ_TEST_SEED where they land."""

import os
import random
import shutil
import signal
import time
from itertools import count

import pytest

KILLS = int(os.environ.get("LACQ_TEST_KILLS", 2))
SEED = os.environ.get("LACQ_TEST_SEED", "0")


def kills(job, store, folder, rounds, seed):
    """Each follows one of the job's changes, drawn evenly. A run that ends before its signal does not count."""
    draw, landed = random.Random(seed), 0
    for attempt in count():
        if landed == rounds:
            return
        assert attempt < 3 * rounds + 10, "the signals come too late"
        step = draw.randrange(len(job.gaps))
        path = job.prepare(folder / str(attempt), store)
        process = job.start(path).until(step)
        time.sleep(draw.uniform(0, job.gaps[step]))
        if process.send(signal.SIGKILL).wait().status != 0:
            landed += 1
            print(f"stopped after step {len(process.steps)} of {len(job.gaps)}")  # noqa: T201 - shown on a failure
            assert process.steps
            yield path, process
        shutil.rmtree(folder / str(attempt))


def test_a_kill_loses_nothing_and_a_rerun_finishes_the_job(rehearsed, job_name, store_location, tmp_path):
    job = rehearsed(job_name, store_location)
    for path, process in kills(job, store_location, tmp_path, KILLS, SEED + job_name):
        assert process.status == -signal.SIGKILL, process.stderr
        job.check(path, process)


def test_ctrl_c_is_one_line_and_leaves_no_scratch(rehearsed, job_name, store_location, tmp_path):
    job = rehearsed(job_name, store_location)
    steps = range(len(job.gaps) * 3 // 4)  # the number of steps varies a little from run to run
    for step in random.Random(job_name + SEED).sample(steps or [0], min(1 + KILLS // 10, len(steps) or 1)):
        path = job.prepare(tmp_path / str(step), store_location)
        process = job.start(path, ctrl_c_at=step).wait()
        assert process.error() == "Aborted!"
        assert not list(tmp_path.rglob("*.partial"))
        job.check(path, process)


@pytest.mark.parametrize("name", ["later ingest", "training"])
def test_a_kill_inside_the_embedded_stores_last_commit(rehearsed, name, tmp_path):
    """Ladybug logs a transaction and only then writes what it took in bulk. This kill comes between the two."""
    job = rehearsed(name, "embedded")
    path = job.prepare(tmp_path, "embedded")
    process = job.start(path, dies_once_logged=True).wait()
    assert process.status == -signal.SIGKILL
    job.check(path, process)
