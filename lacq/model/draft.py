"""One class's log-odds, while answers correct them."""

from collections.abc import Callable

import numpy as np

from kgstore.graph import Floats, Rows
from kgstore.rules.rule import Body
from lacq.model.chart import Placed
from lacq.model.classifier import covered_positions
from lacq.model.study import Study


class DraftOdds:
    """Starts from a sketch of the class, and gathers what answers say directly about the items that they name."""

    def __init__(self, study: Study, sampled: Floats, unsampled: Callable[[Rows, Placed], Floats]) -> None:
        self._study = study
        self._unsampled = unsampled  # the first log-odds of any rows
        self.sampled = sampled.copy()  # the log-odds of the sample's items, as corrected so far
        self.direction = np.zeros(study.sample.centres.shape[1] + 1, np.float32)  # like `Points.affine`
        self.shifts: dict[Body, float] = {}

    def log_odds(self, rows: Rows) -> Floats:
        """Of any items, as corrected so far."""
        sample = self._study.sample
        if len(at := sample.positions(rows)) == len(rows):
            return self.sampled[at]
        placed = sample.locate(rows)
        scores = self._unsampled(rows, placed)
        for body, shift in self.shifts.items():
            scores[covered_positions(rows, self._study.covered(body))] += shift
        return scores + placed.points.affine @ self.direction

    def shift(self, body: Body, amount: float) -> None:
        """Add to the items that a rule covers."""
        self.shifts[body] = self.shifts.get(body, 0) + amount
        self.sampled[self._study.entry(body).covers.indices] += amount

    def lift(self, amount: float) -> None:
        """Add to every item."""
        self.direction[-1] += amount
        self.sampled += amount

    def turn(self, direction: Floats) -> None:
        """Add to each item by where it lies."""
        self.direction += direction
        self.sampled += self._study.sample.points.affine @ direction
