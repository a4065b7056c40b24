"""Sending a workspace's heavy work to the workers."""

import logging
import math
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, get_type_hints

import msgspec

from kgstore.progress import Progress, silent
from kgstore.stores import EMBEDDED
from lacq.core.query import AggregatedAnswer
from lacq.training.executor import InProcess
from lacq.training.fit_folder import FitFolder
from lacq.training.group import TrainingGroup
from lacq.training.rule_jobs import RuleJob
from lacq.workspace.embedding import jobs as embedding
from lacq.workspace.embedding.run import Advance, Runner, in_process
from lacq.workspace.workspace import Workspace
from lacq_workers.broker import PRESENCE_SECONDS, STORE_QUEUE, Broker
from lacq_workers.dispatch import Dispatcher
from lacq_workers.jobs import collect_in_background, require_done
from lacq_workers.records import BrokerError, Job, JobError
from lacq_workers.specs import AnswerSpec, BenchmarkSpec, EmbeddingSpec, RulesSpec, Spec, TrainingSpec, table_signature
from lacq_workers.work import BENCHMARKS, training_result
from rulelearn.task import Target

_MAX_BATCH = 128  # classes; each batch pays for indexing the graph, so batches are as few as keep every process busy
_BENCHMARK_INPUTS = ("path", "features", "oracle_data", "answers", "classes")

log = logging.getLogger("lacq")


class CeleryExecutor:
    """An `Executor` on the Redis at `broker`, which must be up. What no worker can do is done in this process."""

    def __init__(self, broker: str) -> None:
        self._broker = Broker(broker)
        self._broker.check()
        self._had_slots: set[str] = set()  # queues

    def check(self) -> None:
        if not self._broker.workers():
            label = self._broker.label
            raise JobError(f"no worker is running on {label}; start one with `lacq worker`, or leave out the broker")

    def learn_rules(self, job: RuleJob, progress: Progress) -> None:
        def report(jobs: list[Job]) -> None:
            done = min(sum(each.done for each in jobs), len(job.targets) - 1)
            progress("Learning rules on the workers", done + (not any(each.is_open for each in jobs)), len(job.targets))

        if ids := self._send_rules(job):
            _require_done_or_declined(self._dispatcher(job.workspace).wait(ids, report), "rule learning")
        if left := tuple(target for target in job.targets if not job.files[target.name].exists()):
            InProcess().learn_rules(replace(job, targets=left), progress)

    def start_rules(self, job: RuleJob, progress: Progress) -> list[str]:
        if not (ids := self._send_rules(job)):
            return InProcess().start_rules(job, progress)
        collect_in_background(job.workspace, self._broker.url, ids)
        return ids

    def train(self, group: TrainingGroup, aggregates: Sequence[AggregatedAnswer], result: FitFolder) -> None:
        _ = group.candidates  # learned by all the workers, and not by the one that trains
        answers = [
            AnswerSpec(v.query.kind, v.query.target, v.query.subject, v.low, v.high, v.voices, v.is_synthetic)
            for v in aggregates
        ]
        specs = [(", ".join(group.names), TrainingSpec(group.inputs, answers))]
        (key,) = self._run_jobs(group.workspace, specs, "training", _job_progress(group.progress, "Training"))
        if key is None:
            InProcess().train(group, aggregates, result)
        else:
            shutil.rmtree(result.path, ignore_errors=True)
            result.path.parent.mkdir(exist_ok=True)
            training_result(group.workspace, msgspec.json.decode(key, type=str)).path.rename(result.path)

    def embedder(self, workspace: Workspace) -> Runner:
        """The `runner` for `lacq.embed`."""
        return partial(self._embed, workspace)

    def bench(
        self,
        workspace: Workspace,
        name: Literal["gqa", "awa"],
        path: str | PathLike[str],
        *,
        output: str | PathLike[str],
        progress: Progress = silent,
        **options: Any,
    ) -> Any:
        """What `bench_gqa` or `bench_awa` returns for these arguments, from one of the workspace's workers."""
        run, given = resolve_name(BENCHMARKS[name]), {"path": path, **options}
        inputs = {key: str(Path(found).absolute()) for key in _BENCHMARK_INPUTS if (found := given.pop(key, None))}
        Path(output).mkdir(parents=True, exist_ok=True)
        specs = [(name, BenchmarkSpec(name, inputs, str(Path(output).absolute()), given))]
        (result,) = self._run_jobs(workspace, specs, "the benchmark", _job_progress(progress, "Running the benchmark"))
        if result is None:
            return run(path, output=output, progress=progress, **options)
        return msgspec.json.decode(result, type=get_type_hints(run)["return"], dec_hook=lambda kind, text: kind(text))

    def _dispatcher(self, workspace: Workspace) -> Dispatcher:
        return Dispatcher(self._broker, workspace.path)

    def _slot_count(self, dispatcher: Dispatcher, queues: Sequence[str]) -> int:
        """Workers that were there before get a moment, since none is listed just after Redis restarts."""
        deadline = time.monotonic() + PRESENCE_SECONDS * (queues[0] in self._had_slots)
        while not (count := len(dispatcher.slots(queues))) and time.monotonic() < deadline:
            time.sleep(0.1)
        (self._had_slots.add if count else self._had_slots.discard)(queues[0])
        return count

    def _send_rules(self, job: RuleJob) -> list[str]:
        """The jobs that are learning these rules: any that were sent earlier, and new ones for the rest."""
        dispatcher, label = self._dispatcher(job.workspace), self._broker.label
        files = {t.name: job.files[t.name].relative_to(job.workspace.path).as_posix() for t in job.targets}
        in_progress = _rules_in_progress(dispatcher)
        if not (targets := [target for target in job.targets if not job.files[target.name].exists()]):
            return []
        self.check()
        queues = [dispatcher.folder.queue(), *([] if job.workspace.manifest.store == EMBEDDED else [STORE_QUEUE])]
        if not (processes := self._slot_count(dispatcher, queues)):
            log.info("No worker on %s sees this workspace or its store, so rule learning runs in this process.", label)
            return []
        earlier = [in_progress[file] for file in files.values() if file in in_progress]
        batches = _batches([target for target in targets if files[target.name] not in in_progress], processes)
        specs = [(", ".join(target.name for target in batch), _rules_spec(job, batch, files)) for batch in batches]
        return [*dict.fromkeys(earlier), *dispatcher.submit(specs, queues)]

    def _embed(
        self, workspace: Workspace, folder: Path, jobs: Iterable[embedding.EmbeddingJob], advance: Advance
    ) -> list[embedding.Trouble]:
        counted, inside = 0, folder.relative_to(workspace.path).as_posix()

        def report(sent: list[Job]) -> None:
            nonlocal counted
            step = max(0, sum(job.done for job in sent) - counted)
            counted += step
            advance(step)

        dispatcher = self._dispatcher(workspace)
        parts = _split(list(jobs), len(dispatcher.slots([dispatcher.folder.queue()])))
        specs = [(f"{len(part.pictures):,} images", EmbeddingSpec(inside, part)) for part in parts]
        troubles = []
        for part, result in zip(parts, self._run_jobs(workspace, specs, "embedding", report), strict=True):
            if result is None:
                troubles += in_process(folder, [part], advance)
            else:
                troubles += msgspec.json.decode(result, type=list[embedding.Trouble])
        return troubles

    def _run_jobs(
        self, workspace: Workspace, specs: Sequence[tuple[str, Spec]], what: str, report: Callable[[list[Job]], None]
    ) -> list[bytes | None]:
        """Results from the workers that see the workspace, and None for each job that is left to this process."""
        dispatcher = self._dispatcher(workspace)
        queues = [dispatcher.folder.queue()]
        if not self._slot_count(dispatcher, queues):
            log.info("No worker on %s sees this workspace, so %s runs in this process.", self._broker.label, what)
            return [None] * len(specs)
        ids = dispatcher.submit(specs, queues)
        try:
            jobs = dispatcher.wait(ids, report)
        except BaseException:
            with suppress(BrokerError):
                dispatcher.cancel(ids)  # nobody is left to use their results
            raise
        _require_done_or_declined(jobs, what)
        return [dispatcher.folder.result(job.id) if job.state == "done" else None for job in jobs]


def _rules_in_progress(dispatcher: Dispatcher) -> dict[str, str]:
    """The id of the open job that will fill each file."""
    jobs = [job for job in dispatcher.refresh(dispatcher.folder.jobs()) if job.is_open and job.kind == "rules"]
    specs = {
        job.id: msgspec.json.decode(spec, type=RulesSpec) for job in jobs if (spec := dispatcher.folder.spec(job.id))
    }
    return {file: job_id for job_id, spec in specs.items() for file in spec.files.values()}


def _batches(targets: Sequence[Target], processes: int) -> list[Sequence[Target]]:
    count = min(len(targets), processes * math.ceil(len(targets) / (processes * _MAX_BATCH)))
    return [targets[start::count] for start in range(count)]


def _rules_spec(job: RuleJob, batch: Sequence[Target], files: dict[str, str]) -> RulesSpec:
    examples = {target.name: target.examples.tolist() for target in batch}
    own = {name: files[name] for name in examples}
    return RulesSpec(
        job.workspace.manifest.id, job.graph_version, job.scope, table_signature(job.items), examples, job.seed, own
    )


def _split(jobs: Sequence[embedding.EmbeddingJob], processes: int) -> list[embedding.EmbeddingJob]:
    """Where there are fewer jobs than processes, each is cut up."""
    pieces = max(1, math.ceil(processes / max(1, len(jobs))))
    return [
        msgspec.structs.replace(job, pictures=job.pictures[start::pieces])
        for job in jobs
        for start in range(min(pieces, len(job.pictures)))
    ]


def _job_progress(progress: Progress, stage: str) -> Callable[[list[Job]], None]:
    """Shows a single job's own progress."""

    def report(jobs: list[Job]) -> None:
        (job,) = jobs
        progress(f"{stage} on a worker", *((job.done, job.total) if job.is_open else (1, 1)))

    return report


def _require_done_or_declined(jobs: Sequence[Job], what: str) -> None:
    require_done([job for job in jobs if job.state != "declined"])
    for job in [job for job in jobs if job.state == "declined"][:1]:
        log.info("Worker %s declined a job (%s), so %s runs in this process.", job.worker, job.error, what)
