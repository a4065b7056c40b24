"""Proposing the rules that proved telling for earlier classes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from kgstore.rules.rule import Body, Rule
from lacq.core.items import Items
from lacq.core.query import AggregatedAnswer
from lacq.questions.rules import LEVELS, RuleQuery
from rulelearn.scoring import ease, merit
from rulelearn.task import Candidate, Target

_TELLING = LEVELS[2].low  # "sometimes" or more
_FAVOUR = 2.0


def precedents_in(aggregates: Iterable[AggregatedAnswer]) -> tuple[Rule, ...]:
    return tuple(v.query.rule for v in aggregates if isinstance(v.query, RuleQuery) and v.low >= _TELLING)


def with_precedents(
    candidates: Sequence[Candidate], target: Target, items: Items, precedents: Collection[Rule]
) -> list[Candidate]:
    """Favour the bodies that were affirmed for another class, and add those that an example satisfies."""
    bodies = dict.fromkeys(rule.body for rule in precedents if rule.arity == items.arity)
    found = {candidate.rule.body: candidate for candidate in candidates}
    for body in bodies:
        is_cheap = body in items.patterns.column_of  # any other would need a join for each new class
        if candidate := found.get(body) or (_candidate(body, target, items) if is_cheap else None):
            found[body] = replace(candidate, score=_FAVOUR * candidate.score)
    return sorted(found.values(), key=lambda candidate: -candidate.score)


def _candidate(body: Body, target: Target, items: Items) -> Candidate | None:
    hits = items.patterns.matrix[target.examples][:, [items.patterns.column_of[body]]].nonzero()[0]
    if not len(hits):
        return None
    rule, images = Rule(target.name, body, items.arity), items.image_of[target.examples]
    support, coverage = len(np.unique(images[hits])), len(items.covered(rule))
    score = merit(support, len(np.unique(images)), coverage / (len(items) + 1), ease(body, items.arity))
    return Candidate(rule, support, coverage, float(score), ("exact",))
