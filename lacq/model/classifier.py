"""The trained model: a chart, and a sketch of each class on it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from kgstore.files import atomic_write
from kgstore.graph import Floats, Rows
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Rule
from lacq.items import Items
from lacq.model.chart import Chart, fields_of
from lacq.model.maths import to_shares
from lacq.model.outlines import Outlines
from lacq.model.sketch import BOTH, LOOK_ALONE, Sketches
from lacq.model.space import Points

_CHUNK = 8192


@dataclass(frozen=True, eq=False)
class Model:
    """Everything but the chart has a row per class."""

    classes: tuple[str, ...]
    arity: int
    chart: Chart
    sketches: Sketches
    weights: Floats  # (classes, views, cues)
    directions: Floats  # what answers add to each class's log-odds, over `Points.affine`
    rules: tuple[tuple[Rule, float], ...]  # each adds to the log-odds of its head, for the items that it covers
    outlines: Outlines

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        table = np.empty((len(rows), len(self.classes)), np.float32)
        for at, chances in self.stream(items, rows):
            table[at] = chances
        return table

    def stream(self, items: Items, rows: Rows) -> Iterator[tuple[slice, Floats]]:
        """The probabilities, a bounded number of rows at a time."""
        shifts = [(self.classes.index(rule.head), items.covered(rule), shift) for rule, shift in self.rules]
        for start in range(0, len(rows), _CHUNK):
            some = rows[start : start + _CHUNK]
            points = self.chart.space.points(items, some)
            scores = self._log_odds(points, BOTH) + self.outlines.scores(items, some, points, len(self.classes))
            for column, covered, shift in shifts:
                scores[among(some, covered), column] += shift
            yield slice(start, start + _CHUNK), compete(scores)

    def appearance_scores(self, vectors: Floats) -> Floats:
        scores = np.empty((len(vectors), len(self.classes)), np.float32)
        for start in range(0, len(vectors), _CHUNK):
            points = self.chart.space.of_vectors(vectors[start : start + _CHUNK])
            scores[start : start + _CHUNK] = self._log_odds(points, LOOK_ALONE)
        return scores - self.directions[:, -1]  # that constant offsets rules and context, which are absent here

    def _log_odds(self, points: Points, view: int) -> Floats:
        """Of each class against everything else, without the rules."""
        scores = self.sketches.log_odds(points, self.chart.shares(points), self.chart.spans, self.weights, view)
        return scores + points.affine @ self.directions.T

    def save(self, folder: Path) -> None:
        own = {"weights": self.weights, "directions": self.directions}
        own |= {f"sketches.{field}": array for field, array in vars(self.sketches).items()}
        own |= {f"outlines.{field.name}": getattr(self.outlines, field.name) for field in fields(Outlines)}
        about = {
            "kind": "lacq",
            "classes": self.classes,
            "arity": self.arity,
            "patterns": [str(Rule("pattern", body, self.arity)) for body in self.chart.space.bodies],
            "rules": [(str(rule), shift) for rule, shift in self.rules],
        }
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / "model.safetensors") as stream:
            stream.write(save(self.chart.arrays() | {name: np.ascontiguousarray(array) for name, array in own.items()}))
        with atomic_write(folder / "model.json") as stream:
            stream.write(json.dumps(about).encode())

    @classmethod
    def load(cls, folder: Path) -> "Model":
        arrays, about = load_file(folder / "model.safetensors"), json.loads((folder / "model.json").read_bytes())
        return cls(
            tuple(about["classes"]),
            about["arity"],
            Chart.of_arrays(arrays, tuple(parse_rule(text).body for text in about["patterns"])),
            Sketches(**fields_of("sketches", arrays)),
            arrays["weights"],
            arrays["directions"],
            tuple((parse_rule(text), shift) for text, shift in about["rules"]),
            Outlines(**{field.name: arrays[f"outlines.{field.name}"] for field in fields(Outlines)}),
        )


def compete(log_odds: Floats) -> Floats:
    """Probabilities for classes that exclude each other, from each one's odds against none of them."""
    return to_shares(np.pad(log_odds, ((0, 0), (0, 1))))[:, :-1]


def among(rows: Rows, covered: Rows) -> Rows:
    """The positions of those rows that are in a sorted list."""
    start, stop = np.searchsorted(covered, np.array([rows.min(), rows.max() + 1], dtype=covered.dtype))
    return np.flatnonzero(np.isin(rows, covered[start:stop]))
