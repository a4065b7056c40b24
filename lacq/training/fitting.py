"""From a group's answers to its stored result."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kgstore.graph import Floats, Rows
from kgstore.records import RuleRecord
from kgstore.rules import english
from kgstore.rules.rule import Rule
from lacq.core.image_subset import ImageSubset
from lacq.core.items import Items, item_rows
from lacq.core.labels import Labels
from lacq.core.query import AggregatedAnswer
from lacq.core.strategies import load_classifier
from lacq.questions.rules import RuleQuery
from lacq.training.group import TrainingGroup
from lacq.training.precedents import precedents_in
from lacq.training.results import Findings, Result

BEST_RULES = 5
_SPREAD, _LIKELIEST = 80_000, 20  # items in all, and of each class
_RECALL_WEIGHT = 0.25  # beta squared of the F-score: a rule that defines a class is precise before it is broad


def train(group: TrainingGroup, aggregates: Sequence[AggregatedAnswer], result: Result) -> None:
    strategy, count = group.strategy, len(group.targets)
    group.progress("Labelling the pool", 0, count)
    fit = strategy.fit(aggregates)
    result.begin(fit.classifier.save)
    findings, subset = {}, ImageSubset(group.items, _telling_images(group.items, fit.probabilities))
    for done, target in enumerate(group.targets, start=1):
        own = [aggregate for aggregate in aggregates if aggregate.query.target == target.name]
        probabilities = fit.probabilities[target.name]
        result.add(target.name, Labels.of(group.items, target, probabilities, own))
        asked = [aggregate.query.rule for aggregate in own if isinstance(aggregate.query, RuleQuery)]
        proposed = [candidate.rule for candidate in group.candidates[target.name]]
        rules = _defining_rules(group.items, subset, probabilities, asked, proposed)
        resembles, deviation = fit.resembles.get(target.name, ()), fit.deviations.get(target.name)
        findings[target.name] = Findings(rules, resembles, precedents_in(own), deviation)
        group.progress("Labelling the pool", done, count)
    result.complete(findings)


def relabel(group: TrainingGroup, aggregates: Sequence[AggregatedAnswer], stored: Result, result: Result) -> None:
    """Complete a result with the classifier and the rules of a stored one. Nothing is learned."""
    items, classifier, findings = group.items, load_classifier(stored.model), stored.findings()
    group.progress("Labelling the pool", 0, len(group.targets))
    table = classifier.probabilities(items, np.flatnonzero(items.pool))
    result.begin(partial(shutil.copytree, stored.model, dirs_exist_ok=True))
    for done, target in enumerate(group.targets, start=1):
        own = [aggregate for aggregate in aggregates if aggregate.query.target == target.name]
        probabilities = np.zeros(len(items), np.float32)
        probabilities[items.pool] = table[:, classifier.classes.index(target.name)]
        labels = Labels.of(items, target, probabilities, own)
        result.add(target.name, labels)
        probabilities[item_rows(items.graph, labels.objects)] = labels.probabilities
        rules = tuple(_counted(record.rule, items, probabilities) for record in findings[target.name].rules)
        findings[target.name] = replace(findings[target.name], rules=rules)
        group.progress("Labelling the pool", done, len(group.targets))
    result.complete(findings)


def _defining_rules(
    items: Items, subset: ImageSubset, probabilities: Floats, asked: Sequence[Rule], proposed: Sequence[Rule]
) -> tuple[RuleRecord, ...]:
    """The rules that were asked about, and those that agree best with the labels in the excerpt, best first."""
    members = float(probabilities[subset.rows].sum())

    def agreement(rule: Rule) -> float:
        covered = subset.covered(rule)
        return float(probabilities[covered].sum()) / (len(covered) + _RECALL_WEIGHT * members) if members else 0.0

    ranked = sorted(dict.fromkeys([*asked, *proposed]), key=agreement, reverse=True)
    kept = (rule for place, rule in enumerate(ranked) if place < BEST_RULES or rule in asked)
    return tuple(_counted(rule, items, probabilities) for rule in kept)


def _counted(rule: Rule, items: Items, probabilities: Floats) -> RuleRecord:
    covered = items.covered(rule)
    precision = float(probabilities[covered].mean()) if len(covered) else None
    return RuleRecord(rule, english.precision_question(rule), len(covered), precision)


def _telling_images(items: Items, probabilities: Mapping[str, Floats]) -> Rows:
    """An even spread of the images, and each class's likeliest, so that a rare class has members among them."""
    images, most = len(items.graph.image_ids), min(_LIKELIEST, len(items))
    likeliest = (items.image_of[np.argpartition(-chances, most - 1)[:most]] for chances in probabilities.values())
    return np.concatenate([np.arange(0, images, len(items) // _SPREAD + 1), *likeliest])
