"""The main job: learn classes by asking questions."""

import logging
from collections.abc import Sequence
from typing import Any, Literal

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.records import ClassSpec
from lacq.api.class_specs import Examples, has_scenes, plan_class_specs
from lacq.api.objects import locate
from lacq.api.summary import ClassSummary, summarise
from lacq.core.draws import oracle_images, part_of
from lacq.core.ground_truth import GroundTruth
from lacq.core.query import Kinds
from lacq.questions import MIXES
from lacq.questions.rules import RuleQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.session.answer_log import really_answered
from lacq.session.budget import Budget
from lacq.session.oracle import Oracle, PerClassOracle, SyntheticOracle, run_session
from lacq.session.session import Session
from lacq.session.terminal import NoInputError, TerminalOracle
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.embedding.text import text_model_of
from lacq.workspace.features import features_version, load_descriptions
from lacq.workspace.looks import snapshot_with_looks
from lacq.workspace.workspace import Workspace
from rulelearn.learn import NO_RULES

DEFAULT_BUDGET = 5

log = logging.getLogger("lacq")


def learn_class(
    workspace: Workspace,
    *names: str,
    budget: int | None = None,
    total_budget: int | None = None,
    seconds: float | None = None,
    until_sure: bool = False,
    examples: Examples | None = None,
    describe: str | None = None,
    oracle: Oracle | Literal["terminal", "synthetic"] = "terminal",
    by: str | None = None,
    questions: str | None = None,
    overlaps: Sequence[str] = (),
    strategy: str | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
    arity: int = 1,
) -> list[ClassSummary]:
    """Ask about each class, then label the pool and train the classifier.

    A class that was taught before keeps its examples and answers, and is asked only new questions.
    `budget` counts questions per class; it is 5 unless `seconds`, `total_budget` or `until_sure` is given.
    `describe` gives an image-text model better words than the name.
    `overlaps` names the classes that may share an object with these; all others compete with them.
    `by` names the person at the terminal.
    """
    if not names:
        raise InputError("name at least one class to learn")
    is_unlimited = budget is None and seconds is None and total_budget is None and not until_sure
    limits = Budget(DEFAULT_BUDGET if is_unlimited else budget, seconds, total_budget, until_sure)
    specs = plan_class_specs(
        workspace,
        names,
        examples=examples,
        describe=describe,
        seed=seed,
        strategy=strategy,
        overlaps=overlaps,
        arity=arity,
        simulate=oracle == "synthetic",
    )
    kinds = kinds_for(workspace, questions or ("auto" if seconds is not None or until_sure else None), arity)
    if oracle == "synthetic":
        oracle = _synthetic_oracle(workspace, specs)
    elif oracle == "terminal":
        oracle = TerminalOracle(by)
    elif isinstance(oracle, str):
        raise InputError(f"there is no oracle {oracle!r}; choose terminal or synthetic")
    if arity == 1 and not features_version(workspace):
        log.info("There are no features, so lacq works from the graph alone.")
    trainer = Trainer(workspace, executor=executor, progress=progress)

    def run(oracle: Oracle) -> Session:
        session = trainer.session(names, oracle.respondent, kinds, limits)
        run_session(session, oracle, lambda ids: locate(workspace, ids))
        return session

    with trainer.trying(specs):
        try:
            session = run(oracle)
        except NoInputError:
            if _obstacle_to_simulating(workspace, specs):
                raise
            log.info(
                "Input ended before the first answer, so the synthetic oracle answers: these answers are simulated."
            )
            session = run(_synthetic_oracle(workspace, specs))
        _explain_silence(trainer, names, session)
        return summarise(trainer, trainer.train_and_publish(), names, session.given)


def learn_relation(workspace: Workspace, *names: str, **options: Any) -> list[ClassSummary]:
    """Like `learn_class`, for the pairs of objects within an image. `examples` is a count, or pairs of ids.

    Where names are withheld, or with the synthetic oracle, it is a simulation, and the relation's edges are withheld.
    """
    return learn_class(workspace, *names, arity=2, **options)


def kinds_for(workspace: Workspace, mix: str | None, arity: int = 1) -> Kinds:
    """The kinds of question that a value of `--questions` stands for."""
    with_scenes = has_scenes(workspace.snapshot())
    has_looks = text_model_of(workspace) is not None
    mix = mix or ("rules" if with_scenes else "similarity")
    if mix not in MIXES:
        raise InputError(f"there are no {mix!r} questions; choose from {', '.join(MIXES)}")
    if mix == "rules" and not with_scenes and not has_looks:
        raise InputError("rule questions need scenes, and this data has none; try --questions similarity")
    if arity == 2:
        if mix == "similarity":
            raise InputError("similarity questions compare classes, not relations; try --questions rules")
        return tuple(kind for kind in MIXES[mix] if kind is not SimilarityQuery)
    if mix == "similarity" and not features_version(workspace):
        raise InputError("similarity questions need features; add them with `lacq ingest --features` or `lacq embed`")
    if mix == "similarity" and len(workspace.known()) < 2 and not has_looks:
        raise InputError("similarity questions need at least two known classes to compare with")
    return MIXES[mix]


def ground_truth_for(workspace: Workspace, seed: int) -> GroundTruth:
    """What the synthetic oracle knows under this seed."""
    snapshot = snapshot_with_looks(workspace)
    labelled = part_of(snapshot, oracle_images(snapshot, seed))
    return GroundTruth(labelled, snapshot, Trainer(workspace).scope().known, load_descriptions(workspace))


def _explain_silence(trainer: Trainer, names: Sequence[str], session: Session) -> None:
    """Say why a class was asked nothing, where neither the budget nor a stop is the reason."""
    unasked = [name for name in names if all(answer.target != name for answer in session.given)]
    can_afford = session.budget.affordable(session.kinds, spent=[], spent_in_all=len(session.given))
    if unasked and can_afford and not session.budget.until_sure and session.next_question() is None:
        wants_rules = any(issubclass(kind, RuleQuery) for kind in can_afford)
        for name, group in trainer.prepare(unasked).items():
            reason = NO_RULES if wants_rules and not group.candidates[name] else "none is left that would teach it more"
            log.info("No question could be asked about %r: %s.", name, reason)


def _synthetic_oracle(workspace: Workspace, specs: Sequence[ClassSpec]) -> PerClassOracle:
    if obstacle := _obstacle_to_simulating(workspace, specs):
        raise InputError(f"the synthetic oracle cannot answer: {obstacle}")
    by_seed = {seed: SyntheticOracle(ground_truth_for(workspace, seed)) for seed in {spec.seed for spec in specs}}
    return PerClassOracle({spec.name: by_seed[spec.seed] for spec in specs})


def _obstacle_to_simulating(workspace: Workspace, specs: Sequence[ClassSpec]) -> str | None:
    real = really_answered(workspace.store.answers())
    for spec in specs:
        if spec.arity == 2 and not spec.simulated:
            return f"no edges of the relation {spec.name!r} are withheld"
        if not spec.simulated:
            return "no names are withheld in this workspace; ingest with --known top:N to simulate"
        if spec.arity == 1 and spec.name not in workspace.snapshot().names:
            return f"no object has the withheld name {spec.name!r}"
        if spec.name in real:
            return f"{spec.name!r} has real answers, and simulated ones are never mixed with them"
    return None
