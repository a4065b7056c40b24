"""Where heavy work runs. The loop is handed an executor, so `lacq` knows nothing of Celery."""

from dataclasses import dataclass
from typing import Protocol

from kgstore.progress import Progress
from lacq.items import Items
from lacq.view import View
from lacq.workspace import Workspace
from rulelearn.learn import learn_rules
from rulelearn.task import Candidate, Target


@dataclass(frozen=True, eq=False)
class RuleJob:
    """Rules to learn for some targets. Elsewhere, `items` can be rebuilt from the store and the view."""

    workspace: Workspace
    view: View
    items: Items
    targets: tuple[Target, ...]
    seed: int


class Executor(Protocol):
    def learn_rules(self, job: RuleJob, progress: Progress) -> dict[str, list[Candidate]]: ...


class InProcess:
    """Does the work here and now."""

    def learn_rules(self, job: RuleJob, progress: Progress) -> dict[str, list[Candidate]]:
        items = job.items
        return learn_rules(items.graph, items.patterns, job.targets, seed=job.seed, pool=items.pool, progress=progress)
