"""The one count of what a rule covers: distinct objects, or pairs, in the whole graph as it is now.

A taught name in the body stands for its published labels, and for its annotations unless those are withheld.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from kgstore.records import RuleRecord
from kgstore.rules.rule import Kind, Rule
from lacq.training.class_fit import ClassFit
from lacq.training.dependencies import uses
from lacq.workspace.workspace import Workspace


def withheld_in(rule: Rule, workspace: Workspace, taught: Collection[str]) -> list[str]:
    """The classes of the body that a simulation withholds, and that have not been taught."""
    hidden = set(workspace.snapshot().names).difference(workspace.known(), taught)
    return [name for name in rule.names(Kind.CLASS) if name in hidden]


def count_coverage(rule: Rule, workspace: Workspace, fits: Mapping[str, ClassFit]) -> int:
    """`fits` are published, and include every taught name of the body."""
    used = [fit for fit in fits.values() if uses(rule, fit.spec)]
    is_empty = any(fit.spec.simulated and not len(fit.positives().objects) for fit in used)
    if is_empty or withheld_in(rule, workspace, [fit.spec.name for fit in used]):
        return 0  # the store would count the withheld annotations
    return workspace.store.coverage(rule)


def rules_in_force(workspace: Workspace, fits: Mapping[str, ClassFit]) -> list[RuleRecord]:
    """The stored rules of all classes, whose `fits` these are. A count that is out of date is stored again.

    Training counts a fit's own rules on this graph. That leaves skipped rules, which belong to no fit, and rules that
    mention a taught name, whose labels can change without this class being trained.
    """
    fitted = {record.rule for fit in fits.values() for record in fit.rules}
    records = []
    for record in workspace.store.rules():
        if record.rule not in fitted or any(uses(record.rule, fit.spec) for fit in fits.values()):
            coverage = count_coverage(record.rule, workspace, fits)
            if coverage != record.coverage:
                record = replace(record, coverage=coverage)
                workspace.store.set_coverage(record.rule, coverage)
        records.append(record)
    return records
