"""What training hands to everything that shows or exports a class."""

from dataclasses import dataclass

from kgstore.records import ClassSpec, RuleRecord
from lacq.core.conflicts import ConflictResolver
from lacq.core.labels import Labels
from lacq.training.fit_folder import FitFolder
from lacq.training.plan import Step


@dataclass(frozen=True, eq=False)
class ClassFit:
    """One trained class. Its labels are read on demand, since those of many classes would not fit in memory."""

    spec: ClassSpec
    step: Step  # what it was derived from
    folder: FitFolder
    resolver: ConflictResolver
    rules: tuple[RuleRecord, ...]  # best first. `rules_in_force` has the coverage to show
    resembles: tuple[tuple[str, float], ...]  # the nearest known classes, with their similarity
    deviation: float | None  # the standard deviation of an error that all of its log-odds share
    offset: float = 0.0  # how far they were raised above calibrated ones

    def labels(self) -> Labels:
        """Of the examples and the whole pool, after conflicts with other classes are resolved."""
        return self.resolver.resolve(self.spec.name, self.folder.labels(self.spec.name))

    def positives(self) -> Labels:
        """Those of `labels` that reach the threshold. These are published, and later rules may mention them."""
        return self.resolver.positives(self.spec.name)
