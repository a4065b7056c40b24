"""The report's charts, each as a data URI."""

import base64
import io
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lacq.api.report.facts import CheckedAnswer, ReplayPoint
from lacq.api.report.scene import draw_scene
from lacq.core.metrics import Quality
from lacq.core.text import plain
from lacq.questions.rules import LEVELS
from lacq.workspace.workspace import Workspace

_BLUE, _ORANGE, _GREY = "#1864ab", "#d9480f", "#adb5bd"
_MOST_NAMED_LINES = 10
_MOST_DISTRIBUTIONS = 6


def sample(workspace: Workspace, row: int) -> str:
    figure = Figure(figsize=(2.4, 1.8))
    draw_scene(figure.add_axes((0.01, 0.01, 0.98, 0.98)), workspace, row)
    return _uri(figure, "jpeg")


def progress_chart(steps: Sequence[ReplayPoint], measure: str, label: str) -> str:
    """One measure against questions, and against seconds."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    by_questions, by_seconds = figure.subplots(1, 2, sharey=True)
    names = list(dict.fromkeys(step.name for step in steps))
    for axes, x, x_label in ((by_questions, "questions", "Questions"), (by_seconds, "seconds", "Seconds of attention")):
        for name in names:
            points = [(getattr(step, x), getattr(step, measure)) for step in steps if step.name == name]
            axes.plot(*zip(*points, strict=True), marker="o", markersize=4)
        _tidy(axes).set(xlabel=x_label, ylim=(0, None))
    by_questions.set_ylabel(label)
    by_questions.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(names) <= _MOST_NAMED_LINES:
        for text in figure.legend(
            by_questions.lines, map(plain, names), loc="outside right center", frameon=False
        ).texts:
            text.set_parse_math(False)
    return _uri(figure)


def errors_chart(qualities: Mapping[str, Quality]) -> str:
    """True positives, misses and false positives, as shares of each class's members."""
    figure = Figure(figsize=(9, 1.3 + 0.28 * len(qualities)), layout="constrained")
    axes = _tidy(figure.subplots())
    counts = np.array([(q.true_positives, q.misses, q.false_positives) for q in qualities.values()])
    shares = counts / np.maximum(counts[:, :2].sum(axis=1, keepdims=True), 1)
    parts = zip(("True positives", "Misses", "False positives"), (_BLUE, _GREY, _ORANGE), strict=True)
    for column, (label, colour) in enumerate(parts):
        axes.barh(range(len(shares)), shares[:, column], left=shares[:, :column].sum(axis=1), color=colour, label=label)
    axes.set_yticks(range(len(shares)), [*map(plain, qualities)], parse_math=False)
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return _uri(figure)


def agreement_chart(comparisons: Sequence[CheckedAnswer]) -> str:
    figure = Figure(figsize=(9, 3), layout="constrained")
    axes, places = _tidy(figure.subplots()), range(1, len(comparisons) + 1)
    axes.plot(places, [c.oracle for c in comparisons], color=_ORANGE, marker="_", label="Synthetic oracle")
    axes.plot(places, [c.people for c in comparisons], "o", color=_BLUE, label="People, averaged")
    axes.set(xlabel="Question", ylabel="Middle of the answer's interval", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return _uri(figure)


def votes_chart(comparisons: Sequence[CheckedAnswer]) -> str:
    """How people voted on the questions that most of them answered. The oracle's level is marked."""
    shown = sorted(comparisons, key=lambda comparison: -sum(comparison.votes))[:_MOST_DISTRIBUTIONS]
    rows = -(-len(shown) // 2)
    figure = Figure(figsize=(9, 2.1 * rows), layout="constrained")
    for place, comparison in enumerate(shown, start=1):
        axes = _tidy(figure.add_subplot(rows, 2, place))
        axes.bar([level.value for level in LEVELS], comparison.votes, color=_BLUE)
        axes.axvline(comparison.oracle_level, color=_ORANGE, linewidth=3)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_title(textwrap.fill(plain(comparison.text), 60), fontsize=9, parse_math=False)
    return _uri(figure)


def _tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _uri(figure: Figure, form: str = "png") -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=form, dpi=130)
    return f"data:image/{form};base64,{base64.b64encode(buffer.getvalue()).decode()}"
