"""Learning a group's candidate rules, here or on workers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import msgspec

from kgstore.files import atomic_write
from kgstore.progress import Progress
from lacq.core.items import Items
from lacq.training.scope import Scope
from lacq.workspace.workspace import Workspace
from rulelearn.learn import learn_rules
from rulelearn.task import Candidate, Target


@dataclass(frozen=True, eq=False)
class RuleJob:
    """Rules to learn for some targets. Elsewhere, `items` can be rebuilt from the store and the scope."""

    workspace: Workspace
    graph_version: str
    scope: Scope
    items: Items
    targets: tuple[Target, ...]
    seed: int
    files: Mapping[str, Path]  # where each target's rules are to be kept


class RuleRunner(Protocol):
    def learn_rules(self, job: RuleJob, progress: Progress) -> None:
        """Fill the job's files."""

    def start_rules(self, job: RuleJob, progress: Progress) -> list[str]:
        """See that the job's files get filled, and give the ids of any jobs that are left running to do so."""


def find_rules(items: Items, targets: Sequence[Target], seed: int, progress: Progress) -> dict[str, list[Candidate]]:
    """Workers call this too."""
    return learn_rules(items.graph, items.patterns, targets, seed=seed, pool=items.pool, progress=progress)


def save_rules(files: Mapping[str, Path], found: Mapping[str, Sequence[Candidate]]) -> None:
    for name in files.keys() & found.keys():
        files[name].parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(files[name]) as stream:
            stream.write(msgspec.json.encode(found[name]))
