"""Drawing an explanation on its scene: boxes for the variables, and arrows for what links them."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from kgstore.errors import InputError
from kgstore.graph import Floats, Graph
from kgstore.readers.photo_paths import PhotoFinder
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import VARIABLES
from kgstore.writers.destinations import write_file
from lacq.api.explain import Explanation, Firing
from lacq.core.text import plain
from lacq.workspace.destinations import PICTURE_MARK, file_destination
from lacq.workspace.photos import open_photo
from lacq.workspace.workspace import Location, Workspace

FORMATS = ("png", "svg", "pdf", "jpg")
_SUBJECT, _RELATED, _BYSTANDER = "#d9480f", "#1864ab", "#ced4da"
_MOST_RULES = 4
_MARKED: dict[str, dict[str, Any]] = {  # so that a later picture may replace it, as none may a photograph
    "png": {"metadata": {"Software": PICTURE_MARK}},
    "jpg": {"pil_kwargs": {"comment": PICTURE_MARK}},
}


def draw_explanation(workspace: Workspace, explanation: Explanation, path: Location) -> None:
    """Write a picture with a panel for each rule that fired, over the photograph if there is one."""
    path = file_destination(workspace.path, path)
    form = path.suffix.lower().removeprefix(".")
    if form not in FORMATS:
        raise InputError(f"{path}: a picture's name must end in one of {', '.join(FORMATS)}")
    graph = workspace.snapshot().nameless
    (row,) = graph.rows_of([explanation.object_id])
    if np.isnan(graph.boxes[row]).any():
        raise InputError(f"object {explanation.object_id!r} has no box, so there is nothing to draw")
    firings: list[Firing | None] = [firing for reason in explanation.classes for firing in reason.rules]
    panels = firings[:_MOST_RULES] or [None]
    columns = min(len(panels), 2)
    figure = Figure(figsize=(6 * columns, 5 * -(-len(panels) // columns)), layout="constrained")
    for place, firing in enumerate(panels, start=1):
        axes = figure.add_subplot(-(-len(panels) // columns), columns, place)
        draw_scene(axes, workspace, row)
        if firing:
            _draw_firing(axes, graph, firing)
    labels = ", ".join(f"{reason.name} {reason.probability:.2f}" for reason in explanation.classes)
    figure.suptitle(plain(f"Object {explanation.object_id}: {labels}"), parse_math=False)
    picture = BytesIO()
    figure.savefig(picture, format=form, dpi=110, **_MARKED.get(form, {}))
    write_file(path, [picture.getvalue()])


def draw_scene(axes: Axes, workspace: Workspace, row: int) -> None:
    """One object's box on its photograph, or else among the outlines of the other boxes."""
    graph = workspace.snapshot().nameless
    image = graph.image_of[row]
    boxes = graph.boxes[graph.image_starts[image] : graph.image_starts[image + 1]]
    boxes = boxes[~np.isnan(boxes).any(axis=1)]
    size, image_id = graph.image_sizes[image], graph.image_ids[int(image)].as_py()
    find = PhotoFinder(workspace.manifest.images, graph.image_files.to_pylist())
    path = find(image_id, graph.image_files[int(image)].as_py())
    photo = open_photo(path, tuple(size)) if path else None
    if np.isnan(size).any():
        size = np.array(photo.size) if photo else (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    width, height = np.maximum(size, 1)
    if photo:
        axes.imshow(photo, extent=(0, width, height, 0))
    else:
        for box in boxes:
            _outline(axes, box, _BYSTANDER, 0.8)
    _outline(axes, graph.boxes[row], _SUBJECT, 2.5)
    axes.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_color(_BYSTANDER)


def _draw_firing(axes: Axes, graph: Graph, firing: Firing) -> None:
    boxes = graph.boxes[graph.rows_of([binding.object_id for binding in firing.bindings.values()])]
    for variable, binding, box in zip(VARIABLES, firing.bindings.values(), boxes, strict=False):
        colour = _SUBJECT if variable == VARIABLES[0] else _RELATED
        _outline(axes, box, colour, 2.5)
        _tag(axes, box[:2], f"{variable}: {binding.name}" if binding.name else variable, colour, ha="left", va="bottom")
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    links: dict[tuple[int, ...], list[str]] = {}
    for atom in parse_rule(firing.rule).body:
        if len(atom.variables) == 2:
            links.setdefault(atom.variables, []).append(atom.name)
    for variables, names in links.items():
        start, end = centres[list(variables)]
        axes.annotate("", tuple(end), tuple(start), arrowprops={"arrowstyle": "-|>", "fc": "white", "linewidth": 1.8})
        _tag(axes, (start + end) / 2, ", ".join(names), "#212529", ha="center", va="top")
    said = "".join(f"\n{answer.text} {answer.value.capitalize()}." for answer in firing.answers[:1])
    axes.set_title("\n".join(map(plain, (firing.rule + said).split("\n"))), fontsize=9, parse_math=False, wrap=True)


def _outline(axes: Axes, box: Floats, colour: str, width: float) -> None:
    axes.add_patch(Rectangle((box[0], box[1]), box[2], box[3], fill=False, edgecolor=colour, linewidth=width))


def _tag(axes: Axes, at: Floats | Sequence[float], text: str, colour: str, *, ha: str, va: str) -> None:
    backing = {"facecolor": colour, "edgecolor": "none", "pad": 1.5}
    axes.text(at[0], at[1], plain(text), color="white", fontsize=9, bbox=backing, parse_math=False, ha=ha, va=va)
