"""Getting questions ready now, to be answered later."""

from collections.abc import Sequence
from dataclasses import dataclass

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from lacq.api.class_specs import Examples, plan_class_specs
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.workspace import Workspace


@dataclass(frozen=True)
class Prepared:
    name: str
    examples: int


@dataclass(frozen=True)
class Preparation:
    classes: tuple[Prepared, ...]
    jobs: tuple[str, ...]  # the ids of those left running on workers


def prepare_class(
    workspace: Workspace,
    *names: str,
    examples: Examples | None = None,
    describe: str | None = None,
    overlaps: Sequence[str] = (),
    strategy: str | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Preparation:
    """Fix each class's examples and have its rules learned, so that `learn_class` goes straight to the questions.

    It does not wait for workers.
    """
    if not names:
        raise InputError("name at least one class to learn")
    trainer = Trainer(workspace, executor=executor, progress=progress)
    specs = plan_class_specs(
        workspace, names, examples=examples, describe=describe, seed=seed, strategy=strategy, overlaps=overlaps
    )
    with trainer.trying(specs):
        return _prepared(trainer, names, progress)


def _prepared(trainer: Trainer, names: tuple[str, ...], progress: Progress) -> Preparation:
    groups = trainer.prepare(names)
    jobs: list[str] = []
    counts: dict[str, int] = {}
    for group in dict.fromkeys(groups.values()):
        counts |= {target.name: len(target.examples) for target in group.targets}
        if (job := group.rule_job()).targets:
            jobs += group.executor.start_rules(job, progress)
    return Preparation(tuple(Prepared(name, counts[name]) for name in groups), tuple(jobs))
