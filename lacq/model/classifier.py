"""The trained classifier: a chart, and a sketch of each class on it."""

import json
from collections import deque
from collections.abc import Sequence, Sized
from contextlib import nullcontext
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save
from threadpoolctl import threadpool_limits

from kgstore.files import atomic_write
from kgstore.graph import Floats, Rows
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Body, Rule
from lacq.maths import to_shares
from lacq.model.chart import Chart, Placed, fields_of
from lacq.model.outlines import Outlines
from lacq.model.sketch import LOOK_ALONE, Sketches
from lacq.tables.items import Items
from rulelearn.threads import in_order, thread_count

_CHUNK = 8192


@dataclass(frozen=True, eq=False)
class ChartClassifier:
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
        (log_odds,) = log_odds_of([self], items, rows)
        return self.concluded(items, rows, log_odds)

    def concluded(self, items: Items, rows: Rows, log_odds: Floats) -> Floats:
        """Turn `log_odds_of` into probabilities, in place. Only this step reads what earlier classes labelled."""
        for rule, shift in self.rules:
            log_odds[covered_positions(rows, items.covered(rule)), self.classes.index(rule.head)] += shift
        for some in _chunks(rows):
            log_odds[some] = exclusive_probabilities(log_odds[some])
        return log_odds

    def appearance_scores(self, vectors: Floats) -> Floats:
        scores = np.empty((len(vectors), len(self.classes)), np.float32)
        for some in _chunks(vectors):
            points = self.chart.space.of_vectors(vectors[some])
            scores[some] = self.sketches.log_odds(Placed(self.chart, points), self.weights, LOOK_ALONE)
            scores[some] += points.affine @ self.directions.T
        return scores - self.directions[:, -1]  # that constant offsets rules and context, which are absent here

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
    def load(cls, folder: Path) -> "ChartClassifier":
        arrays, about = load_file(folder / "model.safetensors"), json.loads((folder / "model.json").read_bytes())
        return cls(
            tuple(about["classes"]),
            about["arity"],
            Chart.of_arrays(arrays, _bodies(tuple(about["patterns"]))),
            Sketches(**fields_of("sketches", arrays)),
            arrays["weights"],
            arrays["directions"],
            tuple((parse_rule(text), shift) for text, shift in about["rules"]),
            Outlines(**{field.name: arrays[f"outlines.{field.name}"] for field in fields(Outlines)}),
        )


def log_odds_of(classifiers: Sequence[ChartClassifier], items: Items, rows: Rows) -> list[Floats]:
    """Each one's log-odds before its rules, shaped (rows, classes). They share a chart, and one pass over the rows."""
    chart, sketches = classifiers[0].chart, Sketches.joined([each.sketches for each in classifiers])
    weights = np.concatenate([each.weights for each in classifiers])
    directions = np.concatenate([each.directions for each in classifiers])
    table = np.empty((len(weights), len(rows)), np.float32).T
    parts = np.split(table, np.cumsum([len(each.classes) for each in classifiers[:-1]], dtype=int), axis=1)

    def fill(some: slice) -> None:
        points = chart.space.points(items, rows[some])
        table[some] = sketches.log_odds(Placed(chart, points), weights)
        table[some] += points.affine @ directions.T
        for each, part in zip(classifiers, parts, strict=True):
            part[some] += each.outlines.scores(items, rows[some], points, len(each.classes))

    with threadpool_limits(1) if len(rows) > _CHUNK else nullcontext():  # the chunks share the cores instead
        deque(in_order((partial(fill, some) for some in _chunks(rows)), thread_count()), maxlen=0)
    return parts


def exclusive_probabilities(log_odds: Floats) -> Floats:
    """Probabilities for classes that exclude each other, from each one's odds against none of them."""
    return to_shares(np.pad(log_odds, ((0, 0), (0, 1))))[:, :-1]


def covered_positions(rows: Rows, covered: Rows) -> Rows:
    """The positions of those rows that are covered."""
    return np.flatnonzero(np.isin(rows, covered, kind="table"))


def _chunks(rows: Sized) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, len(rows), _CHUNK)]


@lru_cache(maxsize=1)
def _bodies(patterns: tuple[str, ...]) -> tuple[Body, ...]:
    """Classes taught one after another list the same patterns."""
    return tuple(parse_rule(text).body for text in patterns)
