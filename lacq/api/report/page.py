"""The report as one HTML file that needs nothing else."""

from collections.abc import Sequence

import jinja2
import numpy as np

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.records import Answer, ClassSpec
from kgstore.writers.destinations import write_file
from lacq.api.report import charts, facts
from lacq.api.rules import rule_rows
from lacq.api.summary import ClassSummary, summarise
from lacq.core.labels import MODEL, Labels
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.session.answer_log import in_force
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.destinations import file_destination
from lacq.workspace.workspace import Location, Workspace

_SAMPLES = 8


def report(
    workspace: Workspace,
    *classes: str,
    to: Location | None = "lacq-report.html",
    executor: Executor | None = None,
    progress: Progress = silent,
) -> list[str]:
    """Write the report on these classes, or on all, and return the sections that there was data for. None is stdout."""
    path = None if to is None else file_destination(workspace.path, to)
    trainer = Trainer(workspace, executor=executor, progress=progress)
    specs = trainer.class_specs(classes)
    if not specs:
        raise InputError("no class has been learned yet; `lacq learn-class` teaches one")
    names = [spec.name for spec in specs]
    every_answer = in_force(workspace.store.answers())
    answers = [answer for answer in every_answer if answer.target in names]
    fits = trainer.train_and_publish()
    summaries = summarise(trainer, fits, names, answers)
    sections = {
        "rules": rule_rows(workspace, fits, names),
        "samples": {name: found for name in names if (found := _samples(workspace, fits[name].labels()))},
        "timings": facts.timings(answers),
        **_charts(trainer, specs, summaries, every_answer, progress),
    }
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = templates.get_template("report.html").render(
        classes=[
            (summary, facts.seconds_of([a for a in answers if a.target == summary.name])) for summary in summaries
        ],
        counts=workspace.store.counts(),
        is_simulated=any(answer.source == "synthetic" for answer in answers),
        **sections,
    )
    write_file(path, [page.encode()])
    return [name for name, content in sections.items() if content]


def _charts(
    trainer: Trainer,
    specs: Sequence[ClassSpec],
    summaries: Sequence[ClassSummary],
    answers: Sequence[Answer],
    progress: Progress,
) -> dict[str, str | None]:
    steps = facts.replay(trainer, specs, answers, progress)
    scored = [step for step in steps if step.average_precision is not None]
    qualities = {summary.name: summary.quality for summary in summaries if summary.quality}
    comparisons = facts.comparisons(trainer, specs, answers)
    return {
        "labelled": charts.progress_chart(steps, "labelled", "Objects labelled") if steps else None,
        "quality": charts.progress_chart(scored, "average_precision", "Average precision") if scored else None,
        "errors": charts.errors_chart(qualities) if qualities else None,
        "agreement": charts.agreement_chart(comparisons) if comparisons else None,
        "votes": charts.votes_chart(comparisons) if comparisons else None,
    }


def _samples(workspace: Workspace, labels: Labels) -> list[tuple[str, float, str]]:
    """Labels evenly spaced from the surest to the least sure, so that the sample does not flatter."""
    graph, rows = workspace.snapshot().nameless, labels.objects[:, 0]
    drawable = (labels.sources == MODEL) & (labels.probabilities >= LABEL_THRESHOLD) & ~np.isnan(graph.boxes[rows, 0])
    ranked = np.flatnonzero(drawable)[np.argsort(-labels.probabilities[drawable], kind="stable")]
    chosen = ranked[np.linspace(0, len(ranked) - 1, min(_SAMPLES, len(ranked))).astype(int)]
    return [
        (graph.object_ids[int(rows[at])].as_py(), float(labels.probabilities[at]), charts.sample(workspace, rows[at]))
        for at in chosen
    ]
