"""What one group of lessons is allowed to see of the store's data."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kgstore.features import Features
from kgstore.graph import UNNAMED, Snapshot
from lacq.items import Items, object_items
from lacq.pattern_files import load_patterns, save_patterns
from rulelearn.patterns import object_patterns


@dataclass(frozen=True)
class View:
    """The names that are shown as classes. In a simulation, every object with another name joins the pool."""

    known: tuple[str, ...]
    simulated: bool

    @classmethod
    def hiding(cls, names: Iterable[str], *, known: Iterable[str], simulated: bool) -> "View":
        return cls(tuple(sorted(set(known).difference(names))), simulated)

    def items(self, snapshot: Snapshot, features: Features | None, cache: Path) -> Items:
        """`cache` is a folder that belongs to this view of this snapshot."""
        graph = snapshot.showing(self.known)
        path = cache / "patterns"
        if path.exists():
            patterns = load_patterns(path)
        else:
            patterns = object_patterns(graph)
            save_patterns(patterns, path)
        if self.simulated:
            return object_items(graph, patterns, features)
        is_unnamed = snapshot.name_of == UNNAMED
        return object_items(graph, patterns, features, pool=is_unnamed if is_unnamed.any() else ~is_unnamed)
