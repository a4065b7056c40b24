"""The stages that are timed. Each runs in a process of its own, and returns its figures by name."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from kgstore.errors import LacqError
from kgstore.records import Answer
from kgstore.server.local import LocalServer
from kgstore.snapshots import MATRICES
from lacq.api.class_specs import DEFAULT_EXAMPLES, plan_class_specs
from lacq.api.export import export
from lacq.api.learn import ground_truth_for
from lacq.bench.speed import baselines
from lacq.bench.speed.commands import command, run
from lacq.bench.speed.inputs import Input
from lacq.bench.speed.service import time_answers
from lacq.core.draws import draw_examples, generator
from lacq.core.items import Items
from lacq.core.query import Choice
from lacq.questions.objects import NO, YES, ObjectQuery
from lacq.session.budget import Budget
from lacq.session.oracle import SyntheticOracle
from lacq.session.session import Respondent
from lacq.training.trainer import Trainer
from lacq.workspace.workspace import Workspace
from rulelearn.learn import learn_rules
from rulelearn.task import Finder, Target

Figures = dict[str, float | None]
"""Seconds, unless the name says otherwise."""

_QUESTIONS, _ON_RECORD = 10, 5000
_PROMPT = "[s] skip"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def start_up(data: Input, workspace: Path) -> Figures:
    click = median(seconds(lambda: subprocess.run([sys.executable, "-c", "import click"])) for _ in range(9))
    return {"import click (baseline)": click, "lacq --help": median(run(workspace, "--help") for _ in range(9))}


def parse(data: Input, workspace: Path) -> Figures:
    start, _kept = time.perf_counter(), baselines.parse(data.scenes)  # freeing it is not counted
    return {"json.load (baseline)": time.perf_counter() - start}


def usual_load(data: Input, workspace: Path) -> Figures:
    server = LocalServer(data.folder / "baseline")
    server.start()
    try:
        return {"UNWIND with a lookup per edge (baseline)": seconds(lambda: baselines.usual_load(data.scenes, server))}
    finally:
        server.stop()
        shutil.rmtree(server.home)


def ingest(data: Input, workspace: Path) -> Figures:
    return {"ingest": run(workspace, "ingest", data.scenes)}


def matrices(data: Input, workspace: Path) -> Figures:
    shutil.rmtree(workspace / MATRICES)  # which ingest filled
    figures: Figures = {}
    for name in ("matrix export", "matrix export, cached"):
        with Workspace(workspace) as opened:
            opened.store.version()
            figures[name] = seconds(opened.snapshot)
    return figures


def features(data: Input, workspace: Path) -> Figures:
    return {"ingest features": run(workspace, "ingest", "--features", data.features)}


def one_class(data: Input, workspace: Path) -> Figures:
    """Keys come at once, so nothing is gained by working ahead while a person reads."""
    arguments = command(workspace, "learn-class", data.names[0], "--budget", _QUESTIONS)
    waits, start = [], time.perf_counter()
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, bufsize=1
    ) as process:
        for line in process.stderr or ():
            if _PROMPT in line:
                waits.append(time.perf_counter() - start)
                start = time.perf_counter()
                print(2 + len(waits) % 3, file=process.stdin)
    if process.returncode or len(waits) < 2:
        raise LacqError(f"`lacq learn-class {data.names[0]}` failed, or had too few questions to time")
    return {
        "first question": waits[0],
        "next question, median": median(waits[1:]),
        "next question, slowest": max(waits[1:]),
        "labels after the last answer": time.perf_counter() - start,
    }


def object_questions(data: Input, workspace: Path) -> Figures:
    """From an answer to the next question, with none on record and then with many. The class is forgotten again."""
    name, figures = data.names[-1], {}
    with Workspace(workspace) as opened:
        graph, is_member = opened.snapshot().nameless, opened.snapshot().named(name)
        trainer, oracle = (
            Trainer(opened),
            SyntheticOracle(ground_truth_for(opened, 0), Respondent("benchmark", "program")),
        )
        opened.store.put_class_specs(plan_class_specs(opened, [name], examples=1))
        pool = generator(0, "on record").permutation(np.flatnonzero(trainer.prepare([name])[name].items.pool))
        for count in (0, _ON_RECORD):
            fields = zip(graph.object_ids.take(pool[:count]).to_pylist(), is_member[pool[:count]], strict=True)
            opened.store.revise(add=[_answer(name, object_id, YES if is_yes else NO) for object_id, is_yes in fields])
            session, waits = trainer.session([name], oracle.respondent, (ObjectQuery,), Budget(_QUESTIONS)), []
            question = session.next_question()
            while question:
                key, start = oracle.ask(question), time.perf_counter()
                session.answer(question, key)
                question = session.next_question()
                waits.append(time.perf_counter() - start)
            figures[f"next object question, {count:,} answers on record, median"] = median(waits[:-1] or waits or [0])
        trainer.forget(name)
    return dict(figures)


def _answer(name: str, object_id: str, choice: Choice) -> Answer:
    fields = choice.value, choice.low, choice.high
    return Answer(name, ObjectQuery.kind, (object_id,), "", *fields, "benchmark", "program", "2000-01-01T00:00:00Z")


def next_class(data: Input, workspace: Path) -> Figures:
    """With the first class's labels to build on, and its unsupervised model. It is forgotten again."""
    seconds = run(workspace, "learn-class", "--oracle", "synthetic", "--", data.names[-1])
    run(workspace, "forget", "--", data.names[-1])
    return {"a second class, start to end": seconds}


def other_commands(data: Input, workspace: Path) -> Figures:
    """The other commands, once one class has been taught."""
    with Workspace(workspace) as opened:
        (example, *_), rule = opened.store.class_specs()[0].examples[0], opened.store.rules()[0].rule
    scratch = data.folder / f"{workspace.name}-output"
    scratch.mkdir()
    commands = {
        "status": (),
        "answers": (),
        "rules list": (),
        "rules check": (rule,),
        "explain": (example,),
        "survey export": (data.names[0], "-o", scratch / "survey.csv"),
        "report": ("-o", scratch / "report.html"),
        "export --format model": ("-o", scratch / "model"),
        "predict": (data.scenes, "--features", data.features, "-o", scratch / "predicted.csv"),
    }
    return {name: run(workspace, *name.split(), *arguments) for name, arguments in commands.items()}


def coverage(data: Input, workspace: Path) -> Figures:
    """Of the rules that `one_class` stored. A server has seen them before."""
    with Workspace(workspace) as opened:
        times = [seconds(partial(opened.store.coverage, record.rule)) for record in opened.store.rules()]
    return {"coverage in Cypher, median": median(times), "coverage in Cypher, slowest": max(times)}


def export_labels(data: Input, workspace: Path) -> Figures:
    to = data.folder / "labels.csv"
    with Workspace(workspace) as opened:
        in_python = seconds(lambda: export(opened, to=to, min_probability=0))
    return {
        "export the whole pool, Python": in_python,
        "export the whole pool, command": run(workspace, "export", "--min-probability", 0, "-o", to),
    }


def service(data: Input, workspace: Path) -> Figures:
    with Workspace(workspace) as opened:
        times = time_answers(opened, data.names[0], answers=20)
    return {"HTTP answer, median": times.median, "HTTP answer, 95th percentile": times.p95}


def rule_learning(data: Input, workspace: Path) -> Figures:
    import torch

    from rulelearn.agreement import chain_agreement

    items, targets = _task(data, workspace)

    def learn(finder: Finder, device: str = "cpu") -> float:
        graph, patterns = items.graph, items.patterns
        return seconds(lambda: learn_rules(graph, patterns, targets, pool=items.pool, finders=[finder], device=device))

    figures: Figures = {
        "exact search, all classes": learn("exact"),
        "differentiable learner, per class": learn("differentiable") / len(targets),
    }
    if torch.cuda.is_available():
        figures["differentiable learner, per class, GPU"] = learn("differentiable", "cuda") / len(targets)
    agreement = chain_agreement(items.graph, items.patterns, targets[::7], pool=items.pool)
    return figures | {"share of the exact search's chains found": agreement}


def all_classes(data: Input, workspace: Path) -> Figures:
    names = data.names[1:] or data.names  # the first has a person's answers
    return {f"{len(names)} classes end to end": run(workspace, "learn-class", "--oracle", "synthetic", "--", *names)}


def _task(data: Input, workspace: Path) -> tuple[Items, list[Target]]:
    with Workspace(workspace) as opened:
        snapshot = opened.snapshot()
        items = Trainer(opened).scope(-1).items(snapshot)
    members = {name: snapshot.named(name).nonzero()[0] for name in data.names[1:] or data.names}
    return items, [
        Target(n, draw_examples(rows, items.image_of, DEFAULT_EXAMPLES, 0, n)) for n, rows in members.items()
    ]
