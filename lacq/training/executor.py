"""Where heavy work runs. The loop is handed an executor, so `lacq` knows nothing of Celery."""

from collections.abc import Sequence
from typing import Protocol

from kgstore.progress import Progress
from lacq.core.query import AggregatedAnswer
from lacq.training.fit_folder import FitFolder
from lacq.training.fitting import train
from lacq.training.group import TrainingGroup
from lacq.training.rule_jobs import RuleJob, RuleRunner, find_rules, save_rules


class Executor(RuleRunner, Protocol):
    def check(self) -> None:
        """Raise now if no worker is there to learn rules."""

    def train(self, group: TrainingGroup, aggregates: Sequence[AggregatedAnswer], folder: FitFolder) -> None:
        """Fit the group's classes, and complete the folder."""


class InProcess:
    """Does the work here and now."""

    def check(self) -> None:
        pass

    def learn_rules(self, job: RuleJob, progress: Progress) -> None:
        save_rules(job.files, find_rules(job.items, job.targets, job.seed, progress))

    def start_rules(self, job: RuleJob, progress: Progress) -> list[str]:
        self.learn_rules(job, progress)
        return []

    def train(self, group: TrainingGroup, aggregates: Sequence[AggregatedAnswer], folder: FitFolder) -> None:
        train(group, aggregates, folder)
