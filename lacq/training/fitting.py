"""From a group's answers to the files of its fit."""

import shutil
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from kgstore.graph import Floats, Rows
from kgstore.records import RuleRecord
from kgstore.rules import english
from kgstore.rules.rule import Rule
from lacq.core.image_subset import ImageSubset
from lacq.core.items import Items
from lacq.core.labels import Labels, override
from lacq.core.query import AggregatedAnswer
from lacq.core.strategies import load_classifier
from lacq.questions.rules import RuleQuery
from lacq.training.fit_folder import FitFolder, StoredFields
from lacq.training.group import TrainingGroup

BEST_RULES = 5
_SPREAD, _LIKELIEST = 80_000, 20  # items in all, and of each class
_RECALL_WEIGHT = 0.25  # beta squared of the F-score: a rule that defines a class is precise before it is broad


def train(group: TrainingGroup, aggregates: Sequence[AggregatedAnswer], folder: FitFolder) -> None:
    """Fit the group's strategy, choose each class's rules, and complete the folder."""
    strategy, count = group.strategy, len(group.targets)
    group.progress("Labelling the pool", 0, count)
    fit = strategy.fit(aggregates)
    folder.begin(fit.classifier.save)
    fields, subset = {}, ImageSubset(group.items, _sampled_images(group.items, fit.probabilities))
    for done, target in enumerate(group.targets, start=1):
        name, probabilities = target.name, fit.probabilities[target.name]
        folder.add(name, Labels.of(group.items, target, probabilities, aggregates))
        asked = [a.query.rule for a in aggregates if a.query.target == name and isinstance(a.query, RuleQuery)]
        proposed = [candidate.rule for candidate in group.candidates[name]]
        rules = _defining_rules(group.items, subset, probabilities, asked, proposed)
        fields[name] = StoredFields(
            rules=rules,
            resembles=fit.resembles.get(name, ()),
            deviation=fit.deviations.get(name),
            offset=fit.offsets.get(name, 0.0),
        )
        group.progress("Labelling the pool", done, count)
    folder.complete(fields)


def relabel(group: TrainingGroup, aggregates: Sequence[AggregatedAnswer], stored: FitFolder, folder: FitFolder) -> None:
    """Complete the folder with the classifier and the rules of a stored fit. Nothing is learned."""
    items, classifier, fields = group.items, load_classifier(stored.model), stored.fields()
    group.progress("Labelling the pool", 0, len(group.targets))
    table = classifier.probabilities(items, np.flatnonzero(items.pool))
    folder.begin(partial(shutil.copytree, stored.model, dirs_exist_ok=True))
    for done, target in enumerate(group.targets, start=1):
        name, probabilities = target.name, np.zeros(len(items), np.float32)
        probabilities[items.pool] = table[:, classifier.classes.index(name)]
        override(items, target, probabilities, aggregates)
        folder.add(name, Labels.of(items, target, probabilities, aggregates))
        fields[name]["rules"] = tuple(_counted(record.rule, items, probabilities) for record in fields[name]["rules"])
        group.progress("Labelling the pool", done, len(group.targets))
    folder.complete(fields)


def _defining_rules(
    items: Items, subset: ImageSubset, probabilities: Floats, asked: Sequence[Rule], proposed: Sequence[Rule]
) -> tuple[RuleRecord, ...]:
    """The rules that were asked about, and the best of the others, best first.

    With p the probabilities in the subset, a rule scores sum(p of covered) / (covered + beta² sum(p)), which is
    proportional to its expected F-beta.
    """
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


def _sampled_images(items: Items, probabilities: Mapping[str, Floats]) -> Rows:
    """An even spread of the images, and each class's likeliest, so that a rare class has members among them."""
    images, most = len(items.graph.image_ids), min(_LIKELIEST, len(items))
    likeliest = (items.image_of[np.argpartition(-chances, most - 1)[:most]] for chances in probabilities.values())
    return np.concatenate([np.arange(0, images, len(items) // _SPREAD + 1), *likeliest])
