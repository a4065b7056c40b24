"""Listing, awaiting and cancelling a workspace's jobs."""

import os
import subprocess
import sys
from collections.abc import Sequence

from kgstore.errors import InputError, did_you_mean
from kgstore.progress import Progress, silent
from lacq.workspace.workspace import Workspace
from lacq_workers.broker import Broker
from lacq_workers.dispatch import Dispatcher
from lacq_workers.job_folder import JobFolder
from lacq_workers.records import Job, JobError, Worker


def list_workers(broker: str) -> list[Worker]:
    return Broker(broker).workers()


def list_jobs(workspace: Workspace, broker: str | None = None) -> list[Job]:
    """Oldest first. Without a broker, each is as it was last seen."""
    jobs = JobFolder(workspace.path).jobs()
    return _dispatcher(workspace, broker).refresh(jobs) if broker else jobs


def wait_for_jobs(workspace: Workspace, broker: str | None, *ids: str, progress: Progress = silent) -> list[Job]:
    """Wait until these jobs, or all that are open, have ended in any way."""

    def report(jobs: list[Job]) -> None:
        progress("Waiting for jobs", sum(not job.is_open for job in jobs), len(jobs))

    jobs = _chosen(workspace, ids)
    if not any(job.is_open for job in jobs):
        return jobs
    return _dispatcher(workspace, broker).wait([job.id for job in jobs], report)


def cancel_jobs(workspace: Workspace, broker: str | None, *ids: str) -> list[Job]:
    """Cancel these jobs, or all that are open. The process of a running one is ended."""
    return _dispatcher(workspace, broker).cancel([job.id for job in _chosen(workspace, ids)])


def require_done(jobs: Sequence[Job]) -> None:
    for job in jobs:
        if job.state == "cancelled":
            raise JobError(f"job {job.id} ({job.kind}) was cancelled")
        if job.state != "done":
            outcome = "failed on" if job.state == "failed" else "was declined by"
            raise JobError(f"job {job.id} ({job.kind}) {outcome} worker {job.worker}: {job.error}")


def collect_in_background(workspace: Workspace, broker: str, ids: Sequence[str]) -> None:
    """Leave a process waiting for these jobs, so that their results reach the workspace when no command is running."""
    subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(workspace.path), *ids],
        env=os.environ | {"LACQ_BROKER": broker},  # any user can see a command line
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _chosen(workspace: Workspace, ids: Sequence[str]) -> list[Job]:
    jobs = {job.id: job for job in JobFolder(workspace.path).jobs()}
    for job_id in ids:
        if job_id not in jobs:
            raise InputError(f"there is no job {job_id!r}{did_you_mean(job_id, jobs) or '; `lacq jobs` lists them'}")
    return [jobs[job_id] for job_id in dict.fromkeys(ids)] or [job for job in jobs.values() if job.is_open]


def _dispatcher(workspace: Workspace, broker: str | None) -> Dispatcher:
    if not broker:
        raise InputError("name the jobs' broker with --broker or LACQ_BROKER")
    connection = Broker(broker)
    connection.check()
    return Dispatcher(connection, workspace.path)


if __name__ == "__main__":
    wait_for_jobs(Workspace(sys.argv[1], create=False), os.environ["LACQ_BROKER"], *sys.argv[2:])
