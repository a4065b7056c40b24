"""From a cohort's verdicts to its stored result."""

from collections.abc import Sequence

from kgstore.graph import Floats
from kgstore.records import RuleRecord
from kgstore.rules import english
from kgstore.rules.rule import Rule
from lacq.cohort import Cohort
from lacq.items import Items
from lacq.labels import Labels
from lacq.lifelong.precedents import precedents_in
from lacq.questions.query import Verdict
from lacq.questions.rules import RuleQuery
from lacq.results import Findings, Result

BEST_RULES = 5
_RECALL_WEIGHT = 0.25  # beta squared of the F-score: a rule that defines a class is precise before it is broad


def train(cohort: Cohort, verdicts: Sequence[Verdict], result: Result) -> None:
    strategy, count = cohort.strategy, len(cohort.targets)
    cohort.progress("Labelling the pool", 0, count)
    fit = strategy.fit(verdicts)
    result.begin(fit.classifier)
    findings = {}
    for done, target in enumerate(cohort.targets, start=1):
        own = [verdict for verdict in verdicts if verdict.query.target == target.name]
        probabilities = fit.probabilities[target.name]
        result.add(target.name, Labels.of(cohort.items, target, probabilities, own))
        asked = [verdict.query.rule for verdict in own if isinstance(verdict.query, RuleQuery)]
        proposed = [candidate.rule for candidate in cohort.candidates[target.name]]
        rules = defining_rules(cohort.items, probabilities, asked, proposed)
        findings[target.name] = Findings(rules, fit.resembles.get(target.name, ()), precedents_in(own))
        cohort.progress("Labelling the pool", done, count)
    result.complete(findings)


def defining_rules(
    items: Items, probabilities: Floats, asked: Sequence[Rule], proposed: Sequence[Rule]
) -> tuple[RuleRecord, ...]:
    """The rules that were asked about, and those that agree best with the labels, best first."""
    members = float(probabilities.sum())
    records, scores = {}, {}
    for rule in dict.fromkeys([*asked, *proposed]):
        covered = items.covered(rule)
        right = float(probabilities[covered].sum())
        precision = right / len(covered) if len(covered) else None
        records[rule] = RuleRecord(rule, english.precision_question(rule), len(covered), precision)
        scores[rule] = right / (len(covered) + _RECALL_WEIGHT * members) if right else 0.0
    ranked = sorted(records, key=lambda rule: -scores[rule])
    return tuple(records[rule] for place, rule in enumerate(ranked) if place < BEST_RULES or rule in asked)
