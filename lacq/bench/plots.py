"""Line plots of benchmark rows."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kgstore.files import atomic_write
from lacq.bench.results import Row

_MARKERS = "osD^v<>"
_MOST_TICKS = 8
_LINEAR_UP_TO = 150  # a longer axis is logarithmic


def plot_lines(
    path: Path, panels: Mapping[str, Sequence[Row]], *, x: str, x_label: str, measures: Mapping[str, str], title: str
) -> None:
    """Write a PNG with a column per panel and a row per measure (name: label), with a line and its spread per method.

    A measure that no row has is left out.
    """
    rows = [row for panel in panels.values() for row in panel]
    shown = {name: label for name, label in measures.items() if any(row.get(name) is not None for row in rows)}
    methods = dict.fromkeys(row["method"] for row in rows)
    styles = dict(zip(methods, zip(cycle(colormaps["tab10"](range(10))), cycle(_MARKERS)), strict=False))
    figure = Figure(figsize=(max(7, 4 * len(panels)), 2.8 * len(shown) + 1.2), layout="constrained")
    grid = figure.subplots(len(shown), len(panels), squeeze=False, sharex=True)
    for (measure, label), line_of_axes in zip(shown.items(), grid, strict=True):
        line_of_axes[0].set_ylabel(label)
        for panel, axes in zip(panels.values(), line_of_axes, strict=True):
            for method, (colour, marker) in styles.items():
                _draw(axes, [row for row in panel if row["method"] == method], x, measure, colour, marker)
            _scale(axes, sorted({row[x] for row in rows}))
    for name, top, bottom in zip(panels, grid[0], grid[-1], strict=True):
        top.set_title(name)
        bottom.set_xlabel(x_label)
    lines = {line.get_label(): line for axes in grid.flat for line in axes.lines}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(title, parse_math=False, wrap=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as stream:
        figure.savefig(stream, format="png", dpi=120)


def _draw(axes: Axes, rows: Sequence[Row], x: str, measure: str, colour: np.ndarray, marker: str) -> None:
    points = [(row[x], row[measure], row.get(f"{measure}_spread") or 0) for row in rows if row.get(measure) is not None]
    if points:
        at, mean, spread = np.array(sorted(points)).T
        axes.plot(at, mean, color=colour, marker=marker, markersize=5, label=rows[0]["method"])
        axes.fill_between(at, mean - spread, mean + spread, color=colour, alpha=0.12, linewidth=0)


def _scale(axes: Axes, values: Sequence[float]) -> None:
    if values[-1] > _LINEAR_UP_TO:
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.xaxis.set_major_formatter("{x:g}")
    if len(values) <= _MOST_TICKS and all(isinstance(value, int) for value in values):
        axes.set_xticks(values)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
