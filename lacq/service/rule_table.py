"""A class's rules side by side: what was said of each, and how they overlap and conflict."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kgstore.graph import Rows
from kgstore.rules.parser import parse_rule
from lacq.api.rules import RuleRow, list_rules
from lacq.questions.rules import level_at
from lacq.service.annotation import AnnotationService
from lacq.service.opinions import Opinions, opinions

FOR, AGAINST, NEITHER = 1, -1, 0
_SIDES = {"always": FOR, "usually": FOR, "sometimes": NEITHER, "rarely": AGAINST, "never": AGAINST}


@dataclass(frozen=True)
class RuleLine:
    """`overlap` is the share of its matches that another rule covers; `conflict`, that an opposing rule does."""

    rule: str
    question: str
    coverage: int
    precision: float | None
    overlap: float
    conflict: float
    opinions: list[Opinions]


def rule_table(service: AnnotationService, name: str) -> list[RuleLine]:
    with service.lease:
        rows, items = rules_of(service, name), service.trainer.prepare([name])[name].items
    shares = overlaps([items.covered(parse_rule(row.rule)) for row in rows], [_side(row) for row in rows], len(items))
    return [
        RuleLine(row.rule, row.question, row.coverage, row.precision, *share, opinions(row.answers))
        for row, share in zip(rows, shares, strict=True)
    ]


def overlaps(covered: Sequence[Rows], sides: Sequence[int], items: int) -> list[tuple[float, float]]:
    """Each rule's overlap and conflict."""
    votes = {side: np.zeros(items, dtype=np.int32) for side in (FOR, AGAINST, NEITHER)}
    for rows, side in zip(covered, sides, strict=True):
        votes[side][rows] += 1
    shared = votes[FOR] + votes[AGAINST] + votes[NEITHER] > 1
    return [
        (float(shared[rows].mean()), float((votes[-side][rows] > 0).mean()) if side else 0.0) if len(rows) else (0, 0)
        for rows, side in zip(covered, sides, strict=True)
    ]


def rules_of(service: AnnotationService, name: str) -> list[RuleRow]:
    with service.training:
        service.labels(name)  # retrain with what the service has already computed
        return list_rules(service.workspace, name)


def _side(row: RuleRow) -> int:
    precision = row.best_precision
    return NEITHER if precision is None else _SIDES[level_at(precision).value]
